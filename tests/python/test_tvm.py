"""TVM artifacts through `runnel.load` and the command line."""

import json
import pickle
import platform
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import runnel
from support import command, command_error, command_json, f32
from tvm_artifacts import BIAS, X, assert_classified, classifier_graph, parameters, unary_graph, write

pytestmark = pytest.mark.any_isa


def load(folder, **options):
    return runnel.load(folder, trust_native_code=True, **options)


@pytest.mark.parametrize("flags", [(), ("-DIMPORTS",)])
def test_runs(tmp_path, flags):
    model = load(write(tmp_path, flags=flags))
    assert [(info.name, info.shape) for info in model.inputs] == [("x", (1, 4))]
    outputs = model.run(X)
    model.run(-X)
    assert_classified(outputs["class:0"], outputs["scores:0"])


def test_needs_trust_which_no_pickle_or_file_passes_on(tmp_path):
    with pytest.raises(runnel.InvalidArgumentError, match="trust_native_code"):
        runnel.load(write(tmp_path))
    assert "trust_native_code" in command_error("run", tmp_path)
    for keep in [pickle.dumps, lambda model: model.save(tmp_path / "m.runnel")]:
        with pytest.raises(runnel.UnsupportedError, match="native code"):
            keep(load(tmp_path))


def test_a_profile_names_its_functions(tmp_path):
    assert "fused_argmax" in command("bench", write(tmp_path), "--trust-native-code", "--runs", 1, "--profile").stdout


def test_info_runs_none_of_its_code(tmp_path):
    library = write(tmp_path) / "compiled.so"
    content = library.read_bytes()
    library.write_bytes(content[:64] + bytes(len(content) - 64))
    info = command_json("info", tmp_path)
    assert [each["name"] for each in info["inputs"] + info["outputs"]] == ["x", "class:0", "scores:0"]
    assert (info["operators"], info["weight_bytes"], info["obstacles"]) == ({"add": 2, "argmax": 1}, 16, [])


def test_outputs_may_be_chosen_and_are_numbered_without_metadata(tmp_path):
    model = load(write(tmp_path, metadata=None), outputs=["output1"])
    assert_array_equal(model.run(X)["output1"], 2 * (X + BIAS))


def test_many_threads_run_one_model(tmp_path):
    model = load(write(tmp_path), threads=2)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: assert_classified(*model.run(X * i).values(), x=X * i), range(200)))


@pytest.mark.parametrize("threads", [1, 3])
def test_tasks_can_wait_for_one_another(tmp_path, threads):
    model = load(write(tmp_path, unary_graph("rotate", [8], [8])), threads=threads)
    for _ in range(20):
        assert_array_equal(model.run(f32(range(8)))["class:0"], np.roll(range(8), -1))


def test_a_failing_function_gives_its_message_and_the_session_goes_on(tmp_path):
    session = load(write(tmp_path), threads=4).session()
    with pytest.raises(runnel.Error, match=r"fused_add failed: check failed: sums\[i\] == sums\[i\]"):
        session.run(f32([[0, 0, 0, np.nan]]))
    assert_classified(*session.run(X).values())


def test_a_weight_may_be_compiled_in(tmp_path):
    model = load(write(tmp_path, weights={}, flags=["-DLINKED=0"]))
    assert_classified(*model.run(X).values(), bias=f32([[10, 20, 30, 40]]))


def test_copies_between_devices_need_no_function(tmp_path):
    assert_array_equal(load(write(tmp_path, unary_graph("__copy"))).run(X)["class:0"], X)


def test_booleans_go_by_either_name(tmp_path):
    graph = unary_graph("__copy")
    graph["attrs"]["dltype"][1][:] = ["bool", "uint1"]
    assert_array_equal(load(write(tmp_path, graph)).run(X > 3)["class:0"], X > 3, strict=True)


def test_a_library_that_replaces_an_open_one_is_the_one_that_runs(tmp_path):
    old = load(write(tmp_path))
    new = load(write(tmp_path, flags=["-DGAIN=10"]))
    assert_array_equal(new.run(X)["scores:0"], 100 * old.run(X)["scores:0"])


def test_files_that_sagemaker_and_macos_add_are_passed_over(tmp_path):
    write(tmp_path)
    for name in ["libdlr.so", "model-shapes.json", "hyperparams.json", "._compiled.params", "manifest", "dlr.h"]:
        (tmp_path / name).write_text("junk")
    (tmp_path / "compiled_model.json").write_text(json.dumps(classifier_graph(), indent=1), "utf-8-sig", newline="\r\n")
    assert_classified(*load(tmp_path).run(X).values())


def changed(change):
    graph = classifier_graph()
    change(graph)
    return {"graph": graph}


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"metadata": {"Requirements": {"TargetDeviceType": "gpu"}}}, "GPU"),
        ({"metadata": {"DataTransform": {"Input": {}}}}, "DataTransform"),
        ({"flags": ['-DMODULE="cuda"']}, '"cuda" code'),
        ({"flags": ["-DMISSING"]}, "calls cblas_sgemm"),
        ({"weights": {"p0": f32([1, 2])}}, r'"p0" is float32\[2\]'),
        ({"graph": unary_graph("absent")}, "calls absent"),
        (changed(lambda graph: graph["attrs"].update(device_index=["list_int", [1, 2]])), "GPU"),
        (changed(lambda graph: graph["heads"].append([99, 0])), "no node 99"),
        (changed(lambda graph: graph["heads"].append([1, 1])), "no output 1"),
        (changed(lambda graph: graph["attrs"]["shape"][1].pop()), "no output 0"),
        (changed(lambda graph: graph["attrs"]["dltype"][1].insert(0, "float32x4")), "float32x4"),
        (changed(lambda graph: graph["attrs"]["shape"][1].insert(0, [-1])), "negative"),
        (changed(lambda graph: graph["attrs"]["storage_id"][1].insert(0, 1e30)), "must be number"),
        (changed(lambda graph: graph.pop("nodes")), "not valid TVM JSON"),
    ],
)
def test_refusals(tmp_path, parts, message):
    with pytest.raises(runnel.Error, match=message):
        load(write(tmp_path, **parts))


def test_a_library_for_another_cpu_is_named(tmp_path):
    library = write(tmp_path) / "compiled.so"
    content = library.read_bytes()
    number, name = (62, "x86-64") if platform.machine() == "aarch64" else (183, "AArch64")
    for damaged, message in [
        (content[:18] + bytes([number]) + content[19:], f"another CPU: {name}"),
        (content[:5000], "cut short"),
        (b"MZ", "not a shared library"),
    ]:
        library.write_bytes(damaged)
        assert message in command_json("info", tmp_path)["obstacles"][0]
        with pytest.raises(runnel.UnsupportedError, match=message):
            load(tmp_path)


def test_truncated_parameters_are_an_error(tmp_path):
    write(tmp_path)
    content = parameters({"p0": BIAS})
    for size in range(len(content)):
        (tmp_path / "compiled.params").write_bytes(content[:size])
        with pytest.raises(runnel.ParseError, match="cut short"):
            load(tmp_path)
