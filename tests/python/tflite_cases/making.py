"""The list of cases, and seeded operands for them."""

import itertools
from dataclasses import dataclass

import numpy as np

from tflite_models import (
    REFERENCE,
    Graph,
    Op,
    Tensor,
    fed,
    nibbles,
    stored,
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
