"""Each of NNRt's operations on small operands, with the result that its definition gives in NumPy."""

import itertools
import math

import numpy as np
from numpy import int8, int32
from numpy.lib.stride_tricks import sliding_window_view

from nnrt import NN, Operand
from support import f32

RANDOM = np.random.default_rng(0)
RELU, RELU6, SAME, VALID = int8(NN.FUSED_RELU), int8(NN.FUSED_RELU6), int8(0), int8(1)
CASES = []


def case(name, inputs, outputs, **parameters):
    """Several outputs are a tuple. Parameters go by their suffix."""
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    CASES.append(
        (name, inputs, [f32(y) if getattr(y, "dtype", None) == np.float64 else y for y in outputs], parameters)
    )


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def const(values, dtype=int32):
    return Operand(values if isinstance(values, np.ndarray) else np.array(values, dtype), is_constant=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


X, Y, ROW, IMAGE = normal(2, 3, 4) * 4, normal(2, 3, 4), normal(4), normal(2, 6, 5, 4)
POSITIVE, TRUTH, OTHER_TRUTH = abs(X) + f32(0.5), X > -3, Y > 0
erf = np.vectorize(math.erf)

# Elementwise.

for name, function in {
    "ABS": abs,
    "CEIL": np.ceil,
    "COS": np.cos,
    "ERF": erf,
    "EXP": np.exp,
    "FLOOR": np.floor,
    "GELU": lambda x: x * (1 + erf(x / math.sqrt(2))) / 2,
    "HARD_SIGMOID": lambda x: np.clip(x + 3, 0, 6) / 6,
    "HSWISH": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "LEAKY_RELU": lambda x: x.clip(0),
    "NEG": np.negative,
    "RECIPROCAL": np.reciprocal,
    "RELU": lambda x: x.clip(0),
    "RELU6": lambda x: x.clip(0, 6),
    "SIGMOID": sigmoid,
    "SIN": np.sin,
    "SQUARE": np.square,
    "SWISH": lambda x: x * sigmoid(x),
    "TANH": np.tanh,
}.items():
    case(name, [X], function(X))
for name, function in {"LOG": np.log, "SQRT": np.sqrt, "RSQRT": lambda x: x**-0.5}.items():
    case(name, [POSITIVE], function(POSITIVE))
for name, function in {
    "ADD": np.add,
    "BIAS_ADD": np.add,
    "DIV": np.divide,
    "ELTWISE": np.multiply,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "MOD": np.fmod,
    "MUL": np.multiply,
    "PRELU": lambda x, slope: np.where(x < 0, x * slope, x),
    "SQUARED_DIFFERENCE": lambda a, b: (a - b) ** 2,
    "SUB": np.subtract,
}.items():
    case(name, [X, const(ROW)], function(X, ROW))
for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
    case(name, [f32([1, 2, 3]), f32([2])], getattr(np, name.lower())([1, 2, 3], 2))
for name in ("LOGICAL_AND", "LOGICAL_OR"):
    case(name, [TRUTH, OTHER_TRUTH], getattr(np, name.lower())(TRUTH, OTHER_TRUTH))
case("LOGICAL_NOT", [TRUTH], ~TRUTH)
case("ADD", [X, Y], (X + Y).clip(0), activationtype=RELU)
case("ADD", [int32([1, 2]), np.float16([0.5])], np.float16([1.5, 2.5]))
case("SUB", [X, Y], (X - Y).clip(0, 6), activationtype=RELU6)
case("MUL", [X, Y], (X * Y).clip(0), activation_type=RELU)
case("DIV", [X, Y], (X / Y).clip(0, 6), activationtype=RELU6)
case("MOD", [int32([7, -7, 7]), int32([3, 3, -3])], int32([1, -1, 1]))
case("ELTWISE", [X, Y], X + Y, mode=int8(1))
case("ELTWISE", [X, Y], np.maximum(X, Y), mode=int8(2))
case("ROUND", [f32([0.5, 1.5, -2.5, 2.6])], f32([0, 2, -2, 3]))
case("CLIP", [X], X.clip(-1, 2), min=-1.0, max=2.0)
case("LEAKY_RELU", [X], np.maximum(X, X / 4), negative_slope=0.25)
case("GELU", [X], X * (1 + np.tanh(math.sqrt(2 / math.pi) * (X + 0.044715 * X**3))) / 2, approximate=True)
case("EXP", [Y], 2 ** (1 + 3 * Y), base=2.0, scale=3.0, shift=1.0)
case("POW", [POSITIVE, Y], (2 * POSITIVE + 1) ** Y, scale=2.0, shift=1.0)
case("SCALE", [X, const(ROW[:3]), const(ROW[1:])], X * ROW[:3, None] + ROW[1:, None], axis=1)
case("WHERE", [TRUTH, X, Y], np.where(TRUTH, X, Y))
case("SELECT", [TRUTH, X, Y], np.where(TRUTH, X, Y))
case("SELECT", [np.array([False, True]), X, Y], np.stack([Y[0], X[1]]))
case("CAST", [X, const([NN.INT32])], X.astype(int32))
case("ASSERT", [np.array([True]), X], np.array([True]), summarize=3)

# Reductions, searches and norms.

for name, function in {
    "REDUCE_L2": lambda x, axis, keepdims=False: np.sqrt((x * x).sum(axis, keepdims=keepdims)),
    "REDUCE_MAX": np.max,
    "REDUCE_MEAN": np.mean,
    "REDUCE_MIN": np.min,
    "REDUCE_PROD": np.prod,
    "REDUCE_SUM": np.sum,
}.items():
    case(name, [Y, const([-1])], function(Y, -1), coeff=3.0)
    case(name, [Y, const([1])], function(Y, (1, 2), keepdims=True) * 3, keep_dims=True, reduce_to_end=True, coeff=3.0)
case("REDUCE_ALL", [TRUTH, const([1])], TRUTH.all(1))
case("ALL", [f32([[1, 0], [2, 3]]), const([1])], np.array([[False], [True]]), keep_dims=1)
case("ARG_MAX", [X], int32(X.argmax(-1)))
case("ARG_MAX", [X], X.max(1, keepdims=True), axis=1, keepdims=True, out_max_value=True)
case("ARG_MAX", [X], np.argsort(-X)[..., :2], top_k=2)
case("TOP_K", [X, const([2])], (-np.sort(-X)[..., :2], int32(np.argsort(-X)[..., :2])), axis=-1)
case("SOFTMAX", [Y], np.exp(Y) / np.exp(Y).sum(1, keepdims=True), axis=1)
case("LOG_SOFTMAX", [Y], Y - np.log(np.exp(Y).sum(0)))
case("L2_NORMALIZE", [Y], Y / np.sqrt((Y * Y).sum(2, keepdims=True).clip(4)), axis=[2], epsilon=4.0)


def normalized(x, axes, epsilon):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


GAIN, SHIFT, SPREAD = normal(6), normal(6), POSITIVE[0, 0]
case("LAYER_NORM", [X, const(Y[0]), const(Y[1])], normalized(X, (1, 2), 0.5) * Y[0] + Y[1], epsilon=0.5)
case(
    "INSTANCE_NORM",
    [IMAGE, const(GAIN), const(SHIFT)],
    normalized(IMAGE, (2, 3), 0.5) * GAIN[:, None, None] + SHIFT[:, None, None],
    epsilon=0.5,
)
case(
    "BATCH_NORM",
    [X, *map(const, (GAIN[:4], SHIFT[:4], ROW, SPREAD))],
    (X - ROW) / np.sqrt(SPREAD + 1e-4) * GAIN[:4] + SHIFT[:4],
)
NEARBY = sliding_window_view(np.pad(IMAGE**2, [(0, 0)] * 3 + [(1, 1)]), 3, axis=3).sum(-1)
case("LRN", [IMAGE], IMAGE / (2 + 0.5 * NEARBY) ** 0.75, depth_radius=1, bias=2.0, alpha=0.5, beta=0.75)

# Windows and products.


def windows(size, pads=(0, 0, 0, 0), strides=(1, 1), dilation=1, fill=0):
    """Of IMAGE, as [batch, row, column, channel, window's row, window's column]."""
    padded = np.pad(IMAGE, [(0, 0), pads[:2], pads[2:], (0, 0)], constant_values=fill)
    spans = [(side - 1) * dilation + 1 for side in size]
    return sliding_window_view(padded, spans, axis=(1, 2))[:, :: strides[0], :: strides[1], :, ::dilation, ::dilation]


def convolved(patches, filters):
    groups = patches.shape[3] // filters.shape[3]
    parts = zip(np.split(patches, groups, 3), np.split(filters, groups), strict=True)
    return np.concatenate([np.einsum("nyxcij,oijc->nyxo", *part) for part in parts], -1)


def spread(filters, stride):
    """Each pixel of IMAGE adds a window to the result."""
    _, rows, columns, inputs = filters.shape
    groups = 4 // inputs
    y = np.zeros((2, 5 * stride + rows, 4 * stride + columns, len(filters)))
    for i, j in itertools.product(range(rows), range(columns)):
        parts = zip(np.split(IMAGE, groups, -1), np.split(filters[:, i, j], groups), strict=True)
        y[:, i : i + 6 * stride : stride, j : j + 5 * stride : stride] += np.concatenate(
            [a @ b.T for a, b in parts], -1
        )
    return y


DENSE, GROUPED, DEPTHWISE, BIAS = normal(8, 3, 2, 4), normal(8, 3, 2, 2), normal(8, 3, 3, 1), normal(8)
case(
    "CONV2D",
    [IMAGE, const(DENSE), const(BIAS)],
    (convolved(windows((3, 2), (0, 1, 0, 1), (2, 2)), DENSE) + BIAS).clip(0),
    strides=[2, 2],
    pad_mode=SAME,
    activation_type=RELU,
)
case(
    "CONV2D",
    [IMAGE, const(GROUPED), const(BIAS)],
    convolved(windows((3, 2), (1, 2, 0, 3), dilation=2), GROUPED) + BIAS,
    pad=[1, 2, 0, 3],
    dilation=[2, 2],
    group=2,
)
case(
    "DEPTHWISE_CONV2D_NATIVE",
    [IMAGE, const(DEPTHWISE), const(BIAS)],
    convolved(windows((3, 3), strides=(1, 2)), DEPTHWISE) + BIAS,
    strides=[1, 2],
    pad_mode=VALID,
)
case(
    "CONV2D_TRANSPOSE",
    [IMAGE, const(DENSE), const(BIAS)],
    spread(DENSE, 2)[:, :12] + BIAS,
    strides=[2, 2],
    pad_mode=SAME,
)
case(
    "CONV2D_TRANSPOSE",
    [IMAGE, const(GROUPED), const(BIAS)],
    spread(GROUPED, 2)[:, 1:-1] + BIAS,
    strides=[2, 2],
    pad=[1, 2, 0, 1],
    output_paddings=[1],
    group=2,
)
case(
    "AVG_POOL",
    [IMAGE],
    np.nanmean(windows((3, 3), (1, 1, 1, 1), fill=np.nan), (4, 5)),
    kernel_size=[3, 3],
    pad_mode=SAME,
)
case("AVG_POOL", [IMAGE], IMAGE.mean((1, 2), keepdims=True), GLOBAL=True)
case(
    "MAX_POOL",
    [IMAGE],
    windows((2, 2), (0, 0, 0, 1), (2, 2), fill=-np.inf).max((4, 5)),
    kernel_size=[2, 2],
    stride=[2, 2],
    round_mode=int32(1),
)
case("MAX_POOL", [IMAGE], IMAGE.max((1, 2), keepdims=True), GLOBAL=True)

WEIGHTS = normal(8, 12)
case("FULL_CONNECTION", [X, const(WEIGHTS), const(BIAS)], X.reshape(2, 12) @ WEIGHTS.T + BIAS, has_bias=True)
case("FULL_CONNECTION", [X, const(WEIGHTS[:, :4])], (X @ WEIGHTS[:, :4].T).clip(0), axis=2, activationtype=RELU)
case("MATMUL", [X, Y], X @ Y.transpose(0, 2, 1), transpose_b=True)
case("MATMUL", [X, Y], (X.transpose(0, 2, 1) @ Y).clip(0), transpose_a=True, activation_type=RELU)

for mode, row in enumerate([[0, 2, 4, 4], [0, 4 / 3, 8 / 3, 4], [0, 1, 3, 4]]):
    case(
        "RESIZE_BILINEAR",
        [f32([0, 4]).reshape(1, 1, 2, 1)],
        f32([row, row]).reshape(1, 2, 4, 1),
        new_height=2,
        new_width=4,
        coordinate_transform_mode=int8(mode),
    )


def lstm(steps, input_weights, hidden_weights, bias, hidden, cell):
    rows = []
    for x in steps:
        i, o, f, g = np.split(x @ input_weights.T + hidden @ hidden_weights.T + bias.reshape(2, -1).sum(0), 4, -1)
        cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
        hidden = sigmoid(o) * np.tanh(cell)
        rows.append(hidden)
    return np.stack(rows), hidden, cell


LSTM_OPERANDS = [normal(2, 20, 4), normal(2, 20, 5), normal(2, 40), normal(2, 3, 5), normal(2, 3, 5)]
FORWARD = lstm(Y, *(each[0] for each in LSTM_OPERANDS))
BACKWARD = lstm(Y[::-1], *(each[1] for each in LSTM_OPERANDS))
case(
    "LSTM",
    [Y, *map(const, LSTM_OPERANDS)],
    (np.concatenate([FORWARD[0], BACKWARD[0][::-1]], -1), *(np.stack([FORWARD[i], BACKWARD[i]]) for i in (1, 2))),
    bidirectional=True,
    has_bias=True,
    hidden_size=5,
    num_layers=1,
)

# Box 1 moves onto box 0, and box 2 doubles its height. The first column of scores is the background's.
ANCHORS = f32([[0.5, 0.5, 1, 1], [0.5, 1.5, 1, 1], [5, 5, 1, 1]])
OFFSETS = f32([[[0, 0, 0, 0], [0, -8, 0, 0], [10, 0, 5 * math.log(2), 0]]])
DETECTOR = [OFFSETS, f32([[[1, 0.9, 0.1], [1, 0.2, 0.8], [1, 0.1, 0.5]]]), const(ANCHORS)]
DETECTING = {"scale": [5.0, 4, 8, 10], "nms_iou_threshold": 0.5, "nms_score_threshold": 0.5, "num_classes": 2}
UNIT, TALL = [0, 0, 1, 1], [5, 4.5, 7, 5.5]
case(
    "DETECTION_POST_PROCESS",
    DETECTOR,
    (f32([[UNIT, TALL, [0] * 4]]), f32([[0, 1, 0]]), f32([[0.9, 0.5, 0]]), f32([2])),
    max_detections=3,
    **DETECTING,
)
case(
    "DETECTION_POST_PROCESS",
    DETECTOR,
    (f32([[UNIT, UNIT, TALL]]), f32([[0, 1, 1]]), f32([[0.9, 0.8, 0.5]]), f32([3])),
    max_detections=3,
    detections_per_class=2,
    use_regular_nms=True,
    **DETECTING,
)

# Codes.

CODES = RANDOM.integers(-128, 128, (2, 3), int8)
case("QUANT_DTYPE_CAST", [f32([-1, 0.26, 900])], Operand(int8([1, 4, 127]), False, [0.5], [3]), src_t=11, dst_t=2)
case("QUANT_DTYPE_CAST", [Operand(CODES, False, [1, 2, 4], [0, 1, 2])], (f32(CODES) - [0, 1, 2]) * [1, 2, 4], axis=1)
case(
    "CONV2D",
    [
        Operand(int8([3, 5]).reshape(1, 1, 1, 2), False, [0.5], [1]),
        Operand(int8([[1, 2], [-3, 4]]).reshape(2, 1, 1, 2), True, [1, 0.25], [0, 0]),
        const([4, 6]),
    ],
    Operand(int8([7 * 4 - 2, 2 * 4 - 2]).reshape(1, 1, 1, 2), False, [0.25], [-2]),
)

# Movement.

PADDINGS = [[0, 0], [1, 2], [2, 0]]
case("PAD", [X, const(PADDINGS)], np.pad(X, PADDINGS, constant_values=2.5), constant_value=2.5)
case("PAD", [X, const(PADDINGS)], np.pad(X, PADDINGS, "reflect"), padding_mode=int32(1))
case("PAD", [X, int32(PADDINGS)], np.pad(X, PADDINGS, "symmetric"), padding_mode=int32(2))
case("CONCAT", [X, Y, X], np.concatenate([X, Y, X], 1), axis=1)
case("STACK", [X, Y], np.stack([X, Y], -1), axis=-1)
case("SPLIT", [X], tuple(np.split(X, 2, 2)), axis=2, output_num=2)
case("SPLIT", [X], (X[:, :1], X[:, 1:]), axis=1, size_splits=[1, 2])
case("UNSTACK", [X], tuple(X.swapaxes(0, 1)), axis=1)
case("EXPAND_DIMS", [X, const([-1])], X[..., None])
case("UNSQUEEZE", [X], X[:, None], axis=1)
case("SQUEEZE", [X[:, None, None]], X[:, None], axis=[0, 1])
case("FLATTEN", [X], X.reshape(6, 4), axis=2)
case("RESHAPE", [X, const([-1, 6])], X.reshape(4, 6))
case("RESHAPE", [X, int32([4, 6])], X.reshape(4, 6))
case("TRANSPOSE", [X, const([2, 0, 1])], X.transpose(2, 0, 1))
case("SHAPE", [X], int32([2, 3, 4]))
case("RANK", [X], int32([3]))
case("FILL", [f32([7]), const([2, 3])], np.full((2, 3), 7.0))
case("CONSTANT_OF_SHAPE", [int32([2, 3])], np.full((2, 3), 7, int32), data_type=NN.INT32, value=[7.0])
case("RANGE", [ROW], f32([1, 4, 7]), start=1, limit=8, delta=3)
case("BROADCAST_TO", [ROW], np.tile(ROW, (3, 1)), shape=[3, -1])
case("TILE", [X, const([2, 1, 1, 2])], np.tile(X, (2, 1, 1, 2)))
case("TILE", [X, const([2])], np.tile(X, (1, 2, 1)), dims=[1])
case("GATHER", [X, int32([[2, 0]]), const([1])], X[:, [[2, 0]]])
case("GATHER_ND", [X, int32([[1, 2], [0, 0]])], X[[1, 0], [2, 0]])
case("ONE_HOT", [int32([2, 0]), const([3]), f32([5]), f32([-1])], f32([[-1, -1, 5], [5, -1, -1]]))
case("SCATTER_ND", [int32([[2], [0]]), f32([[1, 2], [3, 4]]), const([3, 2])], f32([[3, 4], [0, 0], [1, 2]]))
case("SPARSE_TO_DENSE", [int32([[0, 1], [1, 0]]), f32([5, 6]), const([2, 2])], f32([[0, 5], [6, 0]]))
case("SLICE", [X, const([1, 0, 1]), const([1, -1, 2])], X[1:2, :, 1:3])
case("SLICE", [X, int32([1]), int32([2])], X[..., 1:3], axes=[2])
case("CROP", [X, const([2, 2, 2])], X[:, 1:3, 2:4], axis=1, offset=[1, 2])
case("CROP", [X, const(Y[:1, :2, :3])], X[1:2, 1:3, 1:4], offset=[1])
BOUNDS = [const([1, 0, 3]), const([2, 2, 0]), const([1, 1, -2])]
case("STRIDED_SLICE", [X, *BOUNDS], X[:2, 0:, 3:0:-2], begin_mask=1, end_mask=2)
case("STRIDED_SLICE", [X, *BOUNDS], X[..., None, 3], ellipsis_mask=1, new_axis_mask=2, shrink_axis_mask=4)

EVEN = IMAGE[:, :, :4]
PHASES = list(itertools.product(range(2), repeat=2))
DEEP = np.concatenate([EVEN[:, i::2, j::2] for i, j in PHASES], -1)
case("SPACE_TO_DEPTH", [EVEN], DEEP, block_size=2)
case("DEPTH_TO_SPACE", [DEEP], EVEN, block_size=2)
CHANNELS_OUTSIDE = np.stack([EVEN[:, i::2, j::2] for i, j in PHASES], -1).reshape(DEEP.shape)
case("DEPTH_TO_SPACE", [CHANNELS_OUTSIDE], EVEN, block_size=2, mode=int32(1))
MARGINS = [[0, 0], [1, 0]]
WIDENED = np.pad(IMAGE, [(0, 0), *MARGINS, (0, 0)])
BATCHED = np.concatenate([WIDENED[:, i::3, j::2] for i in range(3) for j in range(2)])
NCHW = (0, 3, 1, 2)
case("SPACE_TO_BATCH_ND", [IMAGE], BATCHED, block_shape=[3, 2], paddings=MARGINS)
case("SPACE_TO_BATCH_ND", [IMAGE.transpose(NCHW)], BATCHED.transpose(NCHW), block_shape=[3, 2], paddings=MARGINS)
case("BATCH_TO_SPACE_ND", [BATCHED], IMAGE, blocksize=[3, 2], crops=MARGINS)
