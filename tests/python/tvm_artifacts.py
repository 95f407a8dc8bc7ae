"""Folders in the form that TVM writes, around the functions of tests/data/tvm_kernels.c."""

import functools
import json
import struct
import tempfile
from pathlib import Path

import numpy as np

from support import ROOT, f32, run_process

X = f32([[1, 7, 3, 4]])
BIAS = f32([[0.5, 0, 0, 10]])
METADATA = {"Model": {"Outputs": [{"name": "class:0"}, {"name": "scores:0"}]}}


@functools.cache
def library(*flags):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "library.so")
        run_process("cc", "-shared", "-fPIC", "-Wl,-z,lazy", *flags, ROOT / "tests/data/tvm_kernels.c", "-o", file)
        return file.read_bytes()


def parameters(arrays):
    content = struct.pack("<3Q", 0xF7E58D4F05049CB7, 0, len(arrays))
    content += b"".join(struct.pack("<Q", len(name)) + name.encode() for name in arrays)
    content += struct.pack("<Q", len(arrays))
    for array in arrays.values():
        content += struct.pack("<2Q3i2BH", 0xDD5E40F096B4A13F, 0, 1, 0, array.ndim, 2, 32, 1)
        content += struct.pack(f"<{array.ndim + 1}q", *array.shape, array.nbytes) + array.tobytes()
    return content


class Graph:
    """Each node has one output, which has storage of its own unless told otherwise."""

    def __init__(self):
        self.nodes, self.shapes, self.types, self.storage = [], [], [], []

    def argument(self, name, shape=(1, 4)):
        return self._add({"op": "null", "name": name, "inputs": []}, shape, "float32", None)

    def call(self, function, *inputs, shape=(1, 4), dtype="float32", storage=None):
        attributes = {"func_name": function, "num_inputs": str(len(inputs)), "num_outputs": "1", "flatten_data": "1"}
        node = {"op": "tvm_op", "name": function, "attrs": attributes, "inputs": [[each, 0, 0] for each in inputs]}
        return self._add(node, shape, dtype, storage)

    def _add(self, node, shape, dtype, storage):
        self.storage.append(len(self.nodes) if storage is None else storage)
        self.nodes.append(node)
        self.shapes.append(shape)
        self.types.append(dtype)
        return len(self.nodes) - 1

    def giving(self, *outputs):
        return {
            "nodes": self.nodes,
            "arg_nodes": [index for index, node in enumerate(self.nodes) if node["op"] == "null"],
            "heads": [[each, 0, 0] for each in outputs],
            "node_row_ptr": list(range(len(self.nodes) + 1)),
            "attrs": {
                "dltype": ["list_str", self.types],
                "storage_id": ["list_int", self.storage],
                "shape": ["list_shape", self.shapes],
            },
        }


def classifier_graph():
    """scores = 2 * (x + p0), and the best class. The weight is listed before the input."""
    graph = Graph()
    bias, x = graph.argument("p0"), graph.argument("x")
    total = graph.call("fused_add", x, bias)
    flat = graph.call("__nop", total, shape=(4,), storage=total)
    scores = graph.call("fused_add", flat, total)
    return graph.giving(graph.call("fused_argmax", scores, shape=(1,), dtype="int32", storage=total), scores)


def unary_graph(function, shape=(1, 4), result_shape=(1, 4)):
    graph = Graph()
    return graph.giving(graph.call(function, graph.argument("x", shape), shape=result_shape))


def write(folder, graph=None, weights=None, metadata=METADATA, flags=()):
    folder.mkdir(exist_ok=True)
    (folder / "compiled_model.json").write_text(json.dumps(graph or classifier_graph()))
    (folder / "compiled.params").write_bytes(parameters({"p0": BIAS} if weights is None else weights))
    (folder / "compiled.so").unlink(missing_ok=True)
    (folder / "compiled.so").write_bytes(library(*flags))
    if metadata is not None:
        (folder / "compiled.meta").write_text(json.dumps(metadata))
    return folder


def assert_classified(best, scores, x=X, bias=BIAS):
    np.testing.assert_array_equal(scores, 2 * (x + bias), strict=True)
    np.testing.assert_array_equal(best, np.array([np.argmax(x + bias)], np.int32), strict=True)
