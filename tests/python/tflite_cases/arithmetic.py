"""Elementwise operators, signals and reductions."""

import itertools

import numpy as np

from tflite_cases.making import (
    F32,
    I8,
    I16,
    I32,
    I64,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    U8,
    add,
    between,
    flags,
    floats,
    int8_weights,
    like,
    normal,
    numbers,
    result,
    weights,
    whole,
)
from tflite_models import (
    OPTIMIZED,
    Tensor,
    fed,
    ints,
    options,
    scalar,
    stored,
)


def add_elementwise():
    activations = ["ELU", "HARD_SWISH", "LOGISTIC", "RELU", "RELU6", "RELU_N1_TO_1", "TANH"]
    for name in ["ABS", "CEIL", "COS", "EXP", "FLOOR", "NEG", "SIN", "SQUARE", *activations]:
        add(name, [floats(3, 17)])
    for name in ["RELU_0_TO_1", "SIGN", "ROUND", "ZEROS_LIKE"]:
        add(name, [fed(F32([-2.5, -0.5, 0, 0.3, 0.5, 1.5, 7]))], resolver=OPTIMIZED)
    for name in ["LOG", "SQRT", "RSQRT"]:
        add(name, [fed(between(0.1, 9, 20))])
    add("RSQRT", [fed(between(-120, 127, 50, dtype=I8), 0.02, -128)], Tensor(I8, 0.01, -128))
    for dtype in [U8, I8]:
        for name in ["HARD_SWISH", "RELU", "RELU6", "RELU_N1_TO_1"]:
            add(name, [numbers(dtype, 200, reach=8)], result(dtype, 7, -20))
        add("PRELU", [numbers(dtype, 1, 4, 4, 3), numbers(dtype, 1, 1, 3, reach=1)], result(dtype))
    for dtype in [U8, I8, I16]:
        unit = Tensor(dtype, 2.0**-15) if dtype is I16 else Tensor(dtype, 1 / 256, np.iinfo(dtype).min)
        signed_unit = unit if dtype is I16 else Tensor(dtype, 1 / 128, 128 * (dtype is U8))
        add("LOGISTIC", [numbers(dtype, 200)], like(unit), resolver=OPTIMIZED)
        add("TANH", [numbers(dtype, 200)], like(signed_unit), resolver=OPTIMIZED)
        add("SOFTMAX", [numbers(dtype, 5, 9)], like(unit), options("Softmax", beta=0.7))
        add("QUANTIZE", [floats(100)], result(dtype))
        add("QUANTIZE", [numbers(dtype, 100)], result(I8, 3, 5))
        add("DEQUANTIZE", [numbers(dtype, 100)])
    every_code = np.arange(-32768, 32768).astype(I16)
    for name, scale in itertools.product(["LOGISTIC", "TANH"], [2.0**-12, 1.7e-4, 5e-4]):
        add(name, [fed(every_code, scale)], Tensor(I16, 2.0**-15), tag="every_code")
    add("SOFTMAX", [numbers(I16, 9, 300, reach=15)], Tensor(I16, 2.0**-15), options("Softmax", beta=1.0))
    add("EXP", [numbers(I16, 999)], result(I16, 60))
    for name in ["LOG", "RSQRT"]:
        add(name, [fed(every_code[33000::50], 1e-3)], result(I16))
    add("QUANTIZE", [numbers(I16, 20)], Tensor(I32, 1e-5))
    add("DEQUANTIZE", [stored(normal(9).astype(np.float16))])
    add("DEQUANTIZE", [int8_weights(3, 4, 5, axis=1)])
    add("ABS", [numbers(I8, 50)], result(I8))
    add("ELU", [numbers(I8, 50)], result(I8))
    for dtype in [F32, U8, I8, I16]:
        add("LEAKY_RELU", [numbers(dtype, 100)], result(dtype), options("LeakyRelu", alpha=0.3))
        for name, activation in itertools.product(["Add", "Sub", "Mul"], [0, RELU6]):
            operands = [numbers(dtype, 2, 5, 8), numbers(dtype, 8, reach=3, shift=-9)]
            add(name.upper(), operands, result(dtype, 8, 3), options(name, fused_activation_function=activation))
        for name in ["MAXIMUM", "MINIMUM"]:
            add(name, [numbers(dtype, 4, 5), numbers(dtype, 5)], result(dtype, 4, 7))
    for dtype, approximate in itertools.product([F32, I8, I16], [False, True]):
        add("GELU", [numbers(dtype, 99)], result(dtype), options("Gelu", approximate=approximate), resolver=OPTIMIZED)
    for dtype in [F32, I8]:
        add("SQUARED_DIFFERENCE", [numbers(dtype, 4, 5), numbers(dtype, 5)], result(dtype, 60))
    for name in ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]:
        add(name, [whole(6, 5, low=-2, high=2), whole(5, low=-2, high=2)], bool)
        add(name, [numbers(I8, 6, 5), numbers(I8, 5, reach=3)], bool)
    divisors = fed(I32([3, -4, 5, -1, 2]))
    for name in ["ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD"]:
        add(name, [whole(6, 5), divisors], I32)
        add(name, [floats(6, 1), floats(5)])
    add("FLOOR_DIV", [fed(I32([-(2**31), 2**31 - 1])), fed(I32([3, -3]))], I32)
    add("ADD", [whole(6, 5), divisors], I32, options("Add", fused_activation_function=RELU_N1_TO_1))
    add("DIV", [floats(6, 5), floats(5)], F32, options("Div", fused_activation_function=RELU))
    add("POW", [fed(between(0.1, 3, 4, 5)), floats(5)])
    add("PRELU", [floats(1, 4, 4, 3), weights(1, 1, 3)])
    add("ADD_N", [floats(2, 3) for _ in range(3)])
    add(
        "ATAN2",
        [fed(F32(a)) for a in zip(*itertools.product([-2, -0.0, 0, 3], repeat=2), strict=True)],
        resolver=OPTIMIZED,
    )
    add("LOGICAL_AND", [flags(4, 5), flags(5)], bool)
    add("LOGICAL_OR", [flags(4, 5), flags(5)], bool)
    add("LOGICAL_NOT", [flags(9)], bool)
    add("BITWISE_XOR", [whole(9), whole(9)], I32, resolver=OPTIMIZED)
    add("RIGHT_SHIFT", [whole(9, low=-99, high=99), whole(9, low=0, high=5)], I32, resolver=OPTIMIZED)
    add("SELECT", [flags(3, 4), floats(3, 4), floats(3, 4)])
    add("SELECT", [flags(3), floats(3, 3, 2), floats(3, 3, 2)], tag="rows")
    add("SELECT_V2", [flags(3), floats(2, 3), floats(2, 1)])
    add("FAKE_QUANT", [floats(99)], F32, options("FakeQuant", min=-1.3, max=2.1, num_bits=5))
    add(
        "BUCKETIZE", [fed(F32([-9, 0, 0.5, 1, 7]))], I32, options("Bucketize", boundaries=[0, 1, 3]), resolver=OPTIMIZED
    )
    for source, target in [(floats(9), I32), (whole(9), F32), (whole(9), bool), (flags(9), F32), (whole(9), I64)]:
        add("CAST", [source], target)
    for source, target in [(floats(3), I32), (floats(3), U8), (whole(3, 4, dtype=I8), I32)]:
        add("BITCAST", [source], target, resolver=OPTIMIZED)


def add_signals():
    spectrum = fed(normal(3, 4) + 1j * normal(3, 4))
    for name in ["REAL", "IMAG", "COMPLEX_ABS", "CAST"]:
        add(name, [spectrum], resolver=OPTIMIZED)
    add("CAST", [floats(5)], np.complex64)
    add("RFFT2D", [floats(2, 5, 6), ints(4, 8)], np.complex64, resolver=OPTIMIZED)


def add_reductions():
    for keep_dims, axes in [(True, [1, 2]), (False, [-1, 0, 3]), (False, [])]:
        table = options("Reducer", keep_dims=keep_dims)
        for name, dtype in itertools.product(
            ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"], [F32, U8, I8] if axes else [F32]
        ):
            x = numbers(dtype, 2, 3, 4, 5)
            add(
                name,
                [x, ints(*axes)],
                result(dtype, {"MEAN": 2, "SUM": 20}[name]) if "_" not in name else like(x),
                table,
            )
        add("REDUCE_PROD", [floats(2, 3, 2, 2), ints(*axes)], F32, table)
        for name in ["REDUCE_ANY", "REDUCE_ALL"]:
            add(name, [flags(2, 1, 2, 2), ints(*axes)], bool, table, resolver=OPTIMIZED)
    add("MEAN", [whole(4, 5), scalar(1)], I32, options("Reducer"))
    add("SUM", [floats(4, 5), fed(I32([1]))], F32, options("Reducer"), tag="computed")
    for exclusive, reverse in itertools.product([False, True], repeat=2):
        add(
            "CUMSUM",
            [floats(3, 5), scalar(-1)],
            F32,
            options("Cumsum", exclusive=exclusive, reverse=reverse),
            resolver=OPTIMIZED,
        )
    add("SOFTMAX", [floats(2, 3, 9)], F32, options("Softmax", beta=2.0))
    add("LOG_SOFTMAX", [floats(3, 9)])
    add("LOG_SOFTMAX", [numbers(I8, 3, 9)], Tensor(I8, 16 / 256, 127))
    add("L2_NORMALIZATION", [fed(normal(3, 9) * F32([[1], [0], [1e-8]]))], F32, options("L2Norm"))
    add("L2_NORMALIZATION", [numbers(I8, 3, 9)], Tensor(I8, 1 / 128), options("L2Norm"))
    add(
        "LOCAL_RESPONSE_NORMALIZATION",
        [floats(1, 2, 3, 9)],
        F32,
        options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.3, beta=0.6),
        resolver=OPTIMIZED,  # The reference kernel leaves the last channel out of each window.
    )


FAMILIES = [add_elementwise, add_signals, add_reductions]
