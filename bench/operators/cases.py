"""The operators, shapes and element types of the sweep."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import helper

from bench.inputs import Array

IMAGE = (1, 64, 56, 56)
TOKENS = (128, 768)
RANDOM = np.random.default_rng(0)


@dataclass
class Constant:
    """An input that is stored in the model."""

    array: Array


class Case:
    def __init__(self, operator: str, *inputs: Array | Constant | None, outputs: int = 1, **attributes: Any) -> None:
        self.operator = operator
        self.inputs = inputs
        self.outputs = outputs
        self.attributes = attributes

    def describe(self) -> str:
        operands = [_describe(value) for value in self.inputs if value is not None]
        return ", ".join(operands + [f"{name}={value}" for name, value in self.attributes.items()])


def _describe(value: Array | Constant) -> str:
    array = value.array if isinstance(value, Constant) else value
    return str(array.tolist()) if array.size <= 8 and array is not value else f"{array.dtype}{list(array.shape)}"


def normal(*shape: int) -> Array:
    return RANDOM.standard_normal(shape, np.float32)


def positive(*shape: int, dtype: str = "float32") -> Array:
    """From 1 to 9, which every type holds and every operator takes."""
    return RANDOM.uniform(1, 9, shape).astype(dtype)


def below(limit: int, *shape: int, dtype: str = "int64") -> Array:
    return RANDOM.integers(0, limit, shape).astype(dtype)


def flags(*shape: int) -> Array:
    return below(2, *shape, dtype="bool")


def weights(*shape: int) -> Constant:
    return Constant(normal(*shape) / 10)


def given(values: object, dtype: str = "int64") -> Constant:
    return Constant(np.array(values, dtype))


def elementwise() -> Iterator[Case]:
    functions = "Abs Atan Cos Elu Erf Exp Floor Gelu HardSwish Log Mish Relu Round Selu Sigmoid Sign Sin Softplus"
    for operator in [*functions.split(), "Softsign", "Sqrt", "Tanh"]:
        yield Case(operator, positive(*IMAGE))
    for operator in ["Exp", "Log", "Sqrt", "Tanh", "Sigmoid"]:
        yield Case(operator, positive(*TOKENS, dtype="float64"))
    for exponent in [2, 1.5]:
        yield Case("Pow", positive(*IMAGE), given(exponent, "float32"))
    for dtype in ["float32", "float64", "int32", "int64"]:
        x, y = positive(*TOKENS, dtype=dtype), positive(*TOKENS, dtype=dtype)
        for operator in ["Add", "Mul", "Div", "Max", "Less", "Equal"]:
            yield Case(operator, x, y)
        yield Case("Neg", x)
        yield Case("Clip", x, given(2, dtype), given(6, dtype))
        yield Case("Where", flags(*TOKENS), x, y)
    for operator in ["Div", "Mod"]:
        yield Case(operator, below(8400, *TOKENS), given(80))
    yield Case("BitwiseAnd", below(255, *IMAGE, dtype="uint8"), below(255, *IMAGE, dtype="uint8"))
    for operator in ["And", "Or", "Xor"]:
        yield Case(operator, flags(*IMAGE), flags(*IMAGE))
    yield Case("Not", flags(*IMAGE))


def broadcasts() -> Iterator[Case]:
    for first, second in [(IMAGE, (64, 1, 1)), (TOKENS, (768,)), ((5000, 3), (3,)), ((5000, 4), (5000, 1))]:
        yield Case("Mul", normal(*first), normal(*second))
        yield Case("Add", below(9, *first), below(9, *second))
    yield Case("LessOrEqual", below(512, 1, 512), below(512, 512, 1))
    yield Case("And", flags(8, 1, 1, 128), flags(1, 1, 128, 128))
    yield Case("Where", flags(1, 1, 56, 56), normal(*IMAGE), given(0, "float32"))
    yield Case("PRelu", normal(*IMAGE), weights(64, 1, 1))


def conversions() -> Iterator[Case]:
    def cast(source: str, target: str) -> Case:
        return Case("Cast", positive(*IMAGE, dtype=source), to=helper.np_dtype_to_tensor_dtype(np.dtype(target)))

    for dtype in ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float64"]:
        yield from [cast("float32", dtype), cast(dtype, "float32")]
    yield from [cast("int64", "int32"), cast("int64", "bool"), cast("bool", "int64"), cast("int64", "float64")]
    yield Case("QuantizeLinear", normal(*IMAGE), given(0.125, "float32"), given(3, "uint8"))
    yield Case("DequantizeLinear", below(255, *IMAGE, dtype="uint8"), given(0.1, "float32"), given(3, "uint8"))
    yield Case("DynamicQuantizeLinear", normal(*TOKENS), outputs=3)


def reductions() -> Iterator[Case]:
    for dtype in ["float32", "float64", "int32", "int64"]:
        for operator in ["ReduceSum", "ReduceMax"]:
            for axis in [0, 1]:
                yield Case(operator, positive(*TOKENS, dtype=dtype), given([axis]))
        yield Case("CumSum", positive(64, 3000, dtype=dtype), given(1))
    yield Case("CumSum", positive(*TOKENS), given(0))
    yield Case("ReduceL2", normal(*TOKENS), given([1]))
    yield Case("ReduceMax", normal(*IMAGE), given([1]))
    yield Case("ReduceMean", normal(*IMAGE), given([2, 3]))
    yield Case("ReduceSum", positive(20000, 3), given([1]))
    yield Case("ReduceSum", positive(20000, 3), given([0]))
    for dtype in ["float32", "uint8", "int32"]:
        for shape, axis in [((257, 257, 21), 2), ((256, 256, 2), 2), (IMAGE, 1), ((16, 30000), 1)]:
            yield Case("ArgMax", below(255, *shape, dtype=dtype), axis=axis)
    yield Case("TopK", normal(8, 20000), given([100]), outputs=2)
    yield Case("TopK", normal(1000, 64), given([4]), outputs=2)
    yield Case("Softmax", normal(*IMAGE), axis=1)
    for rows in [(20000, 2), (8400, 4, 16), (12, 128, 128)]:
        yield Case("Softmax", normal(*rows))
    yield Case("LogSoftmax", normal(16, 30000))
    yield Case("LayerNormalization", normal(3136, 96), weights(96), weights(96))
    yield Case("InstanceNormalization", normal(*IMAGE), weights(64), weights(64))


def movement() -> Iterator[Case]:
    for dtype in ["uint8", "float16", "float32", "int64"]:
        yield Case("Transpose", positive(512, 512, dtype=dtype))
        yield Case("Transpose", positive(1, 224, 224, 3, dtype=dtype), perm=[0, 3, 1, 2])
        yield Case("Transpose", positive(1, 3, 224, 224, dtype=dtype), perm=[0, 2, 3, 1])
        yield Case("Transpose", positive(128, 12, 64, dtype=dtype), perm=[1, 0, 2])
        yield Case("Expand", positive(64, 1, dtype=dtype), given([64, 3000]))
        yield Case("Concat", positive(20000, 2, dtype=dtype), positive(20000, 2, dtype=dtype), axis=1)
    for dtype in ["uint8", "float32"]:
        image = positive(*IMAGE, dtype=dtype)
        for mode in ["constant", "reflect"]:
            yield Case("Pad", image, given([0, 0, 1, 1, 0, 0, 1, 1]), mode=mode)
        yield Case("Tile", positive(64, 256, dtype=dtype), given([4, 4]))
        yield Case("Slice", image, given([0, 0]), given([56, 56]), given([2, 3]), given([2, 2]))
        yield Case("Slice", positive(224, 224, 3, dtype=dtype), given([-1]), given([-4]), given([2]), given([-1]))
    yield Case("Expand", flags(1, 1, 1, 512), given([1, 1, 512, 512]))
    yield Case("Split", normal(128, 2304), outputs=3, axis=1, num_outputs=3)
    yield Case("DepthToSpace", normal(*IMAGE), blocksize=2, mode="CRD")
    yield Case("SpaceToDepth", normal(*IMAGE), blocksize=2)
    yield Case("Trilu", normal(512, 512))


def indexing() -> Iterator[Case]:
    yield Case("Gather", normal(5000, 256), below(5000, 2000))
    yield Case("Gather", normal(200, 5000), below(5000, 1000), axis=1)
    yield Case("GatherElements", normal(200, 1000), below(1000, 200, 500), axis=1)
    yield Case("GatherND", normal(100, 100, 16), below(100, 5000, 2))
    yield Case("ScatterND", normal(5000, 64), np.arange(1000)[:, None], normal(1000, 64))
    yield Case("ScatterElements", normal(200, 1000), np.tile(np.arange(500), (200, 1)), normal(200, 500), axis=1)
    yield Case("NonZero", flags(300, 300))
    yield Case("OneHot", below(100, 2000), given(100), given([0, 1], "float32"))
    boxes = np.sort(positive(1, 3000, 2, 2), 2).reshape(1, 3000, 4)
    yield Case("NonMaxSuppression", boxes, positive(1, 5, 3000), given([100]), given([0.5], "float32"))


def images() -> Iterator[Case]:
    yield Case("Resize", normal(1, 3, 480, 640), None, None, given([1, 3, 224, 224]), mode="linear")
    yield Case("Resize", normal(*IMAGE), None, given([1, 1, 2, 2], "float32"))
    yield Case("GridSample", normal(1, 32, 56, 56), positive(1, 56, 56, 2) / 5 - 1)
    regions = np.sort(positive(20, 2, 2) * 5, 1).reshape(20, 4)
    yield Case("RoiAlign", normal(1, 256, 50, 50), regions, below(1, 20), output_height=7, output_width=7)
    yield Case("LRN", normal(*IMAGE), size=5)
    yield Case("MaxPool", normal(*IMAGE), kernel_shape=[3, 3], strides=[2, 2])
    yield Case("MaxPool", normal(1, 256, 20, 20), kernel_shape=[13, 13], pads=[6] * 4)
    yield Case("AveragePool", normal(*IMAGE), kernel_shape=[3, 3], pads=[1] * 4)
    yield Case("GlobalAveragePool", normal(*IMAGE))


def products() -> Iterator[Case]:
    for dtype in ["float32", "float64"]:
        for rows, depth, columns in [(384, 384, 384), (1, 1024, 1024), (1024, 1024, 1)]:
            yield Case("MatMul", positive(rows, depth, dtype=dtype), positive(depth, columns, dtype=dtype))
    yield Case("Einsum", normal(8, 128, 64), normal(8, 128, 64), equation="bik,bjk->bij")
    yield Case("MatMulInteger", below(255, 128, 384, dtype="uint8"), Constant(below(60, 384, 1536, dtype="int8")))
    yield Case("Conv", normal(1, 16, 16, 32, 32), weights(32, 16, 3, 3, 3), pads=[1] * 6)
    yield Case("Conv", normal(1, 64, 4000), weights(64, 1, 31), group=64)
    yield Case("Conv", normal(1, 32, 8000), weights(1, 32, 7))
    yield Case("Conv", normal(1, 32, 28, 28), normal(32, 32, 3, 3))
    yield Case("ConvTranspose", normal(1, 64, 28, 28), weights(64, 32, 4, 4), strides=[2, 2], pads=[1] * 4)
    yield Case("LSTM", normal(100, 1, 128), weights(1, 1024, 128), weights(1, 1024, 256), hidden_size=256)
    yield Case("GRU", normal(100, 8, 128), weights(1, 768, 128), weights(1, 768, 256), hidden_size=256)
    yield Case("STFT", normal(1, 16000, 1), given(160), weights(512))


def all_cases() -> list[Case]:
    families = [elementwise, broadcasts, conversions, reductions, movement, indexing, images, products]
    return [case for family in families for case in family()]
