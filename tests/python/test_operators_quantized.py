"""Quantized operators: the standard's, and those that ONNX Runtime's quantizer writes.

Weights have seven bits, because ONNX Runtime's own sums saturate on CPUs without VNNI.
"""

from itertools import product

import numpy as np

from operator_cases import Data, by_onnx_evaluator, case, checking, i32, i64
from support import f32

data = Data()
normal, codes = data.normal, data.codes

# ONNX Runtime folds scales together or uses fixed-point tables in these, which moves a near tie by one code.
ONE_CODE = 1


def microsoft(name, *inputs, **options):
    return case(f"com.microsoft.{name}", *inputs, **options)


def weights(*shape):
    return data.integers(-64, 64, *shape, dtype=np.int8)


def parameters(dtype, scale=0.05):
    return f32(scale), dtype(120 if dtype == np.uint8 else -3)


def quantized(dtype, *shape, scale=0.05):
    return codes(dtype, *shape), *parameters(dtype, scale)


def standard():
    for dtype in [np.uint8, np.int8]:
        yield case("QuantizeLinear", f32([0.5, 1.5, 2.5, -0.5, 1e9, -1e9]), f32(1), dtype(1))
        scales, zero_points = data.uniform(0.01, 0.1, 3, 3), codes(dtype, 3, 3)
        yield case("QuantizeLinear", normal(3, 10), scales, zero_points, axis=1, block_size=4)
        yield case("DequantizeLinear", codes(dtype, 3, 10), scales, zero_points, axis=1, block_size=4)
        filters = weights(6, 2, 3, 3), data.uniform(0.001, 0.01, 6), np.zeros(6, np.int8)
        yield case(
            "QLinearConv",
            *quantized(dtype, 2, 4, 6, 5),
            *filters,
            *parameters(dtype),
            data.integers(-999, 999, 6, dtype=np.int32),
            group=2,
            pads=[1, 1, 1, 1],
            strides=[2, 1],
        )
        columns = weights(8, 5), data.uniform(0.001, 0.01, 5), np.zeros(5, np.int8)
        yield case("QLinearMatMul", *quantized(dtype, 2, 3, 8), *columns, *parameters(dtype))
    yield case("MatMulInteger", codes(np.uint8, 3, 8), weights(8, 5), np.uint8(7), weights(5))
    yield case(
        "ConvInteger",
        codes(np.uint8, 1, 2, 5, 5),
        codes(np.uint8, 3, 2, 3, 3),
        np.uint8(9),
        np.uint8(130),
        pads=[1] * 4,
    )
    for x in [normal(4, 9), abs(normal(5)), f32([0, 0])]:
        yield case("DynamicQuantizeLinear", x, outputs=3)
    yield case(
        "Pack",
        data.integers(0, 5, 3, 11, dtype=np.uint8),
        at=29,
        radix=5,
        group_size=9,
        axis=1,
        output_type=12,
        expect=by_onnx_evaluator,
    )


def on_reals():
    for dtype in [np.uint8, np.int8]:
        x, other, result = quantized(dtype, 2, 3, 6, 4), quantized(dtype, 4, scale=0.02), parameters(dtype, 0.07)
        near = {"atol": ONE_CODE}
        for name in ["QLinearAdd", "QLinearMul"]:
            yield microsoft(name, *x, *other, *result, **near)
        yield microsoft("QLinearLeakyRelu", *x, *result, alpha=0.2, **near)
        probability = f32(1 / 256), dtype(np.iinfo(dtype).min)
        yield microsoft("QLinearSigmoid", *x, *probability, **near)
        for opset in [11, 13]:
            yield microsoft("QLinearSoftmax", *x, *probability, axis=2, opset=opset, **near)
        for layout in [0, 1]:
            yield microsoft("QLinearGlobalAveragePool", *x, *result, channels_last=layout, **near)
            yield microsoft(
                "QLinearAveragePool", *x, *result, kernel_shape=[2, 3], pads=[1, 0, 0, 1], channels_last=layout, **near
            )
        yield microsoft("QLinearConcat", *result, *x, *quantized(dtype, 2, 1, 6, 4, scale=0.03), axis=1, **near)
        yield microsoft("QLinearWhere", normal(6, 4) > 0, *x, *other, *result, **near)
        yield microsoft("NhwcMaxPool", x[0], kernel_shape=[2, 2], strides=[1, 2])


def products():
    a = quantized(np.uint8, 3, 8)
    for transposed, result in product([0, 1], [(), parameters(np.uint8, 0.3)]):
        b = weights(*[(8, 5), (5, 8)][transposed]), data.uniform(0.01, 0.02, 5), np.zeros(5, np.int8)
        yield microsoft(
            "QGemm", *a, *b, data.integers(-99, 99, 5, dtype=np.int32), *result, transB=transposed, alpha=0.5
        )
    b, scales, zero_points = weights(8, 5), data.uniform(0.01, 0.02, 5), weights(5)
    yield microsoft("MatMulIntegerToFloat", a[0], b, a[1], scales, a[2], zero_points, normal(5))
    yield microsoft("DynamicQuantizeMatMul", normal(2, 3, 8), b, scales, zero_points, normal(5))
    yield microsoft("MatMulInteger16", codes(np.int16, 2, 2), weights(2, 3).astype(np.int16))
    yield microsoft(
        "QLinearConv",
        *quantized(np.uint8, 1, 5, 5, 2),
        weights(3, 2, 3, 3),
        f32(0.01),
        np.int8(0),
        *parameters(np.uint8, 0.2),
        channels_last=1,
    )
    yield microsoft(
        "QAttention",
        codes(np.uint8, 2, 5, 8),
        weights(8, 24),
        normal(24),
        f32(0.01),
        f32(0.01),
        i32([5, 3]),
        np.uint8(128),
        np.int8(0),
        num_heads=2,
    )
    # ONNX Runtime also rounds the activations to 8 bits at each step, which Runnel does not.
    for shape in [(2,), (2, 12)]:
        layer = normal(4, 2, 5), weights(2, 5, 12), weights(2, 3, 12), normal(2, 24), None, None, None, None
        factors = [array for _ in range(2) for array in (data.uniform(0.005, 0.01, *shape), np.zeros(shape, np.int8))]
        yield microsoft(
            "DynamicQuantizeLSTM", *layer, *factors, hidden_size=3, direction="bidirectional", outputs=3, atol=1e-2
        )


def block_quantized():
    for bits, depth in product([2, 4, 8], [64, 40]):
        blocks = -(-depth // 16)
        inputs = normal(2, 3, depth), codes(np.uint8, 5, blocks, 2 * bits), data.uniform(0.001, 0.01, 5, blocks)
        sizes = {"K": depth, "N": 5, "bits": bits, "block_size": 16}
        yield microsoft("MatMulNBits", *inputs, **sizes)
        yield microsoft("MatMulNBits", *inputs, codes(np.uint8, 5, -(-blocks * bits // 8)), None, normal(5), **sizes)
        if bits == 4:
            yield microsoft("MatMulNBits", *inputs, data.uniform(0, 15, 5, blocks), **sizes)
            yield microsoft(
                "MatMulNBits", *inputs, None, data.integers(0, blocks, blocks * 16, dtype=np.int32), **sizes
            )
    for bits in [4, 8]:
        table = codes(np.uint8, 7, 8 * bits), i64([[6, 0], [2, -1]]), data.uniform(0.01, 0.1, 7, 4)
        yield microsoft("GatherBlockQuantized", *table, bits=bits, block_size=16)
        yield microsoft("GatherBlockQuantized", *table, codes(np.uint8, 7, bits // 2), bits=bits, block_size=16)


test_standard = checking(standard())
test_on_reals = checking(on_reals())
test_product = checking(products())
test_block_quantized = checking(block_quantized())
