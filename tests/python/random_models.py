"""Seeded random ONNX models, with ONNX Runtime's results.

Nodes are proposed with little care for validity. One is kept if ONNX Runtime runs it for every draw of the free sizes,
and a small change to its inputs changes its result only a little, so that two right answers must be close.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from onnx_forms import with_free_sizes
from operator_cases import i64, make_graph, make_model, open_unoptimized
from support import f32

DRAWS = 3
LARGEST_TENSOR = 5000
NUDGE = 2e-5
LARGEST_GAIN = 8
ONNXRUNTIME_ERRORS = (errors.Fail, errors.InvalidArgument, errors.InvalidGraph, errors.RuntimeException)

UNARY = """Abs Ceil Celu Cos Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity LeakyRelu Log Mish Neg Reciprocal
    Relu Relu Round Selu Sigmoid Sign Sin Softplus Softsign Sqrt Tanh ThresholdedRelu"""
BINARY = "Add Add Add Div Max Mean Min Mul Mul PRelu Pow Sub Sum"
REDUCTIONS = "L1 L2 LogSumExp Max Mean Min Prod Sum SumSquare"


class RejectedError(Exception):
    pass


def require(condition):
    if not condition:
        raise RejectedError


def magnitude(array):
    return max(1.0, float(np.abs(array).max(initial=0)))


class RandomModel:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants = [], {}
        self.values = {}
        """Each name's array in each draw."""
        self.inputs = self._draw_inputs()
        for _ in range(self.integer(4, 24)):
            self._try_to_grow()
        computed = [name for node in self.nodes for name in node.output] or ["x0"]
        self.outputs = list(dict.fromkeys([computed[-1], *(x for x in computed if self.chance(0.2))]))

    def model(self):
        weights = [numpy_helper.from_array(array, name) for name, array in self.constants.items()]
        graph = make_graph(self.nodes, [], self.outputs, initializer=weights)
        graph.input.extend(self.inputs)
        return make_model(graph)

    def draw(self, index, names):
        return {name: self.values[name][index] for name in names}

    def chance(self, probability):
        return self.random.random() < probability

    def integer(self, least, most):
        return int(self.random.integers(least, most + 1))

    def pick(self, items):
        require(items)
        return items[self.integer(0, len(items) - 1)]

    def weights(self, *shape):
        return f32(self.random.uniform(-1, 1, shape))

    def shape(self, name):
        """With None for the sizes that vary."""
        sizes = zip(*(array.shape for array in self.values[name]), strict=True)
        return [each[0] if len(set(each)) == 1 else None for each in sizes]

    def rank(self, name):
        return self.values[name][0].ndim

    def axis(self, name):
        return self.pick(range(-self.rank(name), self.rank(name)))

    def filled_axis(self, name):
        """For operators to which the standard gives no result on an empty axis."""
        axis = self.axis(name)
        require(all(array.shape[axis] > 0 for array in self.values[name]))
        return axis

    def fixed_size(self, name, axis):
        require(-self.rank(name) <= axis < self.rank(name) and self.shape(name)[axis])
        return self.shape(name)[axis]

    def floats(self):
        return [name for name, arrays in self.values.items() if arrays[0].dtype == np.float32]

    def add(self, operator, *operands, outputs=1, **attributes):
        """Operands are names, or arrays for constants. Gives the first result's name."""
        names = [x if isinstance(x, str) else f"c{len(self.nodes)}_{i}" for i, x in enumerate(operands)]
        constants = {name: np.asarray(x) for name, x in zip(names, operands, strict=True) if name is not x}
        results = [f"v{len(self.nodes)}_{i}" for i in range(outputs)]
        node = helper.make_node(operator, names, results, **attributes)
        draws = self._evaluate(node, constants)
        self.nodes.append(node)
        self.constants |= constants
        self.values |= dict(zip(results, zip(*draws, strict=True), strict=True))
        return results[0]

    def _draw_inputs(self):
        free = {symbol: self.random.choice(10, DRAWS, replace=False) + self.chance(0.8) for symbol in "NHW"}
        shapes = []
        for index in range(self.integer(1, 2)):
            rank = self.pick([0, 1, 2, 2, 3, 3, 4, 4, 4])
            sizes = [self.pick("NHW") if self.chance(0.3) else self.pick([1, 2, 3, 4, 5, 8, 17]) for _ in range(rank)]
            shapes.append(shapes[0] if shapes and self.chance(0.5) else sizes)
            drawn = ([free[size][draw] if size in free else size for size in shapes[-1]] for draw in range(DRAWS))
            self.values[f"x{index}"] = [f32(2 * self.weights(*shape)) for shape in drawn]
        return [helper.make_tensor_value_info(f"x{index}", 1, shape) for index, shape in enumerate(shapes)]

    def _try_to_grow(self):
        floats = self.floats()
        try:
            self.pick(STEPS)(self, floats[-1] if self.chance(0.7) else self.pick(floats))
        except RejectedError:
            return

    def _evaluate(self, node, constants):
        # An operand that stands twice is nudged twice, which shows that x / x is unstable near zero.
        fed = {f"operand{i}": name for i, name in enumerate(node.input) if name in self.values}
        alone = onnx.NodeProto.FromString(node.SerializeToString())
        alone.input[:] = [f"operand{i}" if name in self.values else name for i, name in enumerate(node.input)]
        draws = [{key: self.values[name][index] for key, name in fed.items()} for index in range(DRAWS)]
        model, _ = with_free_sizes(make_model(make_graph([alone], draws[0] | constants, node.output)), {})
        try:
            session = open_unoptimized(model)
            return [self._run_if_stable(session, feeds, constants) for feeds in draws]
        except ONNXRUNTIME_ERRORS as error:
            raise RejectedError from error

    def _run_if_stable(self, session, feeds, constants):
        results = session.run(None, feeds | constants)
        require(all(y.size <= LARGEST_TENSOR and y.ndim <= 6 and np.all(np.abs(y) < 1000) for y in results))
        floats = {name: x for name, x in feeds.items() if x.dtype == np.float32}
        nudges = {name: NUDGE * magnitude(x) * self.weights(*x.shape) for name, x in floats.items()}
        for sign in (1, -1):
            nudged = {name: f32(x + sign * nudges[name]) for name, x in floats.items()}
            for y, other in zip(results, session.run(None, feeds | nudged | constants), strict=True):
                require(np.allclose(y, other, rtol=0, atol=LARGEST_GAIN * NUDGE * magnitude(y)))
        return results


def partner(m, x):
    """Another value, or a constant that broadcasts to `x`."""
    if m.chance(0.5):
        return m.pick(m.floats()[-4:])
    return m.weights(*(size if size and m.chance(0.6) else 1 for size in m.shape(x)[m.integer(0, m.rank(x)) :]))


def activate(m, x):
    if m.chance(0.15):
        return m.add("Clip", x, f32(m.pick([-1, 0])), f32(m.pick([0.5, 6])))
    return m.add(m.pick(UNARY.split()), x)


def combine(m, x):
    return m.add(m.pick(BINARY.split()), *[x, partner(m, x)][:: m.pick([1, 1, -1])])


def choose(m, x):
    test = m.add(m.pick(["Greater", "Less", "GreaterOrEqual", "LessOrEqual"]), x, partner(m, x))
    return m.add("Where", test, x, partner(m, x)) if m.chance(0.7) else m.add("Cast", test, to=1)


def transpose(m, x):
    require(m.rank(x) > 0)
    return m.add("Transpose", x, perm=m.random.permutation(m.rank(x)).tolist())


def regroup(m, x):
    match m.integer(0, 4):
        case 0:
            return m.add("Flatten", x, axis=m.axis(x))
        case 1:
            return m.add("Unsqueeze", x, i64([m.integer(0, m.rank(x))]))
        case 2:
            return m.add("Squeeze", x, i64([m.axis(x)]))
        case 3:
            return m.add("Reshape", x, i64([0] * m.integer(0, 2) + m.pick([[-1], [2, -1], [-1, 2], [-1, 1]])))
    leading = m.add("Shape", x, end=m.axis(x))
    return m.add("Reshape", x, m.add("Concat", leading, i64([-1]), axis=0))


def cut(m, x):
    if m.chance(0.3):
        return m.add("Split", x, axis=m.axis(x), num_outputs=2, outputs=2)
    bounds = m.pick([(0, 2), (1, 99), (-3, -1), (1, -1), (-99, 3), (2, 2)])
    step = m.pick([1, 1, 2, -1, -2])
    return m.add("Slice", x, *(i64([value]) for value in [*bounds[:: np.sign(step)], m.axis(x), step]))


def join(m, x):
    parts = [x, *(m.pick(m.floats()[-3:]) for _ in range(m.integer(0, 2)))]
    axis = m.axis(x)
    for arrays in zip(*(m.values[part] for part in parts), strict=True):  # ONNX Runtime does not check empty parts.
        require(len({array.ndim for array in arrays}) == 1)
        require(len({tuple(np.delete(array.shape, axis)) for array in arrays}) == 1)
    return m.add("Concat", *parts, axis=axis)


def repeat(m, x):
    if m.chance(0.5):
        return m.add("Expand", x, m.add("Shape", m.pick(m.floats())))
    return m.add("Tile", x, i64([m.pick([1, 1, 2]) for _ in range(m.rank(x))]))


def pad(m, x):
    mode = m.pick(["constant", "constant", "edge", "reflect", "wrap"])
    amounts = i64([m.integer(0, 2), m.integer(0, 2)])
    return m.add("Pad", x, amounts, f32(m.pick([0, 0, 1])), i64([m.axis(x)]), mode=mode)


def gather(m, x):
    return m.add("Gather", x, m.random.integers(-2, 2, m.pick([(), (1,), (3,), (2, 2)])), axis=m.axis(x))


def summarize(m, x):
    kind = m.pick(REDUCTIONS.split())
    axis = m.filled_axis if kind == "Mean" else m.axis
    axes = i64(sorted({axis(x) % m.rank(x) for _ in range(m.integer(1, 2))}))
    return m.add("Reduce" + kind, x, axes, keepdims=m.integer(0, 1))


def scan(m, x):
    match m.integer(0, 3):
        case 0:
            return m.add("CumSum", x, i64(m.axis(x)), exclusive=m.integer(0, 1), reverse=m.integer(0, 1))
        case 1:
            return m.add("TopK", x, i64([m.integer(1, 2)]), axis=m.axis(x), largest=m.integer(0, 1), outputs=2)
        case 2:
            return m.add("Trilu", x, i64(m.integer(-1, 1)), upper=m.integer(0, 1))
    axis = m.filled_axis(x)
    return m.add("GatherElements", x, m.add(m.pick(["ArgMax", "ArgMin"]), x, axis=axis), axis=axis)


def normalize(m, x):
    operator = m.pick(["Softmax", "LogSoftmax", "Layer", "Batch", "Instance"])
    if operator.endswith("Softmax"):
        return m.add(operator, x, axis=m.axis(x))
    size = m.fixed_size(x, -1 if operator == "Layer" else 1)
    statistics = [m.weights(size), 1.5 + m.weights(size)] if operator == "Batch" else []
    return m.add(operator + "Normalization", x, m.weights(size), m.weights(size), *statistics, epsilon=1e-2)


def multiply(m, x):
    if m.chance(0.3):
        order = [*range(m.rank(x) - 2), m.rank(x) - 1, m.rank(x) - 2]
        return m.add("MatMul", x, m.add("Transpose", m.pick(m.floats()[-3:]), perm=order))
    depth, columns = m.fixed_size(x, -1), m.pick([1, 3, 8, 33])
    if m.rank(x) == 2 and m.chance(0.5):
        return m.add("Gemm", x, m.weights(columns, depth), m.weights(columns), transB=1, alpha=0.5, beta=2.0)
    return m.add("MatMul", x, m.weights(depth, columns))


def window(m, x):
    require(m.rank(x) >= 3 and all(0 not in array.shape[1:] for array in m.values[x]))  # ONNX Runtime would crash.
    sizes = [m.pick([1, 2, 3, 3]) for _ in range(m.rank(x) - 2)]
    pads = [m.integer(0, size - 1) for size in sizes * 2]
    return {"kernel_shape": sizes, "strides": [m.pick([1, 1, 2]) for _ in sizes], "pads": pads}


def convolve(m, x):
    how, channels = window(m, x), m.fixed_size(x, 1)
    groups = m.pick([1, 1, channels])
    filters = m.pick([1, 3, 8]) if groups == 1 else channels
    if m.chance(0.2):
        weights = m.weights(channels, filters // groups, *how["kernel_shape"])
        return m.add("ConvTranspose", x, weights, group=groups, **how)
    weights = m.weights(filters, channels // groups, *how["kernel_shape"])
    dilations = [m.pick([1, 1, 2]) for _ in how["strides"]]
    return m.add("Conv", x, weights, m.weights(filters), group=groups, dilations=dilations, **how)


def pool(m, x):
    how = window(m, x)
    # The standard does not say what a window gives that is larger than the image.
    require(all(np.all(np.array(array.shape[2:]) >= how["kernel_shape"]) for array in m.values[x]))
    match m.integer(0, 2):
        case 0:
            return m.add("MaxPool", x, ceil_mode=m.integer(0, 1), **how)
        case 1:
            return m.add("AveragePool", x, count_include_pad=m.integer(0, 1), **how)
    return m.add(m.pick(["GlobalAveragePool", "GlobalMaxPool"]), x)


def resize(m, x):
    scales = [1] * (m.rank(x) - 2) + [m.pick([0.5, 1, 2, 3]), m.pick([1.5, 2])]
    mapping = m.pick(["half_pixel", "asymmetric"])
    return m.add("Resize", x, "", f32(scales), mode="linear", coordinate_transformation_mode=mapping)


def quantize(m, x):
    coding = f32(m.pick([0.11, 0.37])), m.pick([np.uint8(0), np.uint8(128), np.int8(0), np.int8(-5)])
    rounded = m.add("DequantizeLinear", m.add("QuantizeLinear", x, *coding), *coding)
    codes = m.random.integers(-127, 128, (m.fixed_size(x, -1), m.pick([2, 9])), np.int8)
    return m.add("MatMul", rounded, m.add("DequantizeLinear", codes, f32(0.004)))


STEPS = [activate, combine, convolve, multiply, regroup, transpose] * 2
STEPS += [choose, cut, gather, join, normalize, pad, pool, quantize, repeat, resize, scan, summarize]
