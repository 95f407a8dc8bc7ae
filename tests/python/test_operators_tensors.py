"""Older opsets, rare attributes and edge cases of the operators on plain tensors."""

from itertools import product

import ml_dtypes
import numpy as np
import onnx
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

from operator_cases import Data, by_onnx_evaluator, case, checking, i32, i64, text
from support import f32

data = Data()
normal = data.normal


def first_opsets():
    """ONNX Runtime starts at opset 7, so NumPy gives these."""
    x, v = normal(2, 3, 4, 5), normal(3)
    column = v[:, None, None]
    yield case("Add", x, v, at=6, broadcast=1, axis=1, expect=[x + column])
    yield case("Less", x, v, at=1, broadcast=1, axis=1, expect=[x < column])
    yield case("PRelu", x, v, at=6, expect=[np.where(x > 0, x, x * column)])
    yield case("Cast", x, at=1, to="INT32", expect=[x.astype(np.int32)])
    yield case("Concat", x, x, at=1, expect=[np.concatenate([x, x], 1)])
    yield case("Reshape", x, at=1, shape=[0, -1], expect=[x.reshape(2, -1)])
    yield case("Pad", v, at=1, paddings=[1, 2], value=7.0, expect=[np.pad(v, (1, 2), constant_values=7)])
    yield case("Tile", x, f32(2), f32(1), at=1, expect=[np.tile(x, (1, 2, 1, 1))])
    yield case("Split", x, f32([1, 2]), at=1, axis=1, outputs=2, expect=np.split(x, [1], 1))
    yield case("GlobalLpPool", x, at=1, p=1.0, expect=[abs(x).sum((2, 3), keepdims=True)])
    yield case("Dropout", x, at=6, is_test=1, expect=[x])


def older_opsets():
    x = normal(2, 3, 4)
    for name, axis in product(["Softmax", "LogSoftmax", "Hardmax"], [0, 1, 2]):
        yield case(name, x, at=9, axis=axis)
    yield case("Clip", x, at=7, min=-0.5)
    yield case("Slice", x, at=9, starts=[1, -3], ends=[9, -1], axes=[0, 2])
    yield case("Pad", x, at=9, pads=[0, 1, 2, 0, -1, 1], mode="edge")
    yield case("Squeeze", x[:1, :, :1], at=9)
    yield case("Unsqueeze", x, at=11, axes=[-1, 1])
    yield case("Split", x, at=11, axis=-1, split=[1, 0, 3], outputs=3)
    yield case("TopK", x, at=9, k=2, axis=1, outputs=2)
    for name in ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSumExp", "SumSquare"]:
        yield case(f"Reduce{name}", x, at=11, axes=[0, -1], keepdims=0)
    yield case(
        "BatchNormalization", x, normal(3, 4), normal(3, 4), normal(3, 4), data.uniform(1, 2, 3, 4), at=7, spatial=0
    )
    yield case("GroupNormalization", normal(2, 6, 4), normal(3), normal(3), at=18, num_groups=3)


def experimental():
    x = normal(2, 3, 5, 6)
    for name in ["Affine", "ScaledTanh", "ParametricSoftplus"]:
        yield case(name, x, at=7, alpha=1.5, beta=0.3)
    yield case("Scale", x, at=7, scale=2.5)
    yield case("ThresholdedRelu", x, at=7, alpha=0.3)
    yield case("ImageScaler", x, at=7, scale=0.5, bias=[1.0, 2.0, 3.0])
    yield case("Crop", x, at=7, border=[1, 2, 3, 1])
    yield case("Crop", x, at=7, border=[1, 2, 0, 0], scale=[2, 3])
    yield case("DynamicSlice", x, i64([1]), i64([4]), i64([3]), at=7)
    for across, variance in product([0, 1], [0, 1]):
        yield case("MeanVarianceNormalization", x, at=7, across_channels=across, normalize_variance=variance)
    yield case("SimplifiedLayerNormalization", x, normal(6), axis=-1, epsilon=1e-3)
    yield case(
        "ConstantFill",
        i64([2, 3]),
        at=1,
        input_as_shape=1,
        extra_shape=[2],
        value=4.0,
        expect=[np.full((2, 3, 2), f32(4))],
    )


def einsums():
    sizes = dict(zip("abcdeZ", [2, 3, 4, 5, 2, 3], strict=True))
    equations = [
        "ab,bc",
        "ab,cb->ca",
        "abc,abd->adc",
        "a,b",
        "aa",
        "aab->ba",
        "aba,bc->c",
        "ab,bc,cd->da",
        "ab,ab,ab->a",
        "...b,...bc->...c",
        "b...,...b",
        "Za,aZ->",
        "aZ",
        "abc,de->e",
        ",ab->b",
    ]
    for equation in equations:
        terms = equation.partition("->")[0].replace("...", "ed").split(",")
        operands = [normal(*[sizes[label] for label in term]) for term in terms]
        yield case("Einsum", *operands, equation=equation, expect=[f32(np.einsum(equation, *operands))])
    a, b = normal(3, 1, 2, 4), normal(5, 1, 3)
    yield case("Einsum", a, b, equation="...ij,...jk", expect=[np.einsum("...ij,...jk", a, b)])


def searches():
    x = data.integers(0, 9, 4, 70).astype(np.float32)
    for k, largest, axis in product([0, 1, 3, 4], [0, 1], [0, 1]):
        yield case("TopK", x, i64([k]), axis=axis, largest=largest, outputs=2)
    for name, last in product(["ArgMax", "ArgMin"], [0, 1]):
        yield case(name, x, axis=1, select_last_index=last)
    yield case("ArgMax", i64([2**62, 2**62 + 1, 5]))
    yield case("NonZero", data.integers(0, 2, 2, 3, 4))
    yield case("NonZero", f32([[0, 0]]))
    yield case("Unique", text(["b", "a", "b", ""]), outputs=4, sorted=0)
    yield case("Unique", data.integers(0, 2, 2, 9), outputs=4, axis=1)


def indexing():
    x = normal(3, 4, 5)
    yield case("GatherElements", x, data.integers(-4, 4, 2, 6, 3, dtype=np.int32), axis=1)
    yield case("GatherND", x, data.integers(-4, 4, 3, 2, 1), batch_dims=1)
    yield case("GatherND", x, np.zeros((0, 2), np.int64))
    yield case("Gather", text([["a", "b"], ["c", "d"]]), i64([[1], [0]]), axis=1)
    yield case("ScatterND", text(["a", "b", "c"]), i64([[2]]), text(["z"]))
    for reduction in ["add", "mul", "min", "max"]:
        yield case("ScatterND", x, data.integers(0, 3, 9, 2), normal(9, 5), reduction=reduction)
    large = 2**63 - 1
    yield case(
        "ScatterElements",
        i64([large, -1]),
        i64([0, 1]),
        i64([large, 0]),
        at=29,
        reduction="mean",
        expect=[i64([large, -1])],
    )
    yield case("ReverseSequence", x, i64([4, 0, 2]), batch_axis=0, time_axis=1)
    yield case("OneHot", i64([[1, -1], [7, 0]]), i64(3), f32([2, 5]), axis=1)
    yield case("Compress", x, np.array([False, True]), axis=-1)


def shapes():
    x = normal(4, 5, 6)
    huge = 2**63 - 1
    for start, end, step in [(-1, -huge, -1), (huge, 0, -2), (3, 1, 1), (-9, huge, 4), (0, huge, huge)]:
        yield case("Slice", x, i64([start]), i64([end]), i64([1]), i64([step]))
    for mode in ["constant", "edge", "reflect", "wrap"]:
        yield case("Pad", x, i64([2, 1, 0, 3]), None, i64([-1, 0]), mode=mode)
    yield case("Tile", x, i64([2, 0, 1]))
    yield case("Expand", normal(3, 1), i64([2, 1, 0]))
    yield case("Split", x, num_outputs=3, axis=1, outputs=3)
    for bounds in [i64([10, 1, -4]), i64([1, 10, 4]), i32([5, 2, 1]), f32([0, 1, 0.25])]:
        yield case("Range", *bounds)
    for exclusive, reverse in product([0, 1], [0, 1]):
        yield case("CumSum", data.integers(0, 9, 3, 4), i64(-1), exclusive=exclusive, reverse=reverse)


def arithmetic():
    yield case("Pow", i64([2, 3, -2]), f32([0.5, 2, 3]))
    yield case("Pow", data.uniform(1, 2, 4).astype(np.float16), i64([2]))
    yield case("Gemm", i32([[3, 5]]), i32([[1], [2]]), i32([4]), alpha=0.5, beta=2.0, expect=[i32([[14]])])
    yield case("Clip", i32([1, 5, 9]), i32(2), i32(7))
    yield case("Relu", i32([-1, 5]))
    yield case("MatMul", normal(4), normal(2, 4, 3))
    yield case("MatMul", normal(2, 0), normal(0, 3))
    yield case("Det", normal(3, 5, 5))
    yield case("ReduceL2", np.float16([300, 400]), expect=[np.float16([500])])
    x = f32([0.3, 1, 1.4, 1.5, 3])
    for mode in ["up", "down", "nearest"]:
        yield case("Cast", x, at=25, to=onnx.TensorProto.FLOAT8E8M0, round_mode=mode, expect=by_onnx_evaluator)
    yield case(
        "Cast",
        f32([1000, -1000]),
        to=onnx.TensorProto.FLOAT8E4M3FN,
        expect=[f32([448, -448]).astype(ml_dtypes.float8_e4m3fn)],
    )


def recurrent():
    for (name, gates), direction in product(
        [("RNN", 1), ("GRU", 3), ("LSTM", 4)], ["forward", "reverse", "bidirectional"]
    ):
        count = 2 if direction == "bidirectional" else 1
        inputs = [normal(5, 3, 4), normal(count, gates * 2, 4), normal(count, gates * 2, 2), normal(count, gates * 4)]
        inputs += [i32([5, 2, 0]), normal(count, 3, 2)]
        common = {"direction": direction, "hidden_size": 2, "outputs": 3 if name == "LSTM" else 2}
        yield case(name, *inputs, clip=0.8, **common)
        if name == "RNN":
            yield case(
                name,
                *inputs,
                activations=["LeakyRelu", "Softsign"][:count],
                activation_alpha=[0.1, 0.1][:count],
                activation_beta=[0.0] * count,
                **common,
            )
        if name == "GRU":
            yield case(name, *inputs, linear_before_reset=1, **common)
        if name == "LSTM":
            yield case(name, *inputs, normal(count, 3, 2), normal(count, 6), **common)
            functions = {"activation_alpha": [0.3, 1.2] * count, "activation_beta": [0.4, 0.7] * count}
            yield case(
                name,
                *inputs,
                input_forget=1,
                activations=["HardSigmoid", "ScaledTanh", "Relu"] * count,
                **functions,
                **common,
            )


def signals():
    for length, inverse in product([1, 7, 12, 20], [0, 1]):
        yield case("DFT", normal(2, 12, 2), i64(length), inverse=inverse)
    for length, onesided in product([4, 6, 9, 14, 400], [0, 1]):
        yield case("DFT", normal(2, 12, 1), i64(length), onesided=onesided, expect=by_onnx_evaluator)
    for length in [9, 10, 14]:
        yield case("DFT", normal(2, 6, 2), i64(length), inverse=1, onesided=1, expect=by_onnx_evaluator)
    yield case("STFT", normal(2, 50, 1), i64(7), normal(16))
    yield case("STFT", normal(1, 50, 2), i64(8), None, i64(16), onesided=0, expect=by_onnx_evaluator)
    yield case("MelWeightMatrix", i64(40), i64(256), i64(16000), f32(20), f32(7600))


def strings():
    yield case("Cast", text(["1.5", "-2e3", "+INF", "nan"]), to=onnx.TensorProto.FLOAT)
    yield case("Cast", text(["9007199254740993", "-7"]), to=onnx.TensorProto.INT64)
    yield case("Cast", f32([0.1, -2.5, np.inf, np.nan]), to=onnx.TensorProto.STRING)
    yield case("Cast", i64([2**53 + 1]), to=onnx.TensorProto.STRING)
    yield case("StringSplit", text([" a  b c ", "", "d"]), outputs=2, maxsplit=1)
    yield case("StringSplit", text(["a,,b,", "c"]), outputs=2, delimiter=",")
    yield case(
        "StringNormalizer",
        text(["École", "ЛИШЬ", "мир"]),
        stopwords=["лишь"],
        case_change_action="UPPER",
        expect=[text(["ÉCOLE", "МИР"])],
    )
    pool = {"pool_strings": ["a", "b", "a", "b", "b", "a"], "ngram_counts": [0, 2], "ngram_indexes": [0, 1, 2, 3]}
    for mode in ["TF", "IDF", "TFIDF"]:
        yield case(
            "TfIdfVectorizer",
            text([list("abcab"), list("bbcca")]),
            mode=mode,
            min_gram_length=1,
            max_gram_length=2,
            max_skip_count=2,
            weights=[0.5, 1.5, 2.0, 3.0],
            **pool,
        )


def gguf_formats():
    needs_codebook = ("iq1", "iq2", "iq3")
    for name, kind in GGUF_FORMATS.items():
        if not name.removeprefix("gguf:").startswith(needs_codebook):
            elements, size = GGUF_BLOCK_SIZES[kind]
            blocks = data.codes(np.uint8, 6, size) & np.tile(np.uint8([255, 191]), size)[:size]  # No scale is infinite.
            blocks[:, 0] &= 191
            yield case(
                "DequantizePacked",
                blocks.ravel(),
                at=29,
                format=name,
                shape=[3, 2 * elements],
                expect=by_onnx_evaluator,
            )


test_first_opsets = checking(first_opsets())
test_older_opsets = checking(older_opsets())
test_experimental = checking(experimental())
test_einsum = checking(einsums())
test_search = checking(searches())
test_indexing = checking(indexing())
test_shapes = checking(shapes())
test_arithmetic = checking(arithmetic())
test_recurrent = checking(recurrent())
test_signal = checking(signals())
test_strings = checking(strings())
test_gguf = checking(gguf_formats())
