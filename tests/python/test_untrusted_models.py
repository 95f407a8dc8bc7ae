"""The limits that docs/limits.md states, and names that try to be more than text."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from onnx import helper
from onnx.parser import parse_function, parse_graph

import runnel
from operator_cases import make_graph, make_model
from support import command, command_error, f32, load
from tflite_models import Graph, Op, Tensor, schema, stored, write

pytestmark = pytest.mark.any_isa

MEGABYTE = 1 << 20
NAME = "a\x1b]0;title\x07\x9b2J\r\n<b>&\"'\\"


def with_chain_of_functions(length, calls):
    """Each function calls the next that many times, and the last adds its input to itself."""
    bodies = [" ".join(f"t{n + 1} = local.F{depth + 1}(t{n})" for n in range(calls)) for depth in range(length - 1)]
    bodies.append(f"t{calls} = Add(t0, t0)")
    functions = [
        parse_function(
            f'<domain: "local", opset_import: ["": 21, "local": 1]> F{depth} (t0) => (t{calls}) {{ {body} }}'
        )
        for depth, body in enumerate(bodies)
    ]
    graph = parse_graph("g (float x) => (float y) { y = local.F0(x) }")
    return make_model(graph, versions={"local": 1}, functions=functions).SerializeToString()


def test_functions_nest_64_deep():
    assert runnel.load(with_chain_of_functions(64, calls=1)).run(f32(3))["y"] == 6
    with pytest.raises(runnel.InvalidModelError, match="nested over 64 deep"):
        runnel.load(with_chain_of_functions(65, calls=1))


def test_functions_cannot_multiply_without_end():
    with pytest.raises(runnel.UnsupportedError, match="over 1048576 nodes"):
        runnel.load(with_chain_of_functions(40, calls=2))


def test_a_tensor_has_up_to_12_axes():
    model = load("(float[1] x, int64[N] shape) => (float[] y) { y = Reshape(x, shape) }")
    assert model.run([f32([1]), np.ones(12, np.int64)])["y"].ndim == 12
    with pytest.raises(runnel.Error, match="12"):
        model.run([f32([1]), np.ones(13, np.int64)])


def test_a_size_that_overflows_is_refused():
    model = load("(float[1] x, int64[2] shape) => (float[N, M] y) { y = Expand(x, shape) }")
    with pytest.raises(runnel.InvalidArgumentError, match="large"):
        model.run([f32([1]), np.array([2**62, 4])])


def test_a_constant_that_would_grow_huge_is_not_folded():
    graph = "() => (float[N] y) <int64[1] size = {100000000}> { y = ConstantOfShape(size) }"
    model = load(graph, memory_limit=MEGABYTE)
    with pytest.raises(runnel.OutOfMemoryError, match="memory limit"):
        model.run()


def test_the_memory_limit_covers_a_sparse_tensor_as_it_is_read():
    level = schema.DimensionMetadataT(1, 0, 1, schema.Int32VectorT([0, 1]), 1, schema.Int32VectorT([0]))
    sparse = stored(f32([1]), fields={"shape": [MEGABYTE], "sparsity": schema.SparsityParametersT([0], [], [level])})
    content = write(Graph([Op("DENSIFY", [sparse], [Tensor()])]))
    with pytest.raises(runnel.OutOfMemoryError, match=r'tensor "t0": .* memory limit'):
        runnel.load(content, memory_limit=MEGABYTE)


def save_with_odd_names(path, operator):
    node = helper.make_node(operator, [NAME], [NAME + "y"], name=NAME)
    path.write_bytes(
        make_model(make_graph([node], {NAME: f32([1])}, [NAME + "y"]), producer_name=NAME).SerializeToString()
    )
    return path


def assert_only_shown(text, ending=r"\x0a<b>"):
    assert r"a\x1b]0;title\x07\x9b2J\x0d" + ending in text
    assert all(line.isprintable() for line in text.split("\n"))


@pytest.mark.parametrize("arguments", [["info"], ["run", "1"], ["check"]], ids=lambda arguments: arguments[0])
def test_names_cannot_drive_the_terminal(tmp_path, arguments):
    path = save_with_odd_names(tmp_path / "model.onnx", "Relu")
    assert_only_shown(command(arguments[0], path, *arguments[1:]).stdout)


def test_names_in_errors_cannot_drive_the_terminal(tmp_path):
    assert_only_shown(command_error("run", save_with_odd_names(tmp_path / "model.onnx", "Unknown")), ending="")


def test_names_stay_text_in_json_traces_and_drawings(tmp_path):
    path = save_with_odd_names(tmp_path / "model.onnx", "Relu")
    assert json.loads(command("info", path, "--json").stdout)["inputs"][0]["name"] == NAME
    command("bench", path, "--trace", tmp_path / "trace.json")
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    command("info", path, "--graph", tmp_path / "graph.svg")
    assert any("<b>&\"'" in text for text in ElementTree.parse(tmp_path / "graph.svg").getroot().itertext())
