"""Whole models on the CUDA device: every float one in $RUNNEL_TEST_MODELS, and the exported ones."""

import os
from pathlib import Path

import numpy as np
import pytest

import runnel
from bench.cache import models_folder
from support import DIGITS, command, command_error, command_json, save

pytestmark = pytest.mark.any_isa

EXPORTED = ["resnet50", "mobilenet_v2", "bert_base", "vit_base", "gpt2", "smollm2", "smollm2_float16"]
# What scikit-learn's models need beside their arithmetic: trees, words, and the best class with its name.
CLASSICAL = {"Forest", "Lookup", "MakeMaps", "TopK"}


def float_models(pattern):
    folder = os.environ.get("RUNNEL_TEST_MODELS")
    paths = sorted(Path(folder).glob(pattern)) if folder else []
    return [path for path in paths if not any(word in path.stem for word in ("int8", "int16", "dynamic_range"))]


def name_of(path):
    return path.name if isinstance(path, Path) else None


@pytest.mark.parametrize(
    "path",
    [*float_models("*/*.onnx"), *float_models("*/*.tflite"), *(models_folder() / f"{name}.onnx" for name in EXPORTED)],
    ids=name_of,
)
def test_the_cpu_only_steers(path):
    if not path.exists():
        pytest.skip("it is not in the cache; `make bench` exports it")
    report = command_json("info", path, "--device", "cuda")
    assert report["obstacles"] == []
    computed = {step["operator"] for step in report["on_cpu"] if not step["only_steers"]}
    assert computed <= (CLASSICAL if path.stem.startswith("sklearn") else set())


def test_info_lists_what_runs_on_the_cpu(tmp_path):
    text = """(bool which, float[300] x) => (y) {
        y = If(which) <then_branch = a () => (float[] t) { r = Relu(x) [running] t = CumSum(r, axis) },
                       else_branch = b () => (float[] e) { e = Neg(x) }> }"""
    path = save(text.replace("x) => (y)", "x) => (y) <int64 axis = {0}>"), tmp_path / "model.onnx")
    lines = [line.split() for line in command("info", path, "--device", "cuda").stdout.splitlines()]
    assert lines[-3][:2] == ["1", "If"]
    assert lines[-1] == ["1", "Cumulative", '"running"', "(CumSum)"]

    assert command("info", DIGITS / "digits.onnx", "--device", "cuda:1").stdout.endswith("GPU form\n  nothing\n")
    assert "on_cpu" not in command_json("info", path, "--device", "cpu")
    assert 'there is no device "gpu"' in command_error("info", path, "--device", "gpu")


@pytest.mark.gpu
@pytest.mark.parametrize("path", float_models("*/*.tflite"), ids=name_of)
def test_tflite_models_agree_with_the_reference(path):
    """Over several runs, since some keep a state. Other tests hold the ONNX models against ONNX Runtime."""
    random = np.random.default_rng(0)
    for signature in command_json("info", path)["signatures"] or [None]:
        model, reference = (runnel.load(path, device=name, signature=signature) for name in ("cuda", "reference"))
        sessions = model.session(), reference.session()
        for _ in range(3):
            feed = [seeded_input(info, random) for info in model.inputs]
            found, expected = (session.run(feed) for session in sessions)
            for name, wanted in expected.items():
                np.testing.assert_allclose(found[name], wanted, rtol=0.009, atol=1e-3, err_msg=name)


def seeded_input(info, random):
    shape = [size or 1 for size in info.shape]
    return random.random(shape, np.float32) if info.dtype.kind == "f" else random.integers(1, 9, shape, info.dtype)
