"""Writes the tests' own small files into a folder for each fuzz target, below the folder that the argument names."""

import importlib
import io
import json
import random
import sys
from pathlib import Path

import numpy as np
from onnx import helper, numpy_helper

import tflite_cases
import tflite_models
import tvm_artifacts
from odd_models import made_odd
from onnx_forms import as_given, in_form, with_constants
from operator_cases import Case
from random_models import RandomModel

LARGEST_SEED = 16 << 10
ODD_MODELS = 30_000
ARRAYS = [
    np.arange(6, dtype=np.float32).reshape(2, 3),
    np.arange(6, dtype=np.int64).reshape(2, 3).T,
    np.array([True, False]),
    np.array(1 + 2j, np.complex64),
    np.array(["one", "два"]),
    np.zeros((0, 2), np.float16),
]


def operator_cases():
    for path in sorted(Path(__file__).parent.glob("test_operators_*.py")):
        for test in vars(importlib.import_module(path.stem)).values():
            for mark in getattr(test, "pytestmark", []):
                if mark.name == "parametrize":
                    yield from (each for each in mark.args[1] if isinstance(each, Case))


def onnx_files():
    for each in operator_cases():
        for form in (as_given, with_constants):
            yield in_form(form, each.model, each.feeds)[0].SerializeToString()
    for seed in range(100):
        yield RandomModel(seed).model().SerializeToString()


def tflite_files():
    return (tflite_models.write(*each.graphs) for each in tflite_cases.CASES.values())


def tensor_files():
    for array in [*ARRAYS, np.array([b"bytes"]), np.arange(3, dtype=">i2")]:
        file = io.BytesIO()
        np.save(file, array)
        yield file.getvalue()
    for array in ARRAYS:
        yield numpy_helper.from_array(array).SerializeToString()
        yield numpy_helper.from_list([array, array]).SerializeToString()
        yield numpy_helper.from_optional(array).SerializeToString()
    yield numpy_helper.from_dict({np.int64(1): ARRAYS[0]}).SerializeToString()
    yield helper.make_tensor("listed", 6, [2], [1, -1]).SerializeToString()


def tvm_files():
    graph = tvm_artifacts.Graph()
    copies = graph.giving(graph.call("__copy", graph.argument("p0")), graph.call("__copy", graph.argument("x")))
    for each in (copies, tvm_artifacts.classifier_graph()):
        text = json.dumps(each | tvm_artifacts.METADATA)
        yield text.encode() + b"\0" + tvm_artifacts.parameters({"p0": tvm_artifacts.BIAS})


def write(folder, prefix, files):
    folder.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(files):
        (folder / f"{prefix}-{number}").write_bytes(content)


def main(corpus):
    makers = {"onnx": onnx_files, "tflite": tflite_files, "tensors": tensor_files, "tvm": tvm_files}
    seeds = {target: [file for file in files() if len(file) <= LARGEST_SEED] for target, files in makers.items()}
    for target, files in seeds.items():
        write(corpus / target, "seed", files)
    draws = random.Random(0)
    write(corpus / "onnx", "odd", (made_odd(draws, draws.choice(seeds["onnx"])) for _ in range(ODD_MODELS)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
