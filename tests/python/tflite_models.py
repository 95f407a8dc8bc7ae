"""Writes small TFLite files with LiteRT's own schema, and runs files on LiteRT."""

import re
from dataclasses import dataclass, field

import flatbuffers
import numpy as np
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema

REFERENCE = litert.OpResolverType.BUILTIN_REF
OPTIMIZED = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
XNNPACK = litert.OpResolverType.AUTO


@dataclass(eq=False)
class Tensor:
    """Computed, unless it is fed, has data or is a variable. Shapes are left empty, as some writers leave them."""

    dtype: object = np.float32  # Or the format's name for a type that NumPy lacks.
    scale: object = None
    zero_point: object = 0
    axis: int = 0
    shape: tuple = ()
    fed: np.ndarray | None = None
    data: bytes | None = None
    name: str | None = None
    fields: dict = field(default_factory=dict)  # Of the schema's TensorT.


def fed(array, scale=None, zero_point=0, **more):
    array = np.asarray(array)
    return Tensor(array.dtype, scale, zero_point, shape=array.shape, fed=array, **more)


def stored(array, scale=None, zero_point=0, **more):
    array = np.asarray(array)
    return Tensor(array.dtype, scale, zero_point, shape=array.shape, data=_serialized(array), **more)


def ints(*values):
    return stored(np.array(values, np.int32))


def scalar(value, dtype=np.int32):
    return stored(np.array(value, dtype))


def state(*shape, dtype=np.float32, scale=None, zero_point=0):
    return Tensor(dtype, scale, zero_point, shape=shape, fields={"isVariable": True})


def nibbles(codes, scale, **more):
    """Stored as int4."""
    padded = np.append(codes.ravel(), [0] * (codes.size % 2)).astype(np.uint8) & 15
    return Tensor("INT4", scale, shape=codes.shape, data=(padded[::2] | padded[1::2] << 4).tobytes(), **more)


@dataclass
class Op:
    name: str  # A custom operator's, if `options` is bytes.
    inputs: list
    outputs: list
    options: object = None
    intermediates: list = field(default_factory=list)


def options(table, **values):
    result = getattr(schema, f"{table}OptionsT")()
    for name, value in values.items():
        attribute = re.sub("_(.)", lambda match: match[1].upper(), name)
        assert hasattr(result, attribute), name
        setattr(result, attribute, value)
    return result


@dataclass
class Graph:
    """By default, it takes the tensors that are fed and gives what its last operator does."""

    ops: list
    inputs: list | None = None
    outputs: list | None = None

    def __post_init__(self):
        used = [t for op in self.ops for t in [*op.inputs, *op.outputs, *op.intermediates] if t is not None]
        if self.inputs is None:
            self.inputs = [tensor for tensor in dict.fromkeys(used) if tensor.fed is not None]
        if self.outputs is None:
            self.outputs = self.ops[-1].outputs
        self.tensors = list(dict.fromkeys([*self.inputs, *used, *self.outputs]))

    def ids(self, tensors):
        return [-1 if tensor is None else self.tensors.index(tensor) for tensor in tensors]

    def feed(self):
        return [tensor.fed for tensor in self.inputs]


def _serialized(array):
    if array.dtype.kind not in "SO":
        return array.tobytes()
    offsets = np.cumsum([4 * (array.size + 2), *map(len, array.flat)])
    return np.array([array.size, *offsets], np.int32).tobytes() + b"".join(array.flat)


def type_number(dtype):
    name = dtype if isinstance(dtype, str) else "STRING" if np.dtype(dtype).kind in "SO" else np.dtype(dtype).name
    return getattr(schema.TensorType, name.upper())


def _tensor_table(tensor, index, model):
    name = f"t{index}" if tensor.name is None else tensor.name
    table = schema.TensorT(shape=list(tensor.shape), type=type_number(tensor.dtype), name=name)
    if tensor.data is not None:
        table.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT(data=np.frombuffer(tensor.data, np.uint8)))
    if tensor.scale is not None:
        scale, zero_point = np.broadcast_arrays(np.atleast_1d(tensor.scale), tensor.zero_point)
        table.quantization = schema.QuantizationParametersT(
            scale=scale.tolist(), zeroPoint=zero_point.tolist(), quantizedDimension=tensor.axis
        )
    vars(table).update(tensor.fields)
    return table


def _operator_table(op, graph, model):
    table = schema.OperatorT(len(model.operatorCodes), graph.ids(op.inputs), graph.ids(op.outputs))
    table.intermediates = graph.ids(op.intermediates)
    is_custom = isinstance(op.options, bytes)
    number = getattr(schema.BuiltinOperator, "CUSTOM" if is_custom else op.name)
    version = 2 if op.name == "BROADCAST_TO" else 1  # The oldest that LiteRT has.
    model.operatorCodes.append(schema.OperatorCodeT(min(number, 127), op.name if is_custom else None, version, number))
    kind = type(op.options).__name__.removesuffix("T")
    if is_custom:
        table.customOptions = list(op.options)
    elif hasattr(schema.BuiltinOptions, kind):
        table.builtinOptionsType, table.builtinOptions = getattr(schema.BuiltinOptions, kind), op.options
    elif op.options is not None:
        table.builtinOptions2Type, table.builtinOptions2 = getattr(schema.BuiltinOptions2, kind), op.options
    return table


def model_table(*graphs, signatures=None):
    """`signatures` has the names of the inputs and of the outputs for each of the first subgraphs, by its own name."""
    model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()], signatureDefs=[])
    for graph in graphs:
        tensors = [_tensor_table(tensor, index, model) for index, tensor in enumerate(graph.tensors)]
        operators = [_operator_table(op, graph, model) for op in graph.ops]
        model.subgraphs.append(schema.SubGraphT(tensors, graph.ids(graph.inputs), graph.ids(graph.outputs), operators))
    for index, (name, (inputs, outputs)) in enumerate((signatures or {}).items()):
        graph = model.subgraphs[index]
        named = [list(map(schema.TensorMapT, *pair)) for pair in [(inputs, graph.inputs), (outputs, graph.outputs)]]
        model.signatureDefs.append(schema.SignatureDefT(*named, signatureKey=name, subgraphIndex=index))
    return model


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def write(*graphs, signatures=None):
    return pack(model_table(*graphs, signatures=signatures))


def unpack(content):
    return schema.ModelT.InitFromPackedBuf(content, 0)


class LiteRt:
    """Takes the inputs in order and gives the outputs in order, keeping its state from call to call."""

    def __init__(self, content, resolver=REFERENCE, **more):
        self.interpreter = litert.Interpreter(model_content=content, experimental_op_resolver_type=resolver, **more)

    def __call__(self, feed):
        interpreter = self.interpreter
        inputs = list(zip(interpreter.get_input_details(), feed, strict=True))
        for details, array in inputs:
            if tuple(details["shape"]) != array.shape:
                interpreter.resize_tensor_input(details["index"], array.shape)
        interpreter.allocate_tensors()
        for details, array in inputs:
            interpreter.set_tensor(details["index"], array)
        interpreter.invoke()
        return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]


def assert_close(found, expected, steps=0, tolerance=1e-5):
    """Floats within `tolerance` of the largest, and integers within `steps`."""
    if expected.dtype.kind in "SO":
        assert [text.encode() for text in found.flat] == list(expected.flat)
        return
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "fc":
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max(initial=0))
    else:
        np.testing.assert_allclose(found.astype(np.int64), expected.astype(np.int64), rtol=0, atol=steps)
