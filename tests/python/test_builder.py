"""The builder: its checks, and its models in Runnel and ONNX Runtime."""

import numpy as np
import onnx
import pytest

import runnel
from runnel import InvalidArgumentError, UnsupportedError, ops
from support import DIGITS, ROOT, SUM_AND_DIFFERENCE, f32, load, model_proto, open_onnxruntime
from test_eager import CUBE, KEYS
from tools import onnx_schemas

pytestmark = pytest.mark.any_isa

RANDOM = np.random.default_rng(5)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


@pytest.fixture
def check(tmp_path):
    """The built model, the saved one, and ONNX Runtime on the saved one all give what is expected."""

    def check(builder, feed, *expected):
        path = tmp_path / "模型.onnx"
        builder.save(path)
        onnx.checker.check_model(onnx.load(path), full_check=True)
        runs = [model.run(feed).values() for model in (builder.build(), runnel.load(path))]
        for outputs in (*runs, open_onnxruntime(path).run(None, feed)):
            for found, wanted in zip(outputs, expected, strict=True):
                np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5, strict=True)

    return check


def test_the_table_of_signatures_is_current():
    assert (ROOT / "src" / "onnx" / "schemas.inc").read_text() == onnx_schemas.table()


def test_a_small_model(check):
    weights, batch = normal(4, 3), normal(5, 4)
    builder = runnel.Builder()
    y = ops.Relu(builder.input("x", "float32", ("N", 4)) @ weights)
    assert (y.is_recorded, y.dtype, y.shape) == (True, np.float32, ("N", 3))
    builder.output("y", y)
    builder.set_metadata("author", "é")
    expected = np.maximum(batch @ weights, 0)
    weights[:] = 0  # The builder has a copy.
    check(builder, {"x": batch}, expected)
    model = builder.build(threads=1, device="reference")
    assert [(info.name, info.shape) for info in model.inputs + model.outputs] == [("x", ("N", 4)), ("y", ("N", 3))]
    assert (model.threads, model.metadata) == (1, {"author": "é"})


FORMULAS = [
    lambda x: (x * 2 - 1) / 4,
    lambda x: x // 0.75,
    lambda x: x % -0.75,
    lambda x: (x * 9).astype("int32") // -2,
    lambda x: (x * 9).astype("int64") % 4 / 2,
    lambda x: (x != x.max()) & (x > 0),
    lambda x: abs(x) ** 1.5,
    lambda x: x[-1, ::-1],
    lambda x: x[None, 1:, [2, 0]],
    lambda x: x[x > 0],
    lambda x: x.T.reshape(2, -1).mean(axis=1, keepdims=True),
    lambda x: x.argmax(),
    lambda x: (x > 0).sum(axis=0),
    lambda x: (x > 0).any(axis=1),
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_the_same_formulas_record(check, formula):
    builder, x = runnel.Builder(), normal(3, 4)
    builder.output("y", formula(builder.input("x", np.float32, ["N", 4])))
    check(builder, {"x": x}, formula(x))


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_indexing_records(check, key):
    builder = runnel.Builder()
    builder.output("y", builder.input("x", "float32", CUBE.shape)[key])
    check(builder, {"x": CUBE}, CUBE[key])


def test_types_are_inferred():
    builder = runnel.Builder()
    image = builder.input("image", "float32", ("N", 3, 8, None))
    assert ops.Conv(image, normal(5, 3, 3, 3), strides=[2, 1]).shape == ("N", 5, 3, None)
    assert ops.Add(image, builder.input("other", "float32", ("N", 1, 1, 1))).shape == ("N", 3, 8, None)
    values, positions = ops.TopK(image, 2, axis=1)
    assert (values.dtype, positions.dtype, positions.shape) == (np.float32, np.int64, ("N", 2, 8, None))
    with pytest.raises(InvalidArgumentError, match="no value until"):
        image.numpy()


MISTAKES = [
    (lambda b, x: x @ normal(5, 2), r"(?s)MatMul.*float32\[5, 2\]"),
    (lambda b, x: x + np.ones(4), "unlike types"),
    (lambda b, x: ops.Pad(x), 'needs input 1, "pads"'),
    (lambda b, x: ops.Relu(x, x), "at most 1 inputs"),
    (lambda b, x: ops.Relu(x, outputs=2), "at most 1 outputs"),
    (lambda b, x: ops.Softmax(x, axsi=1), 'no attribute "axsi"; it has axis'),
    (lambda b, x: ops.Softmax(x, axis=0.5), "takes int, not float"),
    (lambda b, x: ops.Softmax(x, axis=2), "axis"),
    (lambda b, x: ops.Concat(x, x), 'needs the attribute "axis"'),
    (lambda b, x: ops.Swish(x, alpha="one"), "takes float"),
    (lambda b, x: b.add("Nonesuch", x), "unknown"),
    (lambda b, x: b.input("x", "float32", ()), "taken"),
    (lambda b, x: b.input("z", "float32", (-1,)), "negative"),
    (lambda b, x: b.constant(1, name="x"), "taken"),
    (lambda b, x: b.output("", x), "empty"),
    (lambda b, x: x + runnel.Builder().input("z", "float32", (4,)), "another builder"),
    (lambda b, x: b.call(load(SUM_AND_DIFFERENCE), [x, x]), r'input "a" takes float32\[N\], not float32\[N, 4\]'),
    (lambda b, x: b.call(load(SUM_AND_DIFFERENCE), {"a": [1]}), '"b" is missing'),
    (lambda b, x: b.call(load(SUM_AND_DIFFERENCE), [[1, 2], [1, 2, 3]]), "Add|Sub"),
    (lambda b, x: b.build(), "no outputs"),
]


@pytest.mark.parametrize(("mistake", "message"), MISTAKES)
def test_a_failed_call_changes_nothing(tmp_path, mistake, message):
    saved = []
    for errs in (False, True):
        builder = runnel.Builder()
        x = builder.input("x", "float32", ("N", 4))
        if errs:
            with pytest.raises(runnel.Error, match=message):
                mistake(builder, x)
        builder.output("y", x + 1)
        builder.save(tmp_path / "model.onnx")
        saved.append((tmp_path / "model.onnx").read_bytes())
    assert saved[0] == saved[1]


def test_outputs_of_every_origin(check):
    builder = runnel.Builder()
    x = builder.input("x", "float32", (2,))
    shared = builder.constant([1, 2], "float32", "weights")
    for name, value in [("x", x), ("copy", x), ("weights", shared), ("sum", x + shared * shared), ("eight", 8)]:
        builder.output(name, value)
    with pytest.raises(InvalidArgumentError, match="already"):
        builder.output("sum", x)
    check(builder, {"x": f32([5, 6])}, f32([5, 6]), f32([5, 6]), f32([1, 2]), f32([6, 10]), np.int32(8))


def test_the_opset_follows_the_operators(check, tmp_path):
    builder, x = runnel.Builder(), normal(2, 4)
    given = builder.input("x", "float32", (2, 4))
    builder.output("negated", -given)
    builder.save(tmp_path / "old.onnx")
    assert [(each.domain, each.version) for each in onnx.load(tmp_path / "old.onnx").opset_import] == [("", 21)]
    builder.output("normed", ops.RMSNormalization(given, [1, 1, 1, 1], epsilon=0))
    builder.output("flags", ops.Binarizer(given))
    check(builder, {"x": x}, -x, x / np.sqrt((x * x).mean(1, keepdims=True)), f32(x > 0))


def test_maps_as_outputs(tmp_path):
    builder = runnel.Builder()
    builder.output("scores", ops.ZipMap(builder.input("x", "float32", ("N", 2)), classlabels_strings=["no", "yes"]))
    builder.save(tmp_path / "model.onnx")
    onnx.checker.check_model(onnx.load(tmp_path / "model.onnx"), full_check=True)
    assert builder.build().run(f32([[1, 2]]))["scores"] == [{"no": 1, "yes": 2}]


def test_branches_and_loops(check):
    builder = runnel.Builder()
    x = builder.input("x", "float32", ("N",))
    yes, no, body = builder.subgraph(), builder.subgraph(), builder.subgraph()
    yes.output("y", yes.add("Neg", x))
    no.output("y", x)
    body.input("round", "int64", ())
    body.output("again", body.input("go", "bool", ()))
    body.output("total", body.input("total", "float32", ("N",)) + x)
    builder.output("chosen", ops.If(x.sum() > 0, then_branch=yes, else_branch=no))
    builder.output("looped", ops.Loop(3, True, x, body=body))
    check(builder, {"x": f32([1, 2])}, f32([-1, -2]), f32([4, 8]))
    check(builder, {"x": f32([-3])}, f32([-3]), f32([-12]))
    with pytest.raises(InvalidArgumentError, match="subgraph"):
        yes.build()


def test_a_branch_runs_eagerly_too():
    yes, no = runnel.Builder(), runnel.Builder()
    yes.output("y", 1)
    no.output("y", 2)
    assert [int(ops.If(flag, then_branch=yes, else_branch=no)) for flag in (True, False)] == [1, 2]


def test_steps_around_a_loaded_model(check):
    digits = runnel.load(DIGITS / "digits.onnx")
    builder = runnel.Builder()
    pixels = builder.input("pixels", "uint8", ("N", "H", "W"))
    image = ops.Resize(pixels[:, None].astype("float32"), sizes=[28, 28], axes=[2, 3], mode="linear") / 255
    best, digit = ops.TopK(builder.call(digits, image)["probabilities"], 1)
    builder.output("best", best)
    builder.output("digit", digit)

    stroke = np.zeros((1, 28, 28), np.uint8)
    stroke[:, 4:24, 13:15] = 255
    scores = digits.run(f32(stroke[:, None] / 255))["probabilities"]
    del digits
    check(builder, {"pixels": stroke.repeat(2, 1).repeat(2, 2)}, scores.max(1, keepdims=True), np.array([[1]]))


def test_one_model_called_twice(check):
    model, builder = load(SUM_AND_DIFFERENCE), runnel.Builder()
    first = builder.call(model, {"b": [1, 2], "a": builder.input("a", "float32", (2,))})
    builder.output("sum", builder.call(model, list(first.values()))["sum"])
    check(builder, {"a": f32([5, 7])}, f32([10, 14]))


CHANNELS = "c = Constant<value = float[2] {0.5, -2}>()"
OLD_NODES = [
    (7, "y = ImageScaler<scale = 0.5, bias = [1.0, -2.0]>(x)"),
    (7, "a = Affine<alpha = 2.0, beta = 3.0>(x)  y = Scale<scale = 0.25>(a)"),
    (7, "kept, mask = Dropout(x)  y = Add(kept, mask)"),
    (1, "y = Selu<consumed_inputs = [0]>(x)"),
    (1, "d = Cast<to = 'DOUBLE'>(x) c = Concat(d, d) y = Cast<to = 'FLOAT'>(c)"),
    (1, "p = Pad<paddings = [0, 0, 1, 0, 0, 0, 0, 2]>(x) y = Reshape<shape = [0, -1]>(p)"),
    (1, "y = LpPool<kernel_shape = [2, 2], p = 3.0>(x)"),
    (1, "y = Upsample<height_scale = 2.0, width_scale = 1.5>(x)"),
    (6, f"{CHANNELS} y = Mul<broadcast = 1, axis = 1>(x, c)"),
    (6, "r = ReduceSum<axes = [0, 3], keepdims = 0>(x) y = Sub<broadcast = 1, axis = 1>(x, r)"),
    (6, f"{CHANNELS} y = PRelu(x, c)"),
    (6, f"{CHANNELS} v = Abs(c) n = BatchNormalization<is_test = 1>(x, c, c, c, v) y = Dropout<is_test = 1>(n)"),
    (
        6,
        "f = Flatten<axis = 2>(x) s = Constant<value = float[2] {1, 2}>() y = Gemm<broadcast = 1, transB = 1>(f, f, s)",
    ),
    (7, "y = Upsample<scales = [1.0, 1.0, 2.0, 1.5]>(x)"),
    (7, "s = Constant<value = float[2] {1, 2}>() y = BatchNormalization<spatial = 1>(x, s, s, s, s)"),
    (9, "s = Constant<value = float[4] {1, 1, 2, 2}>() y = Upsample<mode = 'linear'>(x, s)"),
    (9, "y = Slice<starts = [1], ends = [3], axes = [2]>(x)"),
    (9, "y, i = TopK<k = 2>(x)"),
    (9, "i = ArgMax(x) u = Neg(x) y = Scatter(x, i, u)"),
    (10, "s = Constant<value = float[4] {1, 1, 0.75, 1.5}>() y = Resize(x, s)"),
    (10, "y = Pad<pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 3.0>(x)"),
    (10, "d = Cast<to = 11>(x) c = Clip<max = 0.5>(d) y = Cast<to = 1>(c)"),
    (10, "y = Dropout<ratio = 0.25>(x)"),
    (11, "y = Softmax(x)"),
    (11, "y = LogSoftmax<axis = -1>(x)"),
    (11, "s = Squeeze<axes = [0]>(x) y = Unsqueeze<axes = [3]>(s)"),
    (11, "a, y = Split<axis = 2, split = [1, 3]>(x)"),
    (11, "r = Constant<value = float[1, 4] {0, 0, 2, 3}>() b = Constant<value = int64[1] {0}>() y = RoiAlign(x, r, b)"),
    (13, "a, y = Split<axis = 3>(x)"),
    (13, "y = ReduceMean<axes = [1, 3]>(x)"),
    (16, "g = Transpose<perm = [0, 2, 3, 1]>(x) y = GridSample<mode = 'bilinear'>(x, g)"),
    (
        11,
        """c = Constant<value = bool {1}>() y = If(c) <
            then_branch = yes () => (float[A, B, C, D] t) { t = ReduceSum<axes = [2]>(x) },
            else_branch = no () => (float[A, B, C, D] e) { e = Softmax<axis = 2>(x) }>""",
    ),
]


def old_model(opset, nodes):
    text = nodes.replace("'", '"')
    return runnel.load(model_proto(f"(float[1, 2, 4, 4] x) => (float[] y) {{ {text} }}", opset).SerializeToString())


@pytest.mark.parametrize(("opset", "nodes"), OLD_NODES)
def test_a_model_of_an_older_opset_keeps_its_meaning(check, opset, nodes):
    model, builder, x = old_model(opset, nodes), runnel.Builder(), normal(1, 2, 4, 4)
    builder.output("y", builder.call(model, builder.input("x", "float32", x.shape))["y"])
    check(builder, {"x": x}, model.run(x)["y"])


def test_a_form_that_the_standard_has_dropped_is_refused():
    with pytest.raises(UnsupportedError, match="no form at opset 21"):
        runnel.Builder().call(old_model(1, "y = LpPool<kernel_shape = [2, 2], p = 1.5>(x)"), normal(1, 2, 4, 4))


def wrapped(path):
    """A builder that only calls a model, an input for it, and the model's own outputs."""
    model, builder = runnel.load(path), runnel.Builder()
    (info,) = model.inputs
    x = RANDOM.integers(0, 3, [size if isinstance(size, int) else 1 for size in info.shape]).astype(info.dtype)
    for name, value in builder.call(model, builder.input("x", x.dtype, x.shape)).items():
        builder.output(name, value)
    return builder, {"x": x}, model.run(x)


@pytest.mark.parametrize(
    "name", ["onnx/mnist_cntk_opset7.onnx", "onnx/ultraface_rfb_320.onnx", "tflite/mlperf_tiny_resnet8_f32.tflite"]
)
def test_public_models_can_be_called(check, test_models, name):
    builder, feed, expected = wrapped(test_models / name)
    check(builder, feed, *expected.values())


@pytest.mark.parametrize("name", ["onnx/micro_kws_qdq_int8.onnx", "tflite/mobilenet_v1_025_128_uint8.tflite"])
def test_called_quantized_models_give_the_same_codes(tmp_path, test_models, name):
    """ONNX Runtime rounds in its own way, so it only has to take the file."""
    builder, feed, expected = wrapped(test_models / name)
    np.testing.assert_equal(builder.build().run(feed), expected)
    builder.save(tmp_path / "model.onnx")
    assert len(open_onnxruntime(tmp_path / "model.onnx").run(None, feed)) == len(expected)


def test_a_called_tflite_loop_can_be_saved(check, test_models):
    model, builder = runnel.load(test_models / "tflite" / "dtln_stage1_while_f32.tflite"), runnel.Builder()
    feed = {info.name: normal(*(size or 1 for size in info.shape)) for info in model.inputs}
    for name, value in builder.call(model, [builder.input(name, x.dtype, x.shape) for name, x in feed.items()]).items():
        builder.output(name, value)
    check(builder, feed, *model.run(feed).values())


def test_a_stateful_model_cannot_be_called(test_models):
    model = runnel.load(test_models / "tflite" / "micro_wake_word_okay_nabu_int8.tflite")
    with pytest.raises(UnsupportedError, match="variables"):
        runnel.Builder().call(model, [np.zeros(info.shape, info.dtype) for info in model.inputs])
