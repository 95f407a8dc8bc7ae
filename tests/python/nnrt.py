"""libneural_network_runtime.so through ctypes, with the constants that its header declares."""

import ctypes
import re
from ctypes import POINTER, byref, c_size_t, c_uint32, c_void_p
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np

from support import BUILD, ROOT

HEADERS = "".join(path.read_text() for path in sorted((ROOT / "include" / "neural_network_runtime").glob("*.h")))
VALUES = {name: int(value) for name, value in re.findall(r"OH_NN_(\w+) = (\d+)", HEADERS)}
NN = SimpleNamespace(**VALUES)


def c_type(declaration):
    if "*" in declaration or "[" in declaration or "NN_On" in declaration:
        return c_void_p
    return c_size_t if "size_t" in declaration else ctypes.c_int


def open_library():
    """Each function that the headers declare, without its prefix."""
    library, functions = ctypes.CDLL(BUILD / "lib" / "libneural_network_runtime.so"), {}
    for result, name, parameters in re.findall(r"OH_NN_API (\S+)\s+OH_NN(\w+)\((.*?)\)", HEADERS, re.DOTALL):
        function = functions[name] = library[f"OH_NN{name}"]
        function.restype = c_type(result)
        function.argtypes = [c_type(each) for each in parameters.split(",") if each != "void"]
    return SimpleNamespace(**functions)


api = open_library()


class Indices(ctypes.Structure):
    _fields_ = (("data", POINTER(c_uint32)), ("size", c_uint32))


def indices(items):
    return byref(Indices((c_uint32 * len(items))(*items), len(items)))


def pointers(items):
    return (c_void_p * len(items))(*items)


def ok(code):
    assert code == NN.SUCCESS


def destroy(function, handle):
    function(byref(c_void_p(handle)))


def describe(dtype, shape):
    desc = api.TensorDesc_Create()
    ok(api.TensorDesc_SetDataType(desc, VALUES[np.dtype(dtype).name.upper()]))
    ok(api.TensorDesc_SetShape(desc, np.array(shape or [1], np.int32).ctypes, len(shape) or 1))
    return desc


def shape_of(desc):
    sizes, rank = POINTER(ctypes.c_int32)(), c_size_t()
    ok(api.TensorDesc_GetShape(desc, byref(sizes), byref(rank)))
    return tuple(sizes[: rank.value])


@dataclass
class Operand:
    """An array that is more than a plain input or output."""

    array: np.ndarray
    is_constant: bool = False
    scales: list = field(default_factory=list)
    zero_points: list = field(default_factory=list)


def as_operand(value):
    return value if isinstance(value, Operand) else Operand(np.asarray(value))


class Model:
    def __init__(self):
        self.handle, self.count = api.Model_Construct(), 0

    def add(self, dtype, shape):
        desc = describe(dtype, shape)
        ok(api.Model_AddTensorToModel(self.handle, desc))
        destroy(api.TensorDesc_Destroy, desc)
        self.count += 1
        return self.count - 1

    def add_operand(self, operand, *, dynamic=False):
        array = np.ascontiguousarray(operand.array)
        index = self.add(array.dtype, (-1, *array.shape[1:]) if dynamic and not operand.is_constant else array.shape)
        if operand.is_constant:
            ok(api.Model_SetTensorData(self.handle, index, array.ctypes, array.nbytes))
        if count := len(operand.scales):
            coding = api.QuantParam_Create()
            ok(api.QuantParam_SetScales(coding, np.array(operand.scales, np.float64).ctypes, count))
            ok(api.QuantParam_SetZeroPoints(coding, np.array(operand.zero_points, np.int32).ctypes, count))
            ok(api.Model_SetTensorQuantParams(self.handle, index, coding))
            destroy(api.QuantParam_Destroy, coding)
        return index

    def add_parameter(self, name, value):
        """Python's integers are int64, and its floats float32."""
        array = np.asarray(value)
        index = self.add_operand(Operand(array.astype(np.float32) if array.dtype == np.float64 else array, True))
        ok(api.Model_SetTensorType(self.handle, index, VALUES[name]))
        return index

    def add_operation(self, name, parameters, inputs, outputs):
        lists = map(indices, (parameters, inputs, outputs))
        return api.Model_AddOperation(self.handle, VALUES[f"OPS_{name}"], *lists)

    def finish(self, inputs, outputs):
        ok(api.Model_SpecifyInputsAndOutputs(self.handle, indices(inputs), indices(outputs)))
        ok(api.Model_Finish(self.handle))
        return self

    def available(self):
        flags, count = POINTER(ctypes.c_bool)(), c_uint32()
        ok(api.Model_GetAvailableOperations(self.handle, 0, byref(flags), byref(count)))
        return flags[: count.value]

    def compilation(self):
        return api.Compilation_Construct(self.handle)


def one_operation(name, inputs, outputs, parameters, *, dynamic=False):
    """A finished model. With `dynamic`, the first axis of each input and output is."""
    model, inputs = Model(), list(map(as_operand, inputs))
    reads = [model.add_operand(operand, dynamic=dynamic) for operand in inputs]
    writes = [model.add_operand(as_operand(operand), dynamic=dynamic) for operand in outputs]
    settings = [model.add_parameter(f"{name}_{suffix.upper()}", value) for suffix, value in parameters.items()]
    ok(model.add_operation(name, settings, reads, writes))
    return model.finish([index for index in reads if not inputs[index].is_constant], writes)


def memory_of(tensor, dtype):
    shape = shape_of(api.Tensor_GetTensorDesc(tensor))
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_byte * size).from_address(api.Tensor_GetDataBuffer(tensor)), dtype).reshape(shape)


def run(compilation, inputs, output_types, *, room=1 << 14):
    """The code of one run, and its outputs."""
    executor = api.Executor_Construct(compilation)
    descs = [describe(array.dtype, array.shape) for array in inputs]
    reads = [api.Tensor_Create(0, desc) for desc in descs]
    for tensor, array in zip(reads, inputs, strict=True):
        memory_of(tensor, array.dtype)[...] = array
    descs += [api.Executor_CreateOutputTensorDesc(executor, index) for index in range(len(output_types))]
    writes = [api.Tensor_CreateWithSize(0, desc, room) for desc in descs[len(inputs) :]]
    code = api.Executor_RunSync(executor, pointers(reads), len(reads), pointers(writes), len(writes))
    outputs = [memory_of(*each).copy() for each in zip(writes, output_types, strict=True) if code == NN.SUCCESS]
    for function, handles in [(api.Tensor_Destroy, reads + writes), (api.TensorDesc_Destroy, descs)]:
        for handle in handles:
            destroy(function, handle)
    destroy(api.Executor_Destroy, executor)
    return code, outputs
