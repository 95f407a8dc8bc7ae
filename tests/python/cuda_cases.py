"""Small seeded models that reach each kernel of the CUDA device, at sizes on both sides of its tiles' edges."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    body: str
    """Nodes in ONNX's text form. Those whose names start with "y" are the outputs."""
    inputs: dict
    """By name: an array, or the shape of one to draw."""
    weights: dict

    def model(self):
        text = f'<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]> case () => () {{ {self.body} }}'
        model = onnx.parser.parse_model(text)
        graph = model.graph
        for name, array in self.feeds().items():
            dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(helper.make_tensor_value_info(name, dtype, array.shape))
        for name, array in draw(self.weights, seed=1, as_weights=True).items():
            graph.initializer.append(numpy_helper.from_array(array, name))
        names = [name for node in graph.node for name in node.output if name.startswith("y")]
        graph.output.extend(map(helper.make_empty_tensor_value_info, names))
        return model.SerializeToString()

    def feeds(self, seed=0):
        return draw(self.inputs, seed)


def draw(specs, seed, as_weights=False):
    random = np.random.default_rng(seed)

    def array(spec):
        if not isinstance(spec, tuple):
            return np.asarray(spec)
        scale = (np.prod(spec) / spec[0]) ** -0.5 if as_weights else 1
        return (random.standard_normal(spec) * scale).astype(np.float32)

    return {name: array(spec) for name, spec in specs.items()}


def case(name, body, weights=None, **inputs):
    return Case(name, body, inputs, weights or {})


def conv(name, image, filters, attributes="", residual=None):
    body = f"c = Conv {attributes} (x, w, b) " + ("s = Add(c, r) y = Relu(s)" if residual else "y = Relu(c)")
    return case(name, body, {"w": filters, "b": filters[:1]}, x=image, **({"r": residual} if residual else {}))


def conv_chain(name, image, channels, attributes):
    """Between other convolutions, where operands are channels-last and a library can fuse the last steps."""
    body = f"""a = Conv(x, w0) c = Conv <pads = [1, 1, 1, 1]> (a, w1, b) s = Add(c, a) r = Relu(s)
               d = Conv {attributes} (r, w2) g = Sigmoid(d) y = Conv(g, w3, b)"""
    square = (channels, channels, 3, 3)
    weights = {"w0": (channels, image[1], 1, 1), "w1": square, "w2": square, "w3": (channels, channels, 1, 1)}
    return case(name, body, {**weights, "b": (channels,)}, x=image)


def linear(name, rows, depth, columns):
    body = "p = MatMul(x, w) s = Add(p, b) y = Gelu(s)"
    return case(name, body, {"w": (depth, columns), "b": (columns,)}, x=(rows, depth))


def attention(name, batch, heads, queries, keys, depth, value_depth=None, mask=None):
    body = f"""t = Transpose <perm = [0, 1, 3, 2]> (k) p = MatMul(q, t) s = Mul(p, scale)
               m = {"Identity(s)" if mask is None else "Add(s, mask)"} w = Softmax(m) y = MatMul(w, v)"""
    sizes = {"q": (queries, depth), "k": (keys, depth), "v": (keys, value_depth or depth)}
    inputs = {name: (batch, heads, *size) for name, size in sizes.items()} | ({} if mask is None else {"mask": mask})
    return case(name, body, {"scale": np.float32(depth**-0.5)}, **inputs)


def recurrent(op, gates, attributes="", lengths=None):
    """Both directions over 5 steps of 3 sequences, with 37 hidden values."""
    weights = {"w": (2, gates * 37, 11), "r": (2, gates * 37, 37), "b": (2, 2 * gates * 37)}
    inputs = {"x": (5, 3, 11), "h": (2, 3, 37)} | ({"n": np.int32(lengths)} if lengths else {})
    results, states = "y0, y1", "h"
    if op == "LSTM":
        results, states = "y0, y1, y2", "h, c, p"
        inputs["c"], weights["p"] = (2, 3, 37), (2, 3 * 37)
    settings = f'<hidden_size = 37, direction = "bidirectional" {attributes}>'
    body = f"""{results} = {op} {settings} (x, w, r, b, {"n" if lengths else '""'}, {states})"""
    return case(f"{op.lower()}{'_with_lengths' if lengths else ''}", body, weights, **inputs)


def chain(operators):
    return " ".join(f"y{i} = {op}(x)" for i, op in enumerate(operators.split()))


INTEGERS = np.random.default_rng(2).integers(-99, 99, (7, 45))
DIVISORS = np.where(INTEGERS[::-1] == 0, -1, INTEGERS[::-1])
CAUSAL = np.triu(np.full((150, 150), -np.inf, np.float32), 1)[None, None]
PADDING = np.where(np.arange(70) < [[70], [3]], 0, np.finfo(np.float32).min).astype(np.float32)[:, None, None]

CASES = [
    case("activations", chain("Sigmoid Tanh Erf Softplus Elu HardSwish HardSigmoid Gelu LeakyRelu Mish"), x=(3, 101)),
    case("rounding", chain("Floor Ceil Round Sign Abs Neg IsNaN Exp Sin Cos Atan Sinh Cosh Asinh"), x=(3, 100)),
    case("broadcasts", "s = Add(a, b) m = Mul(s, c) y = Max(m, a)", a=(4, 1, 24), b=(5, 1), c=(4, 5, 24)),
    case("selection", "l = Less(a, b) n = Not(l) y0 = Where(n, a, b) y1 = Cast <to = 7> (a)", a=(9, 33), b=(33,)),
    case("integers", "y0 = Div(a, b) y1 = Mod(a, b) y2 = Mul(a, b) y3 = BitwiseXor(a, b)", a=INTEGERS, b=DIVISORS),
    case("bytes_wrap", "m = Mul(a, a) y = Sub(m, b)", a=INTEGERS.astype(np.int8), b=DIVISORS.astype(np.int8)),
    case("doubles", "d = Cast <to = 11> (x) e = Exp(d) y = ReduceMean(e)", x=(17, 31)),
    case("halves", "y = Mul(x, x)", x=(INTEGERS / 7).astype(np.float16)),
    case(
        "nested_views",
        "r = Relu(x) t = Transpose <perm = [2, 0, 1]> (r) f = Reshape(t, shape) y = Slice(f, start, end, axes, step)",
        {"shape": [12, 40], "start": [10, 3], "end": [0, 39], "axes": [0, 1], "step": [-3, 2]},
        x=(6, 10, 8),
    ),
    case("joined", "r = Relu(a) y = Concat <axis = 1> (r, b, a)", a=(3, 8, 20), b=(3, 5, 20)),
    case("concat_of_products", "p = MatMul(a, w) y = Concat <axis = 1> (a, p, a)", {"w": (21, 13)}, a=(19, 21)),
    case("gather", "g = Gather <axis = 1> (x, i) y = Neg(g)", x=(3, 100, 8), i=INTEGERS),
    case(
        "gather_elements",
        "t = Transpose(x) y = GatherElements <axis = 1> (t, i)",
        x=(100, 9),
        i=INTEGERS.astype(np.int32),
    ),
    case(
        "gather_tuples",
        "y0 = GatherND <batch_dims = 1> (x, i) t = Transpose <perm = [1, 0, 2]> (i) y1 = GatherND(x, t)",
        x=(7, 8, 9, 6),
        i=INTEGERS[:, :44].reshape(7, 22, 2) % 14 - 7,
    ),
    case(
        "quantized",
        """e = Mul(x, range) y0 = QuantizeLinear <axis = 0> (e, s, signed) y1 = QuantizeLinear <axis = 0> (e, s, wide)
           y2 = DequantizeLinear <axis = 0> (y0, s, signed)""",
        {"range": np.float32(20), "s": np.float32([1e-4, 0.1, 2]), "signed": np.int8([0, -128, 9])}
        | {"wide": np.uint16([30000, 0, 65535])},
        x=(3, 100),
    ),
    case(
        "embedding",
        "g = Gather(w, i) y = LayerNormalization(g, s, b)",
        {"w": (99, 96), "s": (96,), "b": (96,)},
        i=INTEGERS,
    ),
    case("pad", 'y0 = Pad(x, p) y1 = Pad <mode = "reflect"> (x, p)', {"p": [0, 2, -1, 1, 3, 4]}, x=(4, 9, 12)),
    *(
        case(f"resize_{mode}", f'y = Resize <mode = "{mode}"> (x, "", "", s)', {"s": [2, 4, 23, 7]}, x=(2, 4, 10, 12))
        for mode in ("nearest", "linear", "cubic")
    ),
    case("shape_from_data", "s = Cast <to = 7> (n) r = Reshape(x, s) y = Softmax(r)", x=(6, 60), n=np.float32([9, 40])),
    case("cpu_in_the_middle", "r = Relu(x) n = NonZero(r) c = Cast <to = 1> (n) y = Sqrt(c)", x=(20, 30)),
    case("empty", "y0 = MatMul(a, b) y1 = Relu(a) y2 = Concat <axis = 0> (b, c)", a=(30, 0), b=(0, 40), c=(9, 40)),
    *(
        case(f"reduce_{'_'.join(map(str, axes))}", f"y = Reduce{op}(x, axes)", {"axes": axes}, x=(3, 70, 5, 44))
        for op, axes in [("Sum", [3]), ("Mean", [1, 2]), ("Max", [0, 2]), ("Min", [0]), ("Sum", [0, 1, 2, 3])]
    ),
    *(
        case(f"rows_{rows}x{size}", "y0 = LogSoftmax(x) y1 = LayerNormalization(x, s)", {"s": (size,)}, x=(rows, size))
        for rows, size in [(7, 5), (3, 768), (1100, 132), (2, 20011)]
    ),
    case("softmax_on_channels", "y = Softmax <axis = 1> (x)", x=(2, 21, 6, 7)),
    case(
        "max_pool", "y = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (x)", x=(2, 8, 13, 12)
    ),
    *(
        case(
            f"mean_pool_{padding}",
            f"""y = AveragePool <kernel_shape = [3, 2], strides = [2, 2], pads = [1, 0, 1, 1], ceil_mode = 1,
                                 count_include_pad = {padding}> (x)""",
            x=(2, 5, 10, 9),
        )
        for padding in (0, 1)
    ),
    conv("stem", (2, 3, 37, 41), (24, 3, 7, 7), "<strides = [2, 2], pads = [3, 3, 3, 3]>"),
    conv("pointwise", (1, 72, 14, 14), (100, 72, 1, 1), residual=(1, 100, 14, 14)),
    conv("deep", (1, 256, 7, 7), (70, 256, 3, 3), "<pads = [1, 1, 1, 1]>"),
    conv("wide", (2, 8, 70, 70), (130, 8, 2, 2), '<auto_pad = "SAME_UPPER">'),
    conv("dilated_1d", (3, 10, 100), (9, 10, 5), "<dilations = [3], pads = [2, 7]>"),
    conv("volume", (1, 4, 6, 7, 8), (6, 4, 2, 3, 3), "<strides = [1, 2, 1], pads = [1, 1, 0, 0, 1, 2]>"),
    conv("grouped", (2, 18, 9, 9), (12, 6, 3, 3), "<group = 3>"),
    conv("depthwise", (2, 24, 15, 14), (24, 1, 5, 5), "<group = 24, strides = [2, 1], pads = [2, 1, 2, 3]>"),
    case(
        "filters_as_input",
        "y0 = Conv(x, w) y1 = Conv <group = 6> (x, d)",
        x=(1, 6, 9, 9),
        w=(5, 6, 2, 2),
        d=(6, 1, 3, 3),
    ),
    case(
        "transposed",
        "y = ConvTranspose <strides = [2, 3], pads = [1, 0, 0, 1]> (x, w)",
        {"w": (6, 4, 3, 4)},
        x=(2, 6, 5, 7),
    ),
    linear("one_row", 1, 1003, 77),
    linear("three_rows", 3, 64, 130),
    linear("odd_product", 67, 131, 45),
    linear("deep_product", 100, 1500, 96),
    case("batched_product", "y = MatMul(a, b)", a=(2, 1, 37, 50), b=(3, 50, 21)),
    attention("attention", 2, 3, 70, 70, 64, mask=PADDING),
    attention("causal_attention", 1, 2, 150, 150, 32, mask=CAUSAL),
    attention("odd_attention", 2, 2, 9, 131, 21, value_depth=38),
    attention("deep_attention", 1, 1, 20, 40, 160),
    attention("decoding_attention", 2, 4, 1, 200, 64),
    attention("odd_thin_attention", 1, 2, 3, 150, 21, value_depth=70, mask=CAUSAL[:, :, 7:10]),
    case(
        "texts_of_two_lengths",
        """y0, y1, y2 = com.microsoft.GroupQueryAttention <num_heads = 4, kv_num_heads = 2>
                        (q, k, v, keys, values, last, total)""",
        q=(2, 1, 64),
        k=(2, 1, 32),
        v=(2, 1, 32),
        keys=(2, 2, 20, 16),
        values=(2, 2, 20, 16),
        last=np.int32([20, 7]),
        total=np.int32(21),
    ),
    recurrent("RNN", 1, ', activations = ["Relu", "Softsign"]'),
    recurrent("GRU", 3),
    recurrent("GRU", 3, ", linear_before_reset = 1, clip = 1.5", lengths=[5, 0, 2]),
    recurrent("LSTM", 4),
    recurrent("LSTM", 4, ", input_forget = 1", lengths=[1, 5, 0]),
]

# These are large enough for cuBLASLt and cuDNN, which cannot run without a GPU.
LIBRARY_CASES = [
    linear("large_product", 2100, 768, 1032),
    case(
        "large_residual_block",
        "a = MatMul(x, w) p = MatMul(a, w) q = Add(p, b) s = Add(q, a) r = Relu(s) y = MatMul(r, w)",
        {"w": (1024, 1024), "b": (1024,)},
        x=(2050, 1024),
    ),
    conv_chain("large_convolutions", (16, 8, 57, 55), 128, "<strides = [2, 2], pads = [1, 1, 1, 1]>"),
    conv_chain("large_dilation", (16, 8, 40, 40), 128, "<dilations = [2, 3], pads = [2, 3, 2, 3]>"),
    conv_chain("large_uneven_padding", (16, 8, 56, 56), 128, '<strides = [2, 2], auto_pad = "SAME_UPPER">'),
]
