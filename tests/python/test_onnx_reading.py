"""What a model file may hold around its operators: versions, functions, sparse and external data, and small faults."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.parser import parse_function, parse_graph

import runnel
from operator_cases import Case, assert_same, by_onnx_evaluator, case, i64, make_graph, make_model, run
from runnel import onnx_backend
from support import f32

pytestmark = pytest.mark.any_isa

SIGMOID = parse_graph("g (float[1] x) => (float[1] y) { y = Sigmoid(x) }")
NEWEST_OPSET = onnx.defs.onnx_opset_version()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_model(SIGMOID, ir_version=onnx.IR_VERSION + 1), f"IR version {onnx.IR_VERSION + 1}"),
        (make_model(SIGMOID, NEWEST_OPSET + 1), f"opset {NEWEST_OPSET + 1}"),
    ],
    ids=["ir", "opset"],
)
def test_a_newer_version_only_warns(model, message):
    with pytest.warns(runnel.RunnelWarning, match=message):
        assert_same(run(model, {"x": f32([0])}), [f32([0.5])])


@pytest.mark.filterwarnings("error")
def test_the_newest_versions_do_not_warn():
    assert_same(run(make_model(SIGMOID, NEWEST_OPSET, ir_version=onnx.IR_VERSION), {"x": f32([0])}), [f32([0.5])])


def test_one_error_lists_every_unknown_operator():
    graph = parse_graph("""g (float[2] x, int64[N] n) => (float[2] y) {
        a = Relu(x)  b = First(a)  c = acme.Second(n, x)  y = Third(b, c)  unused = Fourth(x)
    }""")
    with pytest.raises(runnel.UnsupportedError) as raised:
        run(make_model(graph, versions={"acme": 2}), {})
    assert [line.strip() for line in str(raised.value).splitlines()[1:]] == [
        "node #1 (First): the operator is unknown (opset 21; inputs: float32[2])",
        "node #2 (acme.Second): the operator is unknown (opset 2; inputs: int64[?], float32[2])",
        "node #3 (Third): the operator is unknown (opset 21; inputs: unknown, unknown)",
    ]


def test_small_faults_of_exporters_are_forgiven():
    graph = parse_graph("""g (float[2] x, float[1] w) => (float[7, 7] y) <float[1] w = {3}, int64[9] doubled> {
        y = Mul(doubled, w)  doubled = Add(x, x)
    }""")
    graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
    assert_same(run(make_model(graph), {"x": f32([1, 2, 3])}), [f32([6, 12, 18])])


def with_functions(graph, *functions):
    header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    return make_model(
        parse_graph(graph), versions={"local": 1}, functions=[parse_function(header + f) for f in functions]
    )


def test_functions_take_attributes_and_nest():
    model = with_functions(
        """g (float[4] x, bool c) => (float[4] y, float[4] z) {
            t = local.Leaky<slope = 0.5>(x)  y = local.Leaky(t)  z = local.Either<slope = 0.1>(c, y)
        }""",
        "Leaky <slope: float = 0.25> (x) => (y) { t = Neg(x)  y = LeakyRelu<alpha: float = @slope>(t) }",
        """Either <slope> (c, x) => (y) {
            y = If(c) <then_branch = a () => (float[4] t) { t = local.Leaky<slope: float = @slope>(x) },
                       else_branch = b () => (float[4] t) { t = Identity(x) }>
        }""",
    )
    y = f32([-0.5, -0.25, 0.5, 1])
    for condition, z in [(True, f32([0.5, 0.25, -0.05, -0.1])), (False, y)]:
        Case(model, {"x": f32([-2, -1, 1, 2]), "c": np.array(condition)}, [y, z]).check("cpu")


def test_functions_may_have_overloads_and_inputs_left_out():
    model = with_functions(
        "g (float[2] x, float top) => (float[2] y, float[2] z) { y = local.F(x)  z = local.F(x, top) }",
        "F (x, bound) => (y) { y = Clip(x, bound) }",
        'F (x, bound) => (y) { y = Clip(x, "", bound) }',
    )
    model.functions[1].overload = model.graph.node[1].overload = "upper"
    assert_same(run(model, {"x": f32([-1, 5]), "top": f32(2)}), [f32([-1, 5]), f32([-1, 2])])


def test_a_recursive_function_is_refused():
    model = with_functions("g (float[1] x) => (float[1] y) { y = local.F(x) }", "F (x) => (y) { y = local.F(x) }")
    with pytest.raises(runnel.InvalidModelError, match="functions call themselves"):
        run(model, {})


def sparse(indices):
    values = numpy_helper.from_array(f32([5, 7]), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(i64(indices)), [2, 3])


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_tensors_become_dense(indices):
    nodes = [
        helper.make_node("Constant", [], ["c"], sparse_value=sparse(indices)),
        helper.make_node("Add", ["w", "c"], ["y"]),
    ]
    model = make_model(make_graph(nodes, [], ["y"], sparse_initializer=[sparse(indices)]))
    assert_same(run(model, {}), [f32([[0, 10, 0], [0, 0, 14]])])


@pytest.mark.parametrize("indices", [[1, 6], [[0, 3], [1, 2]], [-1, 0], [1, 2, 3]])
def test_bad_sparse_indices_are_refused(indices):
    with pytest.raises(runnel.ParseError, match='tensor "w"'):
        run(make_model(make_graph([], [], ["w"], sparse_initializer=[sparse(indices)])), {})


@pytest.mark.parametrize("data_type", sorted(set(onnx.TensorProto.DataType.values()) - {onnx.TensorProto.UNDEFINED}))
def test_every_element_type_reads_from_either_field(data_type):
    dtype = helper.tensor_dtype_to_np_dtype(data_type)
    values = np.array(list("abcde"), object) if dtype.kind == "O" else f32([1, 0, 1, 1, 0]).astype(dtype)
    if data_type == onnx.TensorProto.FLOAT8E8M0:
        values = f32([1, 2, 4, 0.5, 1]).astype(dtype)
    for tensor in [numpy_helper.from_array(values, "w"), helper.make_tensor("w", data_type, [5], values)]:
        [actual] = run(make_model(make_graph([], [], ["w"], initializer=[tensor])), {})
        assert actual.dtype == dtype
        assert actual.tolist() == values.tolist()


WEIGHTS = f32([1, 2, 3, 4])


def save_with_external_data(path, **entries):
    tensor = onnx.TensorProto(
        name="w", data_type=onnx.TensorProto.FLOAT, dims=[4], data_location=onnx.TensorProto.EXTERNAL
    )
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(make_model(make_graph([], [], ["w"], initializer=[tensor])).SerializeToString())
    return path


def test_external_data_lies_past_4_gigabytes(tmp_path):
    with (tmp_path / "weights").open("wb") as file:
        file.seek(2**32 + 1)
        file.write(WEIGHTS.tobytes())
    path = save_with_external_data(tmp_path / "model.onnx", location="weights", offset=2**32 + 1, length=16)
    assert_same(runnel.load(path).run({})["w"], WEIGHTS)


def test_external_data_works_in_a_hugging_face_cache(tmp_path):
    save_with_external_data(tmp_path / "blobs/1", location="model.onnx_data")
    (tmp_path / "blobs/2").write_bytes(WEIGHTS.tobytes())
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/model.onnx").symlink_to("../blobs/1")
    (tmp_path / "snapshot/model.onnx_data").symlink_to("../blobs/2")
    assert_same(runnel.load(tmp_path / "snapshot/model.onnx").run({})["w"], WEIGHTS)


@pytest.mark.parametrize("location", ["../marker", "{marker}", "link"])
def test_external_data_stays_in_the_models_folder(tmp_path, location):
    marker = tmp_path / "marker"
    marker.write_bytes(WEIGHTS.tobytes())
    path = save_with_external_data(tmp_path / "model/model.onnx", location=location.format(marker=marker))
    (tmp_path / "model/link").symlink_to(marker)
    with pytest.raises(runnel.InvalidModelError, match=r'tensor "w".*outside the model\'s folder'):
        runnel.load(path)


def test_external_data_stays_in_its_file(tmp_path):
    (tmp_path / "weights").write_bytes(WEIGHTS.tobytes())
    with pytest.raises(runnel.ParseError, match=r'tensor "w".*past the end'):
        runnel.load(save_with_external_data(tmp_path / "model.onnx", location="weights", offset=4, length=16))


def test_the_back_end_runs_models_and_nodes():
    each = case("TopK", f32([1, 3, 2]), i64([2]), outputs=2)
    inputs, expected = list(each.feeds.values()), by_onnx_evaluator(each.model, each.feeds)
    assert_same(onnx_backend.run_model(each.model, inputs), expected)
    assert_same(onnx_backend.run_node(each.model.graph.node[0], inputs)["y1"], expected[1])
    assert onnx_backend.supports_device("CPU")
    assert not onnx_backend.supports_device("TPU")
