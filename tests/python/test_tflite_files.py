"""TFLite files as they are stored, the ways in which they store weights, and those that cannot run."""

import numpy as np
import pytest
from PIL import Image

import runnel
from runnel.tflite import File
from support import command, command_error, command_json
from test_tflite_control import accumulator
from tflite_cases import CASES
from tflite_cases.making import floats, normal
from tflite_models import (
    OPTIMIZED,
    Graph,
    LiteRt,
    Op,
    Tensor,
    assert_close,
    fed,
    model_table,
    nibbles,
    options,
    pack,
    schema,
    stored,
    write,
)

pytestmark = pytest.mark.any_isa
F32 = np.float32


def scaled():
    x = fed(np.int8([[1, 2]]), 0.5, -3, name="x", fields={"shapeSignature": [-1, 2]})
    return Graph([Op("MUL", [x, stored(np.int8([4]), 0.25, name="w")], [Tensor(np.int8, 0.125, 7, name="y")])])


def test_a_file_is_shown_as_stored(tmp_path):
    table = model_table(scaled(), signatures={"serve": (["in"], ["out"])})
    table.description = "by hand"
    table.buffers += [schema.BufferT(list(b"1.5\0\0")), schema.BufferT([1, 0, 255])]
    table.metadata = [schema.MetadataT("version", 2), schema.MetadataT("binary", 3)]
    (tmp_path / "model").write_bytes(content := pack(table))
    for file in [File(tmp_path / "model"), File(content), File(memoryview(b" " + content)[1:])]:
        (graph,) = file.subgraphs
        assert (file.version, file.description) == (3, "by hand")
        assert file.metadata == {"version": b"1.5\0\0", "binary": b"\1\0\xff"}
        assert file.signatures == [runnel.tflite.Signature("serve", 0, {"in": 0}, {"out": 2})]
        assert graph.tensors[0] == runnel.tflite.Tensor(
            "x", "INT8", (1, 2), (-1, 2), (0.5,), (-3,), 0, 0, 0, False, False
        )
        assert [tensor.data_size for tensor in graph.tensors] == [0, 1, 0]
        assert graph.operators == [runnel.tflite.Operator("MUL", False, 1, [0, 1], [2], [])]
    assert runnel.load(content).metadata == {"version": "1.5"}


@pytest.mark.parametrize(
    ("inputs", "outputs", "complaint"), [([0, 1, 2], [3], "no tensor 3.*has 2"), ([], [], "missing")]
)
def test_ids_are_given_even_where_the_model_cannot_run(inputs, outputs, complaint):
    table = model_table(Graph([Op("CONV_2D", [floats(1)], [Tensor()])]))
    vars(table.subgraphs[0].operators[0]).update(inputs=inputs, outputs=outputs)
    file = File(pack(table))
    assert (file.operator_inputs(0, 0), file.operator_outputs(0, 0)) == (inputs, outputs)
    with pytest.raises(runnel.InvalidModelError, match=f"CONV_2D #0: .*{complaint}"):
        runnel.load(pack(table))


@pytest.mark.parametrize("method", [File.operator_inputs, File.operator_outputs])
def test_an_index_out_of_range_is_named_with_its_limit(method):
    file = File(write(scaled()))
    for subgraph, operator, complaint in [(1, 0, "subgraph index 1"), (0, 7, "operator index 7"), (-1, 0, "index -1")]:
        with pytest.raises(runnel.ParseError, match=f"{complaint} .* has 1$"):
            method(file, subgraph, operator)


def test_null_and_malformed_data_are_parse_errors():
    content = write(scaled())
    for data in [None, b"", b"not a model", content[:8], content[: len(content) // 2]]:
        with pytest.raises(runnel.ParseError, match="not a valid TFLite model"):
            File(data)
    with pytest.raises(runnel.ParseError, match="cut short"):
        runnel.load(content[: len(content) // 2])
    with pytest.raises(runnel.FileError):
        File("no such file.tflite")


def test_a_damaged_file_runs_or_raises():
    random, outcomes = np.random.default_rng(0), set()
    for case in list(CASES.values())[::3]:
        content = np.frombuffer(write(*case.graphs), np.uint8)
        for _ in range(8):
            damaged = content.copy()
            damaged[random.integers(8, len(content), 2)] = random.choice([0, 1, 2, 3, 5, 255], 2)
            try:
                runnel.load(damaged.tobytes(), memory_limit=1e8).session().run(case.graphs[0].feed(), timeout=5)
                outcomes.add(None)
            except runnel.Error as error:
                outcomes.add(type(error))
    assert {None, runnel.ParseError, runnel.InvalidModelError} <= outcomes
    assert runnel.InternalError not in outcomes


def test_all_unsupported_operators_are_named_with_what_to_do(tmp_path):
    values = [floats(1), *(Tensor() for _ in range(5))]
    names = ["FlexErf", "FlexErf", "edgetpu-custom-op", "Mystery", "SKIP_GRAM"]
    ops = [Op(name, [values[i]], [values[i + 1]], None if name.isupper() else b"") for i, name in enumerate(names)]
    (path := tmp_path / "model.tflite").write_bytes(write(Graph(ops)))
    with pytest.raises(runnel.UnsupportedError) as raised:
        runnel.load(path)
    report = command_json("info", path)
    assert report["operators"]["FlexErf"] == 2
    for text in ["FlexErf #0 and 1 more", "SELECT_TF_OPS", "edgetpu_compiler", '"Mystery" is unknown', "SKIP_GRAM"]:
        assert text in str(raised.value)
        assert text in report["obstacles"][0]


def test_a_buffer_may_lie_past_the_flatbuffer():
    table = model_table(Graph([Op("ADD", [fed(F32([1, 2])), stored(F32([0, 0]))], [Tensor(name="y")])]))
    table.buffers[1] = schema.BufferT(offset=1001, size=8)
    content = pack(table).ljust(1001) + F32([10, 20]).tobytes()
    assert runnel.load(content).run(F32([1, 2]))["y"].tolist() == [11, 22]
    with pytest.raises(runnel.ParseError, match="cut short"):
        runnel.load(content[:-1])


def test_sparse_blocks_are_expanded():
    def level(size=0, segments=None, indices=None):
        if segments is None:
            return schema.DimensionMetadataT(denseSize=size)
        return schema.DimensionMetadataT(1, 0, 1, schema.Int32VectorT(segments), 3, schema.Uint8VectorT(indices))

    levels = [level(2), level(segments=[0, 1, 3], indices=[2, 0, 1]), level(2), level(2)]
    sparse = stored(
        normal(12), fields={"shape": [4, 6], "sparsity": schema.SparsityParametersT([0, 1, 2, 3], [0, 1], levels)}
    )
    content = write(Graph([Op("DENSIFY", [sparse], [Tensor(name="y")])]))
    assert_close(runnel.load(content).run()["y"], LiteRt(content)([])[0])
    levels[1] = level(segments=[0, 1, 3], indices=[3, 0, 1])
    with pytest.raises(runnel.InvalidModelError, match="sparse indices are out of range"):
        runnel.load(write(Graph([Op("DENSIFY", [sparse], [Tensor()])])))


def test_int4_weights_may_have_a_scale_for_each_block():
    codes, scales = np.random.default_rng(0).integers(-7, 8, (4, 64)), np.float16(normal(4, 2))
    x = fed(F32([[-128, 127, *range(62)]]))  # Numbers that quantize exactly.
    graph = Graph(
        [
            Op(
                "FULLY_CONNECTED",
                [x, kernel := nibbles(codes, None), None],
                [Tensor(name="y")],
                options("FullyConnected"),
                [stored(scales)],
            )
        ]
    )
    kernel.fields["quantization"] = schema.QuantizationParametersT(
        detailsType=2, details=schema.BlockwiseQuantizationT(3, -1, 32)
    )
    found = runnel.load(write(graph)).run(x.fed)["y"]
    assert_close(found, x.fed @ F32(codes * F32(scales).repeat(32, 1)).T)
    assert_close(found, LiteRt(write(graph), OPTIMIZED)([x.fed])[0])


def test_inputs_and_outputs_show_and_apply_their_scales():
    model = runnel.load(write(scaled()))
    (x,), (y,) = model.inputs, model.outputs
    assert (x.dtype, x.shape, x.scale, x.zero_point, y.scale, y.zero_point) == (np.int8, (None, 2), 0.5, -3, 0.125, 7)
    assert x.quantize([[1.6, -1000]]).tolist() == [[0, -128]]
    assert y.dequantize(model.run(x.quantize([[1.5, -2]]))["y"]).tolist() == [[1.5, -2]]
    with pytest.raises(runnel.InvalidArgumentError, match="NaN"):
        x.quantize([np.nan])
    fixed = scaled()
    fixed.inputs[0].fields.clear()
    session = runnel.load(write(fixed)).session()
    session.carry("y", "x")
    assert session.state("x").tolist() == [[-3, -3]]


def test_the_command_describes_signatures_and_scales(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(
        write(scaled(), scaled(), signatures={"a": (["in"], ["out"]), "b": (["x"], ["y"])})
    )
    report = command_json("info", path)
    assert (report["format"], report["signatures"], report["operators"]) == (
        "TFLite (schema 3)",
        ["a", "b"],
        {"MUL": 2},
    )
    assert report["inputs"][0]["quantization"] == {"scale": [0.5], "zero_point": [-3], "axis": 0}
    assert "scale 0.5, zero point -3; tensor x" in command("info", path).stdout
    (graph, _) = command_json("info", path, "--stored")["subgraphs"]
    assert graph["operators"] == [{"name": "MUL", "is_custom": False, "inputs": [0, 1], "outputs": [2]}]
    assert graph["tensors"][1]["quantization"]["scale"] == [0.25]
    assert "MUL  0, 1 -> 2" in command("info", path, "--stored").stdout
    assert "a, b" in command_error("run", path, "1")
    assert command_json("run", path, "--signature", "a", "x=1")["outputs"][0]["values"] == [23, 23]


def test_the_command_runs_a_stateful_model(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(write(*accumulator()))
    assert command_json("run", path, "1")["outputs"][0]["values"] == [11, 21]
    assert command_json("bench", path, "--runs", 3, "--profile")["runs"] == 3
    assert command_json("check", path)["succeeded"]


def test_the_command_feeds_pixels_or_quantizes_them_and_ranks_real_scores(tmp_path):
    x = fed(np.zeros((1, 2, 2, 3), np.int8), 0.01, 5)
    (path := tmp_path / "model.tflite").write_bytes(write(Graph([], [x], [x])))
    Image.new("RGB", (1, 1), (255, 51, 0)).save(picture := tmp_path / "pixel.png")
    assert command_json("run", path, picture)["outputs"][0]["values"] == [127, -77, -128] * 4
    report = command_json("run", path, picture, "--mean", 0.5, "--top", 1)
    assert report["outputs"][0]["values"] == [55, -25, -45] * 4
    assert report["top"]["rows"][0][0]["score"] == pytest.approx(0.5)
