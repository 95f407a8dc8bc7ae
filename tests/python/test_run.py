"""What `run` takes and gives."""

import gc
import sys
from collections import UserDict

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import runnel
from support import DOUBLE, SUM_AND_DIFFERENCE, f32, identity, load

A, B = f32([5, 7]), f32([1, 2])


class DLPackOnly:
    """Stands for a tensor of another library."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize("inputs", [{"b": B, "a": A}, [A, B], (A, B), UserDict(a=A, b=B)])
def test_inputs_by_name_or_in_order(device, inputs):
    outputs = load(SUM_AND_DIFFERENCE, device=device).run(inputs)
    assert list(outputs) == ["sum", "difference"]
    assert_array_equal(list(outputs.values()), [[6, 9], [4, 5]])


def test_chooses_outputs():
    model = load(SUM_AND_DIFFERENCE)
    assert list(model.run([A, B], ["difference", "sum"])) == ["difference", "sum"]
    assert_array_equal(model.run([A, B], outputs=["difference"])["difference"], [4, 5])
    with pytest.raises(runnel.InvalidArgumentError, match=r'(?s)no output named "product".*"sum"'):
        model.run([A, B], ["product"])


def test_the_caller_owns_the_outputs(device):
    model = load(
        "(float[2] x) => (float[2] y, float[2] z) <float[2] w = {8, 9}> { y = Identity(x)\n z = Identity(w) }",
        device=device,
    )
    x = f32([1, 2])
    first = model.run(x)
    for output in first.values():
        output += 100
    second = model.run(x)
    del model
    gc.collect()
    assert_array_equal([x, *first.values(), *second.values()], [[1, 2], [101, 102], [108, 109], [1, 2], [8, 9]])


def test_a_run_keeps_no_reference_to_its_inputs():
    model, x = load(DOUBLE), f32([1])
    before = sys.getrefcount(x)
    model.run({"x": x})
    assert sys.getrefcount(x) == before


def misaligned(x):
    copy = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    copy[...] = x
    return copy


def field_of_records(x):
    records = np.zeros(x.shape, [("flag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1],
    "stepped": lambda x: x[::2, 1::2],
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "empty": lambda x: x[:0],
    "big-endian": lambda x: x.astype(">f4"),
    "big-endian transposed": lambda x: x.astype(">f4").T,
    "misaligned": misaligned,
    "field of records": field_of_records,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_strides_alignment_and_byte_order(device, layout):
    x = LAYOUTS[layout](np.arange(12, dtype=np.float32).reshape(3, 4))
    y = load("(float[H, W] x) => (float[H, W] y) { y = Neg(x) }", device=device).run(x)["y"]
    assert_array_equal(y, -f32(x), strict=True)


@pytest.mark.parametrize("wrap", [DLPackOnly, memoryview])
def test_other_tensors_than_numpys(wrap):
    assert_array_equal(load(DOUBLE).run(wrap(f32([1, 2, 3, 4])[::2]))["y"], [2, 6])


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *((name, name) for name in ["bool", "int8", "uint16", "int32", "uint64", "float16", "complex64"]),
        ("int64", np.longlong),
        ("double", np.float64),
        ("bfloat16", ml_dtypes.bfloat16),
        ("float8e4m3fn", ml_dtypes.float8_e4m3fn),
        ("int4", ml_dtypes.int4),
    ],
)
def test_element_types(device, name, dtype):
    model = load(identity(f"{name}[3]"), device=device)
    x = np.array([0, 1, 5]).astype(dtype)
    assert model.inputs[0].dtype == x.dtype
    assert_array_equal(model.run(x)["y"], x, strict=True)


@pytest.mark.parametrize(("name", "dtype"), [("int4", ml_dtypes.int4), ("bfloat16", ml_dtypes.bfloat16)])
def test_narrow_types_mean_the_same_on_both_sides(name, dtype):
    model = load(
        f"({name}[2] x) => (float[2] y, {name}[2] z) {{ y = Cast<to = 1>(x)\n n = Neg(y)\n z = CastLike(n, x) }}"
    )
    y, z = model.run(np.array([-3, 5]).astype(dtype)).values()
    assert_array_equal([y, z.astype(np.float32)], [[-3, 5], [3, -5]])


@pytest.mark.parametrize("form", [list, np.array, lambda x: np.array(x, object), lambda x: np.char.encode(x, "utf-8")])
def test_strings(device, form):
    texts = ["", "naïve", "模型 🙂"]
    y = load(identity("string[N]"), device=device).run({"x": form(texts)})["y"]
    assert (y.dtype, y.tolist()) == (object, texts)


def test_strings_that_are_not_utf8_survive():
    model = load(identity("string[1]"))
    once = model.run({"x": [b"\xff\x00"]})["y"]
    assert model.run(once)["y"][0].encode("utf-8", "surrogateescape") == b"\xff\x00"


@pytest.mark.parametrize(
    ("declared", "given", "expected"),
    [
        ("int64", 16000, np.array(16000)),
        ("int32[1]", 7, np.array([7], np.int32)),
        ("uint64", 2**64 - 1, np.array(2**64 - 1, np.uint64)),
        ("float", 0.5, f32(0.5)),
        ("float16", 3, np.array(3, np.float16)),
        ("bool", True, np.array(True)),
        ("string", "hi", np.array("hi", object)),
        ("float", np.float32(2), f32(2)),
        ("float", f32([2]), f32(2)),
        ("float[1]", f32(2), f32([2])),
        ("float[1, 2]", [[1, 2.5]], f32([[1, 2.5]])),
    ],
)
def test_numbers_take_the_inputs_type(declared, given, expected):
    assert_array_equal(load(identity(declared)).run({"x": given})["y"], expected, strict=True)


@pytest.mark.parametrize(
    ("declared", "given"),
    [
        ("int64", 0.5),
        ("int64", 2**70),
        ("uint8", 256),
        ("uint64", -1),
        ("bool", 1),
        ("float", "1"),
        ("float", np.float64(1)),
        ("float", None),
        ("float", object()),
        ("float[N]", np.zeros(1, "datetime64[s]")),
        ("float[N, M]", [[1], [1, 2]]),
        ("float[N, M]", [np.zeros(2)]),
        ("string[N]", [1]),
    ],
)
def test_nothing_is_cast_silently(declared, given):
    with pytest.raises(runnel.InvalidArgumentError, match='input "x"'):
        load(identity(declared)).run({"x": given})


def test_a_list_that_holds_itself():
    endless = []
    endless.append(endless)
    with pytest.raises(runnel.InvalidArgumentError, match="nested"):
        load(DOUBLE).run({"x": endless})


def test_arguments_in_onnxruntimes_order_are_explained():
    with pytest.raises(runnel.InvalidArgumentError, match="inputs first"):
        load(DOUBLE).run(None, {"x": A})


def test_sequences(device):
    model = load(identity("seq(float[N])"), device=device)
    assert [item.tolist() for item in model.run({"x": [A, f32([3])]})["y"]] == [[5, 7], [3]]
    assert model.run([[]]) == {"y": []}


@pytest.mark.parametrize(
    ("declared", "entries"),
    [("map(string, float)", {"a": 0.5, "é": 2}), ("map(int64, string)", {3: "c"}), ("map(int64, float)", {})],
)
def test_maps(device, declared, entries):
    assert load(identity(declared), device=device).run({"x": entries}) == {"y": entries}


def test_optionals(device):
    model = load(identity("optional(float[2])"), device=device)
    assert_array_equal(model.run({"x": A})["y"], A)
    assert model.run({"x": None}) == model.run({}) == {"y": None}


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"a": A, "c": B}, 'no input named "c"'),
        ({"a": A}, '"b" is missing'),
        ([A, B, B], "3 inputs were given"),
        ({"a": A, "b": B.astype(np.float64)}, r'"b" has the wrong type: expected float32\[N\], got float64\[2\]'),
        ({"a": A, "b": B[None]}, r'"b" has the wrong shape: expected float32\[N\], got float32\[1, 2\]'),
    ],
)
def test_a_wrong_input_lists_the_right_ones_and_the_model_stays_usable(device, inputs, message):
    model = load(SUM_AND_DIFFERENCE, device=device)
    with pytest.raises(runnel.InvalidArgumentError, match=message) as caught:
        model.run(inputs)
    assert '"a": float32[N]\n  "b": float32[N]' in str(caught.value)
    assert_array_equal(model.run([A, B])["sum"], [6, 9])


def test_sizes_that_do_not_fit_each_other_name_the_node(device):
    model = load(SUM_AND_DIFFERENCE, device=device)
    with pytest.raises(runnel.InvalidArgumentError, match=r"Add|Sub"):
        model.run([A, f32([1, 2, 3])])
    assert_array_equal(model.run([A, f32([1])])["sum"], [6, 8])


def test_an_initializer_listed_as_an_input_is_never_ignored():
    model = load("(float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 1}> { y = Add(x, w) }")
    assert [info.name for info in model.inputs] == ["x"]
    with pytest.raises(runnel.InvalidArgumentError, match='"w" is a weight'):
        model.run({"x": A, "w": B})


def test_a_python_number_that_a_float_type_cannot_hold_is_refused():
    model = load(identity("float16[2]"))
    assert model.run([[65504, -np.inf]])["y"].tolist() == [65504, -np.inf]
    with pytest.raises(runnel.InvalidArgumentError, match="outside the range of float16"):
        model.run([[1, 70000]])
