"""Small models of one TFLite operator each, with seeded inputs."""

import itertools
import struct
from dataclasses import dataclass

import numpy as np
from flatbuffers import flexbuffers

from tflite_models import (
    OPTIMIZED,
    REFERENCE,
    XNNPACK,
    Graph,
    Op,
    Tensor,
    fed,
    ints,
    nibbles,
    options,
    scalar,
    state,
    stored,
    type_number,
)

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4
I8, U8, I16, I32, I64, F32 = np.int8, np.uint8, np.int16, np.int32, np.int64, np.float32

random = np.random.default_rng(0)


@dataclass
class Case:
    graphs: list
    resolver: object = REFERENCE  # Another only where the reference kernels lack the operator.
    tolerance: float = 1e-5  # For a float result. A quantized one is held to one step.


CASES = {}


def add(name, inputs, outputs=F32, table=None, *, tag="", subgraphs=(), intermediates=(), **judging):
    outputs = outputs if isinstance(outputs, list) else [outputs]
    outputs = [output if isinstance(output, Tensor) else Tensor(output) for output in outputs]
    types = dict.fromkeys(str(getattr(t.dtype, "__name__", t.dtype)).lower() for t in [*inputs, *outputs] if t)
    label = "-".join(filter(None, [name, *types, tag]))
    label = next(free for n in itertools.count(1) if (free := f"{label}-{n}") not in CASES)
    CASES[label] = Case([Graph([Op(name, inputs, outputs, table, list(intermediates))]), *subgraphs], **judging)


def normal(*shape, deviation=1.0):
    return (random.standard_normal(shape) * deviation).astype(F32)


def between(low, high, *shape, dtype=F32):
    return random.uniform(low, high, shape).astype(dtype)


def codes(dtype, *shape):
    return between(np.iinfo(dtype).min + 1, np.iinfo(dtype).max, *shape, dtype=dtype)


def result(dtype=F32, reach=4.0, shift=0):
    """A tensor for numbers of about that magnitude. `shift` moves an 8-bit zero point off the middle."""
    if dtype is F32:
        return Tensor()
    return Tensor(dtype, reach / np.iinfo(I16 if dtype is I16 else I8).max, {I8: shift, U8: 128 + shift, I16: 0}[dtype])


def numbers(dtype, *shape, reach=4.0, shift=7):
    if dtype is F32:
        return fed(normal(*shape, deviation=reach / 2))
    form = result(dtype, reach, shift)
    return fed(codes(dtype, *shape), form.scale, form.zero_point)


def floats(*shape):
    return numbers(F32, *shape)


def like(tensor):
    return Tensor(tensor.dtype, tensor.scale, tensor.zero_point)


def flags(*shape):
    return fed(random.random(shape) < 0.5)


def whole(*shape, low=-9, high=9, dtype=I32):
    return fed(between(low, high, *shape, dtype=dtype))


def weights(*shape):
    return stored(normal(*shape, deviation=0.4))


def int8_weights(*shape, axis=None):
    return stored(codes(I8, *shape), 0.004 if axis is None else between(0.002, 0.005, shape[axis]), axis=axis or 0)


def layer(x, shape, axis, form):
    """The weights and the bias of a layer whose outputs lie along `axis`."""
    if form == "float":
        return [weights(*shape), weights(shape[axis])]
    kernel = {
        "per_tensor": lambda: stored(codes(U8, *shape), 0.004, 117) if x.dtype == U8 else int8_weights(*shape),
        "per_channel": lambda: int8_weights(*shape, axis=axis),
        "int4": lambda: nibbles(between(-7.9, 7.9, *shape, dtype=I8), between(0.03, 0.08, shape[axis]), axis=axis),
    }[form]()
    if x.dtype == F32:
        return [kernel, weights(shape[axis])]
    unit = F32(x.scale) * F32(kernel.scale)
    return [kernel, stored((normal(shape[axis]) / unit).astype(I64 if x.dtype == I16 else I32), unit)]


LAYERS = [(F32, "float"), (U8, "per_tensor"), (I8, "per_channel"), (I16, "per_channel"), (I8, "int4")]
HYBRIDS = [(F32, "per_tensor"), (F32, "per_channel")]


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


def add_shapes():
    add("RESHAPE", [floats(2, 3, 4), ints(4, -1)])
    add("RESHAPE", [floats(2, 3, 4), fed(I32([4, 6]))], tag="computed")
    add("RESHAPE", [floats(2, 3, 4)], F32, options("Reshape", new_shape=[-1, 2]))
    add("RESHAPE", [floats(1, 1)], F32, options("Reshape", new_shape=[0]), tag="scalar")
    add("SQUEEZE", [floats(1, 3, 1, 2)], F32, options("Squeeze"))
    add("SQUEEZE", [floats(1, 3, 1, 2)], F32, options("Squeeze", squeeze_dims=[-2]))
    add("EXPAND_DIMS", [floats(3, 2), scalar(-1)])
    add("TRANSPOSE", [floats(2, 3, 4), ints(2, 0, -2)])
    add("TILE", [floats(2, 3), ints(2, 3)])
    add("SHAPE", [floats(2, 3)], I32, options("Shape", out_type=type_number(I32)))
    add("RANK", [floats(2, 3, 1)], I32)
    add("FILL", [fed(I32([2, 3])), fed(F32(1.5))])
    add("RANGE", [fed(I32(9)), fed(I32(-2)), fed(I32(-3))], I32)
    add("RANGE", [scalar(0.5, F32), fed(F32(3)), scalar(0.75, F32)])
    add("BROADCAST_TO", [floats(3, 1), ints(2, 3, 4)], resolver=OPTIMIZED)
    add("BROADCAST_ARGS", [fed(I32([3, 1])), fed(I32([2, 1, 4]))], I32, resolver=OPTIMIZED)
    add("PACK", [floats(2, 3), floats(2, 3)], F32, options("Pack", values_count=2, axis=-1))
    add("UNPACK", [floats(2, 3, 4)], [F32] * 3, options("Unpack", num=3, axis=1))


def add_movement():
    for dtype in [F32, U8, I8]:
        x = numbers(dtype, 2, 4, 6, 8)
        amounts = stored(I32([[0, 0], [1, 2], [3, 0], [0, 1]]))
        add("PAD", [x, amounts], like(x))
        add("PADV2", [x, amounts, stored(np.array(3, dtype), x.scale, x.zero_point)], like(x))
        for mode in [0, 1]:
            add("MIRROR_PAD", [x, amounts], like(x), options("MirrorPad", mode=mode))
        add("CONCATENATION", [x, numbers(dtype, 2, 4, 6, 3)], like(x), options("Concatenation", axis=-1))
        add("SPLIT", [scalar(2), x], [like(x) for _ in range(3)], options("Split", num_splits=3))
        add("SLICE", [x, ints(1, 0, 2, 3), ints(1, -1, 3, -1)], like(x))
        add("DEPTH_TO_SPACE", [x], like(x), options("DepthToSpace", block_size=2))
        add("SPACE_TO_DEPTH", [x], like(x), options("SpaceToDepth", block_size=2))
        add("SPACE_TO_BATCH_ND", [x, ints(2, 3), stored(I32([[1, 1], [3, 0]]))], like(x))
        add("BATCH_TO_SPACE_ND", [numbers(dtype, 12, 2, 3, 2), ints(2, 3), stored(I32([[0, 1], [2, 1]]))], like(x))
    add("SPACE_TO_BATCH_ND", [floats(2, 5, 3), ints(2), stored(I32([[0, 1]]))])
    add("BATCH_TO_SPACE_ND", [floats(4, 3, 3), ints(2), stored(I32([[0, 1]]))])
    unlike = [numbers(U8, 2, 9), numbers(U8, 3, 9, reach=2, shift=-30)]
    add("CONCATENATION", unlike, result(U8, 3), options("Concatenation"), tag="unlike_scales")
    add("SPLIT_V", [floats(2, 9), ints(2, -1, 3), scalar(-1)], [F32] * 3, options("SplitV", num_splits=3))
    add("SLICE", [floats(4, 5), fed(I32([1, 2])), fed(I32([-1, 2]))], tag="computed")
    add("REVERSE_V2", [floats(2, 3, 4), ints(1, 2)])
    add(
        "REVERSE_SEQUENCE",
        [floats(2, 3, 5), fed(I32([5, 1, 3]))],
        F32,
        options("ReverseSequence", seq_dim=2, batch_dim=1),
    )
    for begin, end, step, masks in [
        ([1, -4, 0], [3, 9, 6], [1, 2, 3], {}),
        ([3, -1, 4], [0, -9, 0], [-1, -2, -3], {}),
        ([1, 2, 3], [2, 3, 4], [1, -1, -2], {"begin_mask": 0b011, "end_mask": 0b110}),
        ([-1, 2], [0, 3], [1, 1], {"shrink_axis_mask": 0b11}),
        ([0, 1], [0, 4], [1, 2], {"ellipsis_mask": 0b01}),
        (
            [1, 0, 0, 2],
            [3, 0, 0, 3],
            [1] * 4,
            {"new_axis_mask": 0b0010, "ellipsis_mask": 0b0100, "shrink_axis_mask": 8},
        ),
        ([1, 1, 2], [2, 3, 2], [1, 1, 1], {"offset": True}),
        ([2, 0, 0], [2, 5, 6], [1, 1, 1], {}),
    ]:
        # LiteRT fails on the last two if their bounds are computed.
        for given in [stored] if "offset" in masks or begin[0] == end[0] == 2 else [stored, fed]:
            bounds = [given(I32(begin)), given(I32(end)), ints(*step)]
            add("STRIDED_SLICE", [floats(4, 5, 6), *bounds], F32, options("StridedSlice", **masks), tag=given.__name__)


def add_indexing():
    for axis, batch_dims in [(0, 0), (-1, 0), (1, 1), (2, 1), (3, 2)]:
        picks = whole(3, 4, 2, low=0, high=3)
        add("GATHER", [floats(3, 4, 5, 3), picks], F32, options("Gather", axis=axis, batch_dims=batch_dims))
    add("GATHER", [stored(np.array([b"a", b"", b"ccc"], object)), fed(I32([2, 0]))], object, options("Gather"))
    add("GATHER_ND", [floats(3, 4, 5), whole(2, 6, 2, low=0, high=3, dtype=I64)])
    add("SCATTER_ND", [whole(9, 2, low=0, high=3), floats(9, 2), ints(3, 4, 2)])
    add("SPARSE_TO_DENSE", [fed(I32([[0, 1], [2, 2]])), ints(3, 4), floats(2), fed(F32(7))])
    add("SPARSE_TO_DENSE", [fed(I32([1, 3])), ints(5), fed(F32(2)), fed(F32(7))])
    for table in [weights(6, 4), int8_weights(6, 4), int8_weights(6, 4, axis=0)]:
        add("EMBEDDING_LOOKUP", [fed(I32([5, 0, 5])), table])
    add("DYNAMIC_UPDATE_SLICE", [floats(3, 5, 4), floats(2, 2, 4), fed(I32([-1, 4, 0]))], resolver=OPTIMIZED)
    add("SEGMENT_SUM", [floats(5, 2), fed(I32([0, 0, 1, 2, 2]))])
    for name, x in itertools.product(["SUM", "PROD", "MIN", "MAX"], [floats(2, 3, 2), whole(2, 3, 2)]):
        ids = fed(I32([[0, 3, -1], [3, 1, 0]]))
        add(f"UNSORTED_SEGMENT_{name}", [x, ids, scalar(4)], x.dtype, resolver=OPTIMIZED)
    for axis in [0, -1]:
        add(
            "ONE_HOT",
            [fed(I32([[0, 3], [-1, 9]])), scalar(4), fed(F32(5)), fed(F32(-1))],
            F32,
            options("OneHot", axis=axis),
        )
    add("MATRIX_DIAG", [floats(2, 3)])
    add("MATRIX_SET_DIAG", [floats(2, 4, 3), floats(2, 3)])
    add("MATRIX_SET_DIAG", [floats(3, 4), floats(3)])
    for name, dtype, index in itertools.product(["ArgMax", "ArgMin"], [F32, U8], [I32, I64]):
        table = options(name, output_type=type_number(index))
        add(f"ARG_{name[3:].upper()}", [numbers(dtype, 3, 40, 5), ints(-2)], index, table)
    add("TOPK_V2", [whole(3, 12), scalar(4)], [I32, I32])
    add("UNIQUE", [whole(20, low=0, high=7)], [I32, I32], options("Unique"))
    add("WHERE", [flags(3, 4)], I64)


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


def add_convolutions():
    windows = [
        {"padding": SAME, "stride_h": 2, "stride_w": 1, "fused_activation_function": RELU6},
        {"padding": VALID, "stride_h": 1, "stride_w": 2},
    ]
    dilated = {"padding": SAME, "stride_h": 1, "stride_w": 1, "dilation_h_factor": 2, "dilation_w_factor": 3}
    for (dtype, form), window in itertools.product(LAYERS + HYBRIDS, [*windows, dilated]):
        x, y = numbers(dtype, 2, 8, 7, 4), result(dtype, 9, -5)
        add("CONV_2D", [x, *layer(x, (5, 3, 2, 4), 0, form)], y, options("Conv2D", **window), tag=form)
        if (dtype, form) != (F32, "per_tensor"):
            table = options("DepthwiseConv2D", depth_multiplier=2, **window)
            add("DEPTHWISE_CONV_2D", [x, *layer(x, (1, 3, 2, 8), 3, form)], y, table, tag=form)
    for dtype, form in [(F32, "float"), (I8, "per_channel")]:
        x = numbers(dtype, 1, 5, 5, 6)
        add(
            "CONV_2D",
            [x, *layer(x, (4, 3, 3, 3), 0, form)],
            result(dtype, 9),
            options("Conv2D", **windows[0]),
            tag="groups",
        )
    add("CONV_2D", [floats(1, 5, 5, 3), floats(4, 3, 3, 3), floats(4)], F32, options("Conv2D", **windows[0]), tag="fed")

    for (dtype, form), given in itertools.product([*LAYERS[:4], HYBRIDS[1]], [stored, fed]):
        for window, shape in zip(windows, [(2, 7, 5, 3), (2, 6, 11, 3)], strict=True):
            x = numbers(dtype, 2, 4, 5, 4)
            kernel, bias = layer(x, (3, 3, 2, 4), 0, form)
            add(
                "TRANSPOSE_CONV",
                [given(I32(shape)), kernel, x, bias],
                result(dtype, 9),
                options("TransposeConv", **window),
                tag=form,
            )
    for window in [*windows, dilated]:
        table = options("Conv3D", stride_d=2, **window)
        add("CONV_3D", [floats(1, 5, 6, 7, 2), weights(2, 3, 2, 2, 4), weights(4)], F32, table, resolver=OPTIMIZED)
    for window, shape in zip([*windows, dilated], [(1, 6, 8, 5, 3), (1, 6, 6, 10, 3), (1, 5, 4, 5, 3)], strict=True):
        inputs = [ints(*shape), weights(2, 3, 2, 3, 2), floats(1, 3, 4, 5, 2), weights(3)]
        add("CONV_3D_TRANSPOSE", inputs, F32, options("Conv3D", stride_d=2, **window), resolver=OPTIMIZED)

    for window in windows:
        table = options("Pool2D", filter_height=3, filter_width=2, **window)
        for name, dtype in itertools.product(["AVERAGE_POOL_2D", "MAX_POOL_2D"], [F32, U8, I8, I16]):
            x = numbers(dtype, 2, 8, 7, 3, reach=9)
            add(name, [x], like(x), table)
        add("L2_POOL_2D", [floats(2, 8, 7, 3)], F32, table)


def add_resizing():
    mappings = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
    for mapping, dtype, size in itertools.product(mappings, [F32, U8], [(10, 14), (3, 1), (41, 23)]):
        x = numbers(dtype, 2, 5, 14, 3)
        add("RESIZE_BILINEAR", [x, ints(*size)], like(x), options("ResizeBilinear", **mapping))
        add("RESIZE_NEAREST_NEIGHBOR", [x, ints(*size)], like(x), options("ResizeNearestNeighbor", **mapping))
    add("RESIZE_BILINEAR", [floats(1, 3, 3, 2), fed(I32([5, 4]))], F32, options("ResizeBilinear"), tag="computed")


def add_products():
    for (dtype, form), keep in itertools.product([*LAYERS, (I8, "per_tensor"), *HYBRIDS], [False, True]):
        x = numbers(dtype, 2, 3, 16)
        table = options(
            "FullyConnected", keep_num_dims=keep, asymmetric_quantize_inputs=keep, fused_activation_function=RELU * keep
        )
        add("FULLY_CONNECTED", [x, *layer(x, (5, 16), 0, form)], result(dtype, 9), table, tag=form)
    add("FULLY_CONNECTED", [floats(2, 2, 3), weights(5, 6), None], F32, options("FullyConnected"), tag="flattening")
    silent = fed(np.zeros((2, 16), F32))
    add(
        "FULLY_CONNECTED",
        [silent, *layer(silent, (5, 16), 0, "per_tensor")],
        F32,
        options("FullyConnected"),
        tag="zeros",
    )
    for adj_x, adj_y in itertools.product([False, True], repeat=2):
        table = options("BatchMatMul", adj_x=adj_x, adj_y=adj_y, asymmetric_quantize_inputs=adj_x)
        left, right = (2, 1, *(3, 8)[:: -1 if adj_x else 1]), (4, *(8, 5)[:: -1 if adj_y else 1])
        for dtype in [F32, I8, I16]:
            add("BATCH_MATMUL", [numbers(dtype, *left), numbers(dtype, *right)], result(dtype, 40), table)
        add("BATCH_MATMUL", [floats(*left), int8_weights(*right)], F32, table)
    add("BATCH_MATMUL", [numbers(I8, 3, 8), numbers(I8, 8, 5)], I32, options("BatchMatMul"), resolver=OPTIMIZED)


def lstm_weights(matrix, features, cells, units, *, coupled=False, peepholes=False, vector=weights, bias=weights):
    """The first 17 after the input. `units` differs from `cells` through a projection."""

    def gates(make, *shape, count=4):
        return [None if coupled and gate == 0 else make(*shape) for gate in range(count)]

    peeps = gates(vector, cells, count=3) if peepholes else [None] * 3
    projection = [matrix(units, cells), bias(units)] if units != cells else [None] * 2
    return [*gates(matrix, cells, features), *gates(matrix, cells, units), *peeps, *gates(bias, cells), *projection]


def recurrent_tolerance(matrix):
    """A hybrid layer quantizes its own state, where the last bit of a float can move a code by one step."""
    return 1 / 127 if matrix is int8_weights else 1e-5


def add_lstms():
    for matrix, (units, features, clips) in itertools.product(
        [weights, int8_weights],
        [
            (6, {}, {}),
            (6, {}, {"cell_clip": 0.4}),
            (6, {"coupled": True}, {"fused_activation_function": RELU}),
            (3, {"peepholes": True}, {"cell_clip": 0.8, "proj_clip": 0.3}),
        ],
    ):
        settings = {"fused_activation_function": TANH, "asymmetric_quantize_inputs": not clips} | clips
        shared = {"tag": "-".join([*features, *clips]), "tolerance": recurrent_tolerance(matrix)}

        def direction(matrix=matrix, units=units, features=features):
            return lstm_weights(matrix, 4, 6, units, vector=matrix, **features)

        for norms in [[], [None if features.get("coupled") and gate == 0 else weights(6) for gate in range(4)]]:
            inputs = [*direction(), state(2, units), state(2, 6), *norms]
            add("LSTM", [floats(2, 4), *inputs], F32, options("LSTM", **settings), **shared)
            table = options("UnidirectionalSequenceLSTM", time_major=bool(norms), **settings)
            add(
                "UNIDIRECTIONAL_SEQUENCE_LSTM",
                [floats(*((5, 2) if norms else (2, 5)), 4), *inputs],
                F32,
                table,
                **shared,
            )
        for merge in [False, True]:
            states = [state(2, size) for size in [units, 6, units, 6]]
            inputs = [floats(5, 2, 4), *direction(), *direction(), *states, *[None] * 9]
            table = options("BidirectionalSequenceLSTM", merge_outputs=merge, **settings)
            add("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, [F32] * (1 if merge else 2), table, **shared)
    for auxiliary in [[None] * 8, [weights(6, 4) for _ in range(8)]]:
        both = [*lstm_weights(weights, 4, 6, 6), *lstm_weights(weights, 4, 6, 6), *(state(2, 6) for _ in range(4))]
        table = options("BidirectionalSequenceLSTM", fused_activation_function=TANH)
        add(
            "BIDIRECTIONAL_SEQUENCE_LSTM",
            [floats(5, 2, 4), *both, floats(5, 2, 4), *auxiliary],
            [F32] * 2,
            table,
            tag="auxiliary",
        )

    x, y = numbers(I8, 2, 5, 4), result(I8, 1, 3)
    unit = x.scale * 0.004
    inputs = lstm_weights(int8_weights, 4, 6, 6, bias=lambda size: stored((normal(size) / unit).astype(I32), unit))
    states = [state(2, 6, dtype=I8, scale=y.scale, zero_point=3), state(2, 6, dtype=I16, scale=2.0**-12)]
    table = options("UnidirectionalSequenceLSTM", fused_activation_function=TANH, cell_clip=10.0)
    add(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        [x, *inputs, *states, *[None] * 4],
        y,
        table,
        intermediates=[*(Tensor(I16, 2.0**-12) for _ in range(4)), like(y)],
    )
    basic = [floats(2, 4), state(2, 6), weights(24, 10), weights(24), state(2, 6)]
    add("LSTM", basic, [F32] * 4, options("LSTM", kernel_type=1, fused_activation_function=TANH), tag="basic")


def add_rnns():
    for matrix, flag in itertools.product([weights, int8_weights], [False, True]):
        settings = {"fused_activation_function": TANH if flag else RELU, "asymmetric_quantize_inputs": flag}
        forward, backward = ([matrix(6, 4), matrix(6, 6), weights(6), state(2, 6)] for _ in range(2))
        steps = floats(*((5, 2) if flag else (2, 5)), 4)
        add("RNN", [floats(2, 4), *forward], F32, options("RNN", **settings))
        add("UNIDIRECTIONAL_SEQUENCE_RNN", [steps, *forward], F32, options("SequenceRNN", time_major=flag, **settings))
        table = options("BidirectionalSequenceRNN", time_major=flag, merge_outputs=flag, **settings)
        auxiliary = [floats(*steps.shape), matrix(6, 4), matrix(6, 4)] if flag else [None] * 3
        if not flag or matrix is weights:  # Otherwise LiteRT's hybrid kernel is far from its own float one.
            add(
                "BIDIRECTIONAL_SEQUENCE_RNN",
                [steps, *forward, *backward, *auxiliary],
                [F32] * (1 if flag else 2),
                table,
            )
        inputs = [floats(2, 4), matrix(6, 4), matrix(6, 5), weights(3), state(2, 30)]
        add("SVDF", inputs, F32, options("SVDF", rank=2, **settings))
    ages, memory = stored(codes(I16, 6, 5) // 8, 2e-4), state(2, 30, dtype=I16, scale=1e-3)
    inputs = [numbers(I8, 2, 4), int8_weights(6, 4), ages, stored(I32([900000, 0, 4000000]), 2e-7), memory]
    add("SVDF", inputs, result(I8, 3, -128), options("SVDF", rank=2, fused_activation_function=RELU))


def add_detection():
    corners = between(0, 1, 30, 2)
    boxes = np.hstack([corners, corners + between(0.2, 0.5, 30, 2)])
    for most in [5, 40]:
        inputs = [fed(boxes), fed(between(0, 1, 30)), scalar(most), scalar(0.3, F32), scalar(0.2, F32)]
        add("NON_MAX_SUPPRESSION_V4", inputs, [I32, I32])
        for sigma in [0, 0.1]:
            add("NON_MAX_SUPPRESSION_V5", [*inputs, scalar(sigma, F32)], [I32, F32, I32])
    for dtype, (regular, per_box) in itertools.product([F32, U8], [(False, 1), (False, 2), (True, 1)]):
        settings = {
            "max_detections": 6,
            "max_classes_per_detection": per_box,
            "num_classes": 3,
            "use_regular_nms": regular,
        }
        settings |= {"detections_per_class": 3, "nms_score_threshold": 0.25, "nms_iou_threshold": 0.4}
        settings |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
        anchors, scores = between(0.3, 0.9, 30, 4), random.permutation(120).reshape(1, 30, 4)
        if dtype is F32:
            inputs = [floats(1, 30, 4), fed(F32(scores / 120)), stored(anchors)]
        else:
            inputs = [numbers(U8, 1, 30, 4), fed(U8(scores), 1 / 120), stored(U8(anchors * 255), 1 / 255)]
        add("TFLite_Detection_PostProcess", inputs, [F32] * 4, bytes(flexbuffers.Dumps(settings)))


def add_stablehlo():
    def combining(name):
        a, b = Tensor(), Tensor()
        return [Graph([Op(name, [a, b], [Tensor()])], [a, b]) if name else Graph([], [a, b], [b])]

    for name in ["ADD", "MULTIPLY", "MAXIMUM", "MINIMUM", "AND"]:
        add(f"STABLEHLO_{name}", [whole(2, 3), whole(2, 3)], I32, resolver=OPTIMIZED)
    add("STABLEHLO_SHIFT_LEFT", [whole(5), whole(5, low=0)], I32, resolver=OPTIMIZED)
    add("DILATE", [floats(3, 4), ints(2, 3), fed(F32(7))], resolver=OPTIMIZED)
    table = options("StablehloPad", edge_padding_low=[1, -1], edge_padding_high=[0, 2], interior_padding=[0, 2])
    add("STABLEHLO_PAD", [floats(3, 4), fed(F32(7))], F32, table, resolver=OPTIMIZED)
    window = [stored(I64(values)) for values in [[2, 3], [1, 2], [2, 1]]]
    add(
        "REDUCE_WINDOW",
        [floats(6, 7), scalar(1, F32), *window],
        F32,
        options("ReduceWindow", reduce_function=1),
        resolver=OPTIMIZED,
    )
    table = options(
        "StablehloReduceWindow",
        window_dimensions=[2, 3],
        window_strides=[1, 2],
        base_dilations=[2, 1],
        window_dilations=[1, 2],
        padding=[1, 0, 2, 1],
        body_subgraph_index=1,
    )
    add(
        "STABLEHLO_REDUCE_WINDOW",
        [floats(4, 7), scalar(-1, F32)],
        F32,
        table,
        subgraphs=combining("STABLEHLO_MAXIMUM"),
        resolver=OPTIMIZED,
    )
    starts = fed(I64([[[0, 0], [1, 0], [2, 1]], [[0, 1], [1, 1], [9, 2]]]))
    table = options(
        "StablehloGather",
        offset_dims=[2, 3],
        collapsed_slice_dims=[0],
        start_index_map=[1, 0],
        index_vector_dim=2,
        slice_sizes=[1, 2, 2],
    )
    add("STABLEHLO_GATHER", [floats(3, 4, 2), starts], Tensor(shape=(2, 3, 2, 2)), table, resolver=OPTIMIZED)
    table = options(
        "StablehloScatter",
        update_window_dims=[2, 3],
        inserted_window_dims=[0],
        scatter_dims_to_operand_dims=[1, 0],
        index_vector_dim=2,
        update_computation_subgraph_index=1,
    )
    for name in ["STABLEHLO_ADD", None]:
        add(
            "STABLEHLO_SCATTER",
            [floats(3, 4, 2), starts, floats(2, 3, 2, 2)],
            F32,
            table,
            subgraphs=combining(name),
            resolver=OPTIMIZED,
        )


def add_mediapipe():
    """Only XNNPACK has these, and it needs every shape stated."""
    for padding, side in [(1, 8), (2, 8)]:
        inputs = [floats(1, 4, 4, 3), weights(5, 2, 2, 3), weights(5)]
        add(
            "Convolution2DTransposeBias",
            inputs,
            Tensor(shape=(1, side, side, 5)),
            struct.pack("3i", padding, 2, 2),
            resolver=XNNPACK,
        )


for family in [
    add_elementwise,
    add_signals,
    add_shapes,
    add_movement,
    add_indexing,
    add_reductions,
    add_convolutions,
    add_resizing,
    add_products,
    add_lstms,
    add_rnns,
    add_detection,
    add_stablehlo,
    add_mediapipe,
]:
    family()
