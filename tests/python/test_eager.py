"""Eager tensors, against NumPy."""

import gc
import operator
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import runnel
from runnel import InvalidArgumentError, ops
from support import DOUBLE, f32, load

pytestmark = pytest.mark.any_isa

CUBE = np.arange(60, dtype=np.float32).reshape(3, 4, 5)


def assert_same(tensor, expected):
    assert isinstance(tensor, runnel.Tensor)
    np.testing.assert_array_equal(tensor.numpy(), expected, strict=True)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (8, "int32"),
        (-(2**31), "int32"),
        (2**31, "int64"),
        (2**63, "uint64"),
        (6.0, "float32"),
        (True, "bool"),
        ([[1, 2], [3, 2**40]], "int64"),
        ((1, 2.5), "float32"),
        ([True, 2], "int32"),
        ([[], []], "float32"),
        (np.float64(6), "float64"),
        (np.arange(3, dtype=np.uint16), "uint16"),
        (np.arange(3, dtype=">i4"), "int32"),
        (np.ones(2, ml_dtypes.bfloat16), ml_dtypes.bfloat16),
        ([np.ones(2, np.int8)] * 2, "int8"),
        ([["é", ""], ["a\0b", "模型"]], object),
    ],
)
def test_constant_infers_its_type(value, dtype):
    assert_same(runnel.constant(value), np.array(value, dtype))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2], [3]],), "ragged"),
        (([1, [2]],), "ragged"),
        (([[1], 2],), "ragged"),
        (([np.ones(1), np.ones(2)],), "cannot be read as an array"),
        (([1, "a"],), "strings and numbers"),
        ((2**64,), "64 bits"),
        (([-1, 2**63],), "cannot hold"),
        ((300, "uint8"), "uint8 cannot hold the number 300"),
        ((0.5, "int32"), "int32 cannot hold the number 0.5"),
        ((1e300,), "float32 cannot hold"),
        ((1, "float33"), "not an element type"),
        ((None,), "needs a value"),
        ((object(),), "cannot be read as an array"),
    ],
)
def test_constant_refuses(arguments, message):
    with pytest.raises(InvalidArgumentError, match=message):
        runnel.constant(*arguments)


def test_filled_tensors_take_a_shape_a_type_and_a_name():
    for tensor, expected in [
        (runnel.zeros((2, 3), "int8", "t"), np.zeros((2, 3), np.int8)),
        (runnel.ones([3, 2], np.float64, name="t"), np.ones((3, 2))),
        (runnel.ones(4, name="t"), np.ones(4, np.float32)),
        (runnel.full((2, 0), 7, name="t"), np.full((2, 0), 7, np.int32)),
        (runnel.full((), 0.1, "float64", "t"), np.array(0.1)),
        (runnel.full(2, "ab", name="t"), np.array(["ab", "ab"], object)),
        (runnel.arange((2, 3), "float32", "t"), np.arange(6, dtype=np.float32).reshape(2, 3)),
        (runnel.arange(4, name="t"), np.arange(4, dtype=np.int32)),
        (runnel.arange(5, -2, -3, "int64", "t"), np.array([5, 2, -1])),
        (runnel.arange(0, 1, 0.25, name="t"), f32([0, 0.25, 0.5, 0.75])),
    ]:
        assert_same(tensor, expected)
        assert (tensor.name, tensor.shape, tensor.dtype) == ("t", expected.shape, expected.dtype)
    for make in (lambda: runnel.ones((2, -1)), lambda: runnel.arange(0, 3, 0), lambda: runnel.arange(300, "uint8")):
        with pytest.raises(InvalidArgumentError):
            make()


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "eq", "ne", "lt", "le", "gt", "ge"]
)
def test_operators_broadcast_as_in_numpy(name, dtype):
    apply = getattr(operator, name)
    a, b = np.array([[-8], [-7], [4], [7]], dtype), np.array([-4, -2, 1, 4], dtype)
    x, y = runnel.constant(a), runnel.constant(b)
    for found in (apply(x, y), apply(x, b), apply(a, y), apply(x, b.tolist())):
        assert_same(found, apply(a, b))
    assert_same(apply(x, 2), apply(a, 2))
    assert_same(apply(8, y), apply(8, b))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "int64", "uint64"])
def test_integers_round_down_eagerly_and_in_a_builder(dtype):
    limits = np.iinfo(dtype)
    values = np.array([n for n in [limits.min, -7, -6, -2, 1, 2, 6, 7, limits.max] if n >= limits.min], dtype)
    a, b = values[:, None], values[values != 0]
    assert_same(runnel.constant(a) // b, a // b)
    builder = runnel.Builder()
    builder.output("y", builder.input("a", dtype, a.shape) // b)
    np.testing.assert_array_equal(builder.build().run(a)["y"], a // b, strict=True)


def test_floor_division_at_its_edges():
    a, b = np.array([1.0, 1.0, -1.0, 0.0, 5.0, -5.0]), np.array([0.1, 0.0, 0.0, 0.0, np.inf, np.inf])
    with np.errstate(all="ignore"):
        assert_same(runnel.constant(a) // b, a // b)
        assert_same(runnel.constant(a) % b, a % b)
    large = np.array([-(2**63), 2**63 - 1])
    assert_same(runnel.constant(large) // 3, large // 3)
    with pytest.raises(InvalidArgumentError, match="zero"):
        runnel.constant(1) // 0


def test_the_other_operators():
    a = np.array([[1, -2], [3, 6]], np.int32)
    x = runnel.constant(a)
    for formula in [
        lambda v: v @ v,
        lambda v: a[0] @ v,
        lambda v: v**2,
        lambda v: v**3,
        lambda v: 2 ** abs(v),
        lambda v: -v,
        lambda v: (v & 3) | (~v ^ 5),
        lambda v: ((v > 0) & (v < 5)) | ~(v != 6),
    ]:
        assert_same(formula(x), formula(a))
    assert operator.eq(x, None) is False


def test_a_plain_number_takes_the_type_of_the_tensor():
    assert_same(runnel.ones((3, 2), "float64") * 0.5, np.full((3, 2), 0.5))
    assert_same(runnel.ones(1, "float64") * 0.1, np.array([0.1]))
    assert_same(runnel.ones(1, "float16") + 1, np.array([2], np.float16))
    assert_same(runnel.ones(1, "uint8") * 2.0, np.array([2], np.uint8))
    for dtype, number in [("int32", 0.5), ("uint8", -1), ("int8", 128), ("float16", 1e6), ("float32", 2**24 + 1)]:
        with pytest.raises(InvalidArgumentError, match=f"{dtype} cannot hold"):
            runnel.ones(2, dtype) * number


@pytest.mark.parametrize("apply", [operator.add, operator.lt, operator.matmul, operator.pow, operator.truediv])
def test_unlike_types_and_shapes_are_refused(apply):
    with pytest.raises(InvalidArgumentError, match="unlike types, float32 and int32"):
        apply(runnel.ones(2), runnel.ones(2, "int32"))
    with pytest.raises(InvalidArgumentError, match=r"float32\[3\]"):
        apply(runnel.ones(2), runnel.ones(3))


KEYS = [
    1,
    -1,
    (2, -4, 0),
    (),
    np.s_[1:],
    np.s_[::-1, 1:-1, ::2],
    np.s_[-9::-1],
    np.s_[5:2, 10**30 :],
    np.s_[..., 1],
    np.s_[None, 0, ..., None, 3:0:-2],
    np.int64(2),
    [2, 0, 0],
    [],
    np.s_[:, [[0, -1], [1, 2]]],
    np.s_[1, [0, 3]],
    np.s_[1, :, [0, 4]],
    np.s_[:, np.array([True, False, True, True])],
    CUBE % 7 == 0,
    np.s_[1:, CUBE[0] > 11],
]


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_indexing(key):
    assert_same(runnel.constant(CUBE)[key], CUBE[key])


@pytest.mark.parametrize("key", [3, -4, (0, 0, 0, 0), (..., ...), [3], 0.5, np.s_[::0], [True], ([0], [1])])
def test_bad_indices(key):
    with pytest.raises(IndexError):
        runnel.constant(CUBE)[key]


def test_rearranging_shares_memory():
    x = runnel.constant(CUBE)
    for rearrange in [
        lambda v: v.reshape(-1, 6),
        lambda v: v.reshape((60,)),
        lambda v: v.T,
        lambda v: v.transpose(1, -1, 0)[::-2, 1],
    ]:
        assert_same(rearrange(x), rearrange(CUBE))
        assert np.shares_memory(rearrange(x).numpy(), CUBE)
    assert_same(x.T.reshape(-1) + 1, CUBE.T.reshape(-1) + 1)
    assert [row.tolist() for row in x] == CUBE.tolist()
    with pytest.raises(InvalidArgumentError):
        x.reshape(7, -1)


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "max", "min", "any", "all"])
@pytest.mark.parametrize("dtype", ["float32", "int64", "bool"])
def test_reductions(name, dtype):
    a = np.array([[[1, 2], [0, -3]], [[4, 1], [2, 1]]]).astype(dtype)
    for options in ({}, {"axis": -1}, {"axis": (0, 2), "keepdims": True}):
        assert_same(getattr(runnel.constant(a), name)(**options), getattr(a, name)(**options))


def test_long_columns():
    a = np.random.default_rng(0).integers(-9, 9, (2, 512, 259)).astype(np.float32)
    assert_same(runnel.constant(a).mean(1), a.mean(1))
    assert_same(runnel.constant(a)[:, 3:].sum(1), a[:, 3:].sum(1))


def test_positions_casts_and_numbers():
    x = runnel.constant([[1.5, 7.0], [-2.5, 0.0]])
    assert (int(x.argmax()), x.argmin(axis=0).tolist()) == (1, [1, 1])
    assert_same(x.astype("int8"), np.array([[1, 7], [-2, 0]], np.int8))
    assert (float(x[0, :1]), int(x[1, 0]), bool(x[1, 1]), f"{x[0, 0]:.2f}") == (1.5, -2, False, "1.50")
    assert "abc"[runnel.constant(1)] == "b"
    assert runnel.constant(2**63 + 1).item() == 2**63 + 1
    for convert in (float, int, bool):
        with pytest.raises(InvalidArgumentError, match="one element"):
            convert(x)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "float32", "float64"])
@pytest.mark.parametrize("length", [64, 255, 256, 257, 1000])
def test_the_first_extreme_of_a_long_row_is_found_wherever_it_lies(dtype, length):
    rows = np.eye(length, dtype=dtype) + np.eye(length, k=61, dtype=dtype)
    assert_same(runnel.constant(rows).argmax(1), np.arange(length))
    assert_same(runnel.constant(1 - rows).argmin(1), np.arange(length))


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "int64"])
def test_large_operands_may_have_any_strides(dtype):
    array = np.random.default_rng(0).integers(0, 50, (70, 3, 130)).astype(dtype)
    for view in (array.T, array[::-1, :, ::2], array[:, 1], np.broadcast_to(array[0, 0], (9, 130))):
        assert_same(runnel.constant(view) + 1, view + 1)


def test_results_that_are_kept_never_share_the_memory_of_later_ones():
    x = runnel.ones((512, 512))
    kept = [(x * number + 1).numpy()[::-1] for number in range(5)]
    assert [(each.min(), each.max()) for each in kept] == [(number, number) for number in range(1, 6)]


def test_printing():
    text = "Tensor([[0, 1],\n        [2, 3]], shape=(2, 2), dtype=int32, name='grid')"
    assert repr(runnel.arange((2, 2), name="grid")) == text
    assert len(str(runnel.ones((1000, 1000)))) < 500


def test_operators_by_name():
    x = runnel.constant([[1.0, -2.0], [3.0, 4.0]])
    a = x.numpy()
    assert_same(ops.Pad(x, [0, 1, 0, 1], mode="edge"), np.pad(a, [(0, 0), (1, 1)], "edge"))
    assert_same(ops.Pad(x, runnel.constant([1, 0, 0, 0]), 9), np.pad(a, [(1, 0), (0, 0)], constant_values=9))
    assert_same(ops.Clip(x, None, 3), a.clip(None, 3))
    assert_same(ops.Clip(x, max=3), a.clip(None, 3))
    assert_same(ops.ReduceSum(x, axes=0, keepdims=False), a.sum(0))
    assert_same(ops.LeakyRelu(x, alpha=2), np.where(a < 0, 2 * a, a))
    assert_same(ops.Cast(x, to=np.int64), a.astype(np.int64))
    assert_same(ops.ConstantOfShape([2], value=[7]), np.array([7, 7], np.int32))
    assert_same(ops.Sqrt([4, 9]), f32([2, 3]))
    assert_same(ops.Range(0, 1, 0.5), f32([0, 0.5]))
    assert_same(ops.Scaler(x, offset=1, scale=[2]), (a - 1) * 2)
    assert_same(ops.apply("com.microsoft.FusedMatMul", x, x, transA=1), a.T @ a)
    assert_same(ops.StringConcat(["a", "b"], "é"), np.array(["aé", "bé"], object))
    assert_same(ops.NonZero(x > 2), np.array([[1, 1], [0, 1]]))
    assert_same(ops.SequenceAt(ops.SplitToSequence(x), -1), a[1:])


def test_several_outputs():
    x = runnel.constant([3, 1, 4, 1])
    assert [part.tolist() for part in ops.TopK(x, 2)] == [[4, 3], [2, 0]]
    assert [part.tolist() for part in ops.Split(x, [1, 3])] == [[3], [1, 4, 1]]
    assert [part.tolist() for part in ops.Split(x, outputs=2)] == [[3, 1], [4, 1]]
    assert ops.Unique(x).tolist() == [1, 3, 4]
    assert ops.Unique(x, outputs=4)[3].tolist() == [2, 1, 1]


def test_a_plan_is_reused_only_for_the_same_call():
    x = runnel.constant(CUBE)
    for _ in range(2):
        for axis in range(3):
            assert_same(ops.ReduceMax(x, [axis], keepdims=0), CUBE.max(axis))
            assert_same(ops.Concat(x, x, axis=axis), np.concatenate([CUBE, CUBE], axis))
            assert_same(x * axis, CUBE * axis)
    draws = [ops.RandomUniform(shape=[4], **options).tolist() for options in ({"seed": 1}, {"seed": 1}, {}, {})]
    assert draws[0] == draws[1]
    assert draws[2] != draws[3]
    assert_same(ops.Dropout(x, 0.5, True, seed=1), ops.Dropout(x, 0.5, True, seed=1).numpy())


def test_a_custom_operator_may_compute_eagerly_and_be_replaced():
    for factor in (2, 3):
        runnel.register_op("eager", "Times", lambda x, factor=factor: (runnel.constant(x) * factor).numpy())
        assert ops.apply("eager.Times", [1, 2]).tolist() == [factor, 2 * factor]


def test_threads_compute_at_once():
    def total(value):
        return [float((runnel.full(10_000, value, "float32") + step).sum()) for step in range(20)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(4))) == [[1e4 * (value + step) for step in range(20)] for value in range(4)]


def test_exchange_needs_no_copy():
    a = np.arange(12.0).reshape(3, 4)[:, ::-2]
    x = runnel.constant(a)
    for shared in (x.numpy(), np.asarray(x), np.from_dlpack(x), runnel.from_dlpack(x).numpy()):
        assert np.shares_memory(shared, a)
        np.testing.assert_array_equal(shared, a, strict=True)
    assert not np.shares_memory(np.array(x), a)
    assert_same(pickle.loads(pickle.dumps(x)), a)
    assert load(DOUBLE).run(runnel.ones(2))["y"].tolist() == [2, 2]


class Exporter:
    """Another library's tensor."""

    def __init__(self, source):
        self.source = source

    def __dlpack__(self, **options):
        return self.source.__dlpack__(**options)


def test_dlpack_both_ways():
    x = runnel.ones((2, 3), "bfloat16").T
    assert np.shares_memory(runnel.from_dlpack(Exporter(x)).numpy(), x.numpy())
    a = np.arange(3)
    runnel.from_dlpack(Exporter(a)).numpy()[0] = 7
    assert a[0] == 7


def test_lent_memory_stays_alive_and_read_only():
    a = np.arange(4.0)
    a.flags.writeable = False
    alive = weakref.ref(a)
    view = runnel.constant(a)[1:].numpy()
    del a
    gc.collect()
    assert (view.tolist(), view.flags.writeable) == ([1, 2, 3], False)
    del view
    assert alive() is None


@pytest.mark.parametrize(("size", "prefix"), [(0, b"\0"), (22, b"\x16"), (127, b"\x7f"), (128, b"\x80\x01")])
def test_string_coding(size, prefix):
    text = "x" * size
    encoded = runnel.encode_string(text)
    assert encoded == prefix + text.encode()
    assert runnel.encoded_string_size(size) == runnel.encoded_string_size(text) == len(encoded)
    assert runnel.decode_string(encoded + b"next") == (text, len(encoded))


@pytest.mark.parametrize("encoded", [b"", b"\x80", b"\x03ab", b"\xff" * 11, b"\x80" * 9 + b"\x02", b"\xff" * 9 + b"\1"])
def test_decoding_checks_its_bounds(encoded):
    with pytest.raises(InvalidArgumentError):
        runnel.decode_string(encoded)
