"""Small cases that other runtimes got wrong. The results come from arithmetic and the specification."""

import numpy as np
import pytest
from onnx.parser import parse_graph

import runnel
from onnx_forms import in_form, with_constants
from operator_cases import Case, case, checking, i64, make_model, run
from support import f32


def known_faults():
    yield case("Min", np.int8([3, -2]), np.int8([1, 5]), expect=[np.int8([1, -2])])
    yield case("Pad", f32([1, 2, 3]), i64([4, 0]), mode="reflect", expect=[f32([1, 2, 3, 2, 1, 2, 3])])
    window = {"kernel_shape": [3], "strides": [3], "pads": [1, 1], "ceil_mode": 1}
    yield case("MaxPool", f32([[[1, 2, 3, 4, 5]]]), expect=[f32([[[2, 5]]])], **window)
    for mapping, expected in {"half_pixel": 4.5, "pytorch_half_pixel": 0}.items():
        how = {"mode": "linear", "coordinate_transformation_mode": mapping}
        yield case("Resize", f32([[[range(10)]]]), None, None, i64([1] * 4), expect=[f32([[[[expected]]]])], **how)
    largest_codes = np.full((1, 64), 255, np.uint8), np.full((64, 16), 127, np.int8)
    yield case("MatMulInteger", *largest_codes, expect=[np.full((1, 16), 255 * 127 * 64, np.int32)])
    yield case("LpNormalization", f32([np.nan, 1]), expect=[f32([np.nan, np.nan])])


def known_faults_of_optimizers():
    no_transpose = parse_graph("""g (float[N, 2] a) => (float[N, 2] y)
        <float[2, 2] w = {1, 0, 1, 1}, float[2] b = {10, 20}> {
        same = Transpose<perm = [0, 1]>(a)  product = MatMul(same, w)  y = Add(product, b)
    }""")
    yield Case(make_model(no_transpose), {"a": f32([[1, 2], [3, 4]])}, [f32([[13, 22], [17, 24]])])
    yield Case(make_model(no_transpose), {"a": f32([[1, 2], [3, 4], [5, 6]])}, [f32([[13, 22], [17, 24], [21, 26]])])
    zeros_count = parse_graph("""g (float[1, 1, 2, 2] x) => (float[1, 1, 2, 2] y)
        <int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}> {
        padded = Pad(x, pads)  y = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(padded)
    }""")
    yield Case(make_model(zeros_count), {"x": f32([[[[-1, -2], [-3, -4]]]])}, [np.zeros((1, 1, 2, 2), np.float32)])
    wraps = parse_graph("""g (float[N] x) => (bool[2] y) <int64[1] end = {9223372036854775807}, int32 zero = {0}> {
        size = Shape(x)  both = Concat<axis = 0>(size, end)  narrow = Cast<to = 6>(both)  y = Less(narrow, zero)
    }""")
    yield Case(make_model(wraps), {"x": f32([1, 2])}, [np.array([False, True])])


test_known_fault = checking(known_faults())
test_known_fault_of_optimizers = checking(known_faults_of_optimizers())


def test_an_empty_batch_leaves_the_session_sound(device):
    graph = parse_graph("""g (float[N, 4] x) => (float all, float[N] rows) <int64[1] axes = {1}> {
        all = ReduceMax<keepdims = 0>(x)  rows = ReduceMax<keepdims = 0>(x, axes)
    }""")
    session = runnel.load(make_model(graph, 20).SerializeToString(), device=device).session()
    x = f32(range(12)).reshape(3, 4)
    results = [[output.tolist() for output in session.run({"x": rows}).values()] for rows in (x, x[:0], x)]
    assert results == [[11, [3, 7, 11]], [-np.inf, []], [11, [3, 7, 11]]]


def test_a_split_checks_its_sizes_even_where_it_needs_no_work(device):
    graph = parse_graph("""g (float[N, 2] x) => (float[M] y) <int64[1] sizes = {3}, int64[1] flat = {-1}> {
        whole = Split(x, sizes)  y = Reshape(whole, flat)
    }""")
    model = runnel.load(make_model(graph).SerializeToString(), device=device)
    assert model.run(np.ones((3, 2), np.float32))["y"].shape == (6,)
    with pytest.raises(runnel.InvalidArgumentError, match="cannot reshape"):
        model.run(np.ones((4, 2), np.float32))


@pytest.mark.parametrize("reader", ["Identity(padded)", "Conv(padded, one)"])
def test_padding_whose_amounts_are_cut_from_a_large_constant(reader, device):
    table = ", ".join(["0", "0", "1", "1"] * 100)
    graph = parse_graph(f"""g (float[1, 1, 1, 1] x) => (y)
        <int64[400] table = {{{table}}}, int64[1] first = {{0}}, int64[1] end = {{8}}, float[1, 1, 1, 1] one = {{1}}> {{
        amounts = Slice(table, first, end)  padded = Pad(x, amounts)  y = {reader}
    }}""")
    (y,) = run(make_model(graph), {"x": f32([[[[7]]]])}, device)
    assert y.tolist() == [[[[0, 0, 0], [0, 7, 0], [0, 0, 0]]]]


def test_a_gradient_that_brings_a_body_of_its_own_is_checked():
    graph = parse_graph("""g (float x) => (dx) {
        dx = ai.onnx.preview.training.Gradient<xs = ["x", "more"], y = "x", body = b (a) => (c) { c = Neg(a) }>(x)
    }""")
    with pytest.raises(runnel.Error, match="xs names more values"):
        runnel.load(make_model(graph).SerializeToString())


def test_denormal_weights_leave_the_callers_arithmetic_alone(device):
    tiny = np.float32(1e-40)
    each = case("Conv", np.ones((1, 64, 8, 8), np.float32), np.full((64, 64, 3, 3), tiny))
    (y,) = run(*in_form(with_constants, each.model, each.feeds), device)
    np.testing.assert_allclose(y, float(tiny) * 64 * 9, rtol=0, atol=1e-30)
    assert (tiny + tiny).view(np.int32) == 2 * tiny.view(np.int32) != 0


def test_a_cache_that_is_fed_back_keeps_every_row(device):
    graph = parse_graph("""g (float[1, 8, T, 64] past, float[1, 8, 1, 64] new) => (float[1, 8, U, 64] present) {
        present = Concat<axis = 2>(past, new)
    }""")
    session = runnel.load(make_model(graph).SerializeToString(), device=device).session()
    session.carry("present", "past", np.zeros((1, 8, 0, 64), np.float32))
    for step in range(300):
        session.run({"new": np.full((1, 8, 1, 64), step, np.float32)})
    np.testing.assert_array_equal(session.state("past"), np.broadcast_to(f32(range(300))[:, None], (1, 8, 300, 64)))


@pytest.mark.any_isa
def test_a_long_chain_of_computed_shapes():
    blocks = 1000
    nodes = "".join(
        f"s{i} = Shape(x{i})  n{i} = Gather(s{i}, zero)  u{i} = Unsqueeze(n{i}, first)"
        f"  c{i} = Concat<axis = 0>(u{i}, rest)  r{i} = Reshape(x{i}, c{i})  x{i + 1} = Add(r{i}, one)\n"
        for i in range(blocks)
    )
    graph = parse_graph(f"""g (float[N, 3] x0) => (float[N, 3] x{blocks})
        <int64 zero = {{0}}, int64[1] first = {{0}}, int64[1] rest = {{-1}}, float one = {{1}}> {{ {nodes} }}""")
    np.testing.assert_array_equal(run(make_model(graph), {"x0": X})[0], X + blocks)


X = f32([[1, 2, 3], [4, 5, 6]])
IMAGE = np.ones((1, 2, 4, 4), np.float32)
CIRCULAR_TREE = {
    "nodes_treeids": [0, 0],
    "nodes_nodeids": [0, 1],
    "nodes_featureids": [0, 0],
    "nodes_modes": ["BRANCH_LEQ"] * 2,
    "nodes_values": [9.0, 9.0],
    "nodes_truenodeids": [1, 0],
    "nodes_falsenodeids": [1, 0],
}


@pytest.mark.parametrize(
    ("each", "message"),
    [
        (case("Gather", X, i64([2])), "index 2 is outside an axis of size 2"),
        (case("GatherElements", X, i64([[0, -3, 0]])), "index -3 is outside"),
        (case("ScatterND", X, i64([[0, 3]]), f32([1])), "index 3 is outside"),
        (case("Reshape", X, i64([4, -1])), "cannot reshape"),
        (case("Split", X, i64([1, 1]), axis=1, outputs=2), "cannot reshape"),
        (case("Squeeze", X, i64([0])), "cannot drop axis 0"),
        (case("TopK", X, i64([4]), outputs=2), "cannot choose 4 of 3"),
        (case("com.microsoft.SkipLayerNormalization", None, X, X[0]), "input 0 is missing"),
        (case("Div", i64([1]), i64([0])), "divided by zero"),
        (case("Conv", IMAGE, IMAGE, strides=[0, 1]), "stride 0"),
        (case("Einsum", X, equation="ab->c"), "each letter of the output"),
        (case("SequenceAt", [X], i64(1)), "index 1 is outside"),
        (case("RoiAlign", IMAGE, f32([[0, 0, 1, 1]]), i64([1])), "no image 1"),
        (case("RegexFullMatch", np.array(["a"], object), pattern="("), "pattern is not valid"),
        (case("Cast", np.array(["one"], object), to=1), '"one" is not a number'),
        (case("ImageDecoder", np.arange(40, dtype=np.uint8)), "not a picture"),
        (case("Pad", X, i64([0] * 4), mode="mirror"), 'mode "mirror" is unknown'),
        (case("ai.onnx.ml.TreeEnsembleRegressor", X, **CIRCULAR_TREE), "circle"),
    ],
    ids=lambda value: str(value) if isinstance(value, Case) else "",
)
def test_bad_operands_give_an_error_that_names_the_node(each, message, device):
    operator = each.model.graph.node[0].op_type
    with pytest.raises(runnel.Error, match=rf"{operator}\).*({message})"):
        runnel.load(each.model.SerializeToString(), device=device).run(each.feeds)
