"""libneural_network_runtime.so: its operations, its return codes and its cache."""

import ctypes
from ctypes import POINTER, byref, c_size_t, c_uint32

import numpy as np
import pytest

import runnel
from nnrt import NN, VALUES, Model, api, as_operand, describe, destroy, indices, ok, one_operation, run, shape_of
from nnrt_cases import CASES, PADDINGS, X, Y, const
from support import DOUBLE, f32, save

pytestmark = pytest.mark.any_isa


def build(model):
    compilation = model.compilation()
    destroy(api.Model_Destroy, model.handle)
    ok(api.Compilation_Build(compilation))
    return compilation


def test_every_operation_has_a_case():
    operations = {name.removeprefix("OPS_") for name in VALUES if name.startswith("OPS_")}
    assert {case[0] for case in CASES} == operations
    assert len(operations) == 108


@pytest.mark.parametrize(("name", "inputs", "outputs", "parameters"), CASES, ids=[case[0] for case in CASES])
def test_operation(name, inputs, outputs, parameters):
    model = one_operation(name, inputs, outputs, parameters)
    assert model.available() == [True]
    fed = [operand.array for operand in map(as_operand, inputs) if not operand.is_constant]
    expected = [as_operand(output).array for output in outputs]
    code, found = run(build(model), fed, [output.dtype for output in expected])
    ok(code)
    for result, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("name", "inputs", "outputs", "parameters", "code"),
    [
        ("PAD", [X, Y], [X], {}, NN.INVALID_PARAMETER),
        ("PAD", [X, const(PADDINGS)], [X], {}, NN.INVALID_PARAMETER),
        ("ADD", [X, Y], [np.int32(X)], {}, NN.INVALID_PARAMETER),
        ("SOFTMAX", [X], [X], {}, NN.INVALID_PARAMETER),
        ("SPLIT", [X], [X[:, :2], X[:, 2:]], {"axis": 1}, NN.INVALID_PARAMETER),
        ("PAD", [X, const([[0, 0]] * 3)], [X], {"padding_mode": np.int32(3)}, NN.FAILED),
        ("TRANSPOSE", [X, np.int32([0, 1, 2])], [X], {}, NN.FAILED),
        ("TOP_K", [X, const([2])], [X, np.int32(X)], {"sorted": False}, NN.FAILED),
    ],
)
def test_operands_are_checked_when_the_model_is_compiled(capfd, name, inputs, outputs, parameters, code):
    model = one_operation(name, inputs, outputs, parameters)
    assert model.available() == [False]
    assert api.Compilation_Build(model.compilation()) == code
    assert "nnrt: operation 0" in capfd.readouterr().err


def test_a_model_checks_its_tensors():
    model, four = Model(), f32([1, 2, 3, 4]).ctypes
    for shape in [(0,), (-2,), (2**30,)]:
        assert api.Model_AddTensorToModel(model.handle, describe("float32", shape)) == NN.INVALID_PARAMETER
    fixed, dynamic = model.add("float32", (4,)), model.add("float32", (-1,))
    assert api.Model_SetTensorData(model.handle, dynamic, four, 16) == NN.OPERATION_FORBIDDEN
    for arguments in [(fixed, four, 12), (fixed, None, 16), (2, four, 16)]:
        assert api.Model_SetTensorData(model.handle, *arguments) == NN.INVALID_PARAMETER
    ok(api.Model_SetTensorData(model.handle, fixed, four, 16))
    assert api.Model_SetTensorData(model.handle, fixed, four, 16) == NN.INVALID_PARAMETER
    assert api.Model_SetTensorType(model.handle, fixed, 163) == NN.INVALID_PARAMETER


def test_a_model_checks_its_operations():
    model = Model()
    x, y, axis = model.add("float32", (4,)), model.add("float32", (4,)), model.add_parameter("SOFTMAX_AXIS", 0)
    assert api.Model_Finish(model.handle) == NN.OPERATION_FORBIDDEN
    for lists in [([], [], [y]), ([], [x], [x]), ([], [x], [9]), ([], [axis], [y]), ([axis], [x], [y])]:
        assert model.add_operation("RELU", *lists) == NN.INVALID_PARAMETER
    for name, inputs in [("CONV2D", [x] * 3), ("CAST", [x] * 2), ("LAYER_NORM", [x] * 3), ("CONCAT", [x] * 201)]:
        assert model.add_operation(name, [], inputs, [y]) == NN.INVALID_PARAMETER
    assert api.Model_AddOperation(model.handle, 109, *map(indices, ([], [x], [y]))) == NN.INVALID_PARAMETER
    ok(model.add_operation("RELU", [], [x], [y]))
    assert api.Compilation_Build(model.compilation()) == NN.OPERATION_FORBIDDEN

    model.finish([x], [y])
    changes = [
        model.add_operation("RELU", [], [x], [y]),
        api.Model_AddTensorToModel(model.handle, describe("float32", (1,))),
        api.Model_SetTensorData(model.handle, x, X.ctypes, 16),
        api.Model_SetTensorType(model.handle, x, NN.TENSOR),
        api.Model_SpecifyInputsAndOutputs(model.handle, indices([x]), indices([y])),
        api.Model_Finish(model.handle),
    ]
    assert set(changes) == {NN.OPERATION_FORBIDDEN}


def test_null_arguments_and_what_is_unsupported():
    unsupported = ("Async", "SetOn", "Fd", "WithMemory", "Buffer")
    for name, function in vars(api).items():
        result = function(*(None if kind is ctypes.c_void_p else 0 for kind in function.argtypes))
        if function.restype is ctypes.c_void_p:
            assert (result is None) == bool(function.argtypes), name
        elif "Destroy" not in name:
            assert result == (NN.UNSUPPORTED if any(part in name for part in unsupported) else NN.INVALID_PARAMETER)


def test_devices_and_descriptions():
    ids, count, name, kind, size = POINTER(c_size_t)(), c_uint32(), ctypes.c_char_p(), ctypes.c_int(), c_size_t()
    ok(api.Device_GetAllDevicesID(byref(ids), byref(count)))
    assert api.Device_GetAllDevicesID(byref(ids), byref(count)) == NN.INVALID_PARAMETER
    ok(api.Device_GetName(ids[0], byref(name)))
    ok(api.Device_GetType(ids[0], byref(kind)))
    assert (count.value, name.value, kind.value) == (1, b"Runnel-CPU", NN.CPU)
    assert api.Device_GetType(ids[0] + 1, byref(kind)) == NN.INVALID_PARAMETER

    ok(api.TensorDesc_GetByteSize(describe("float16", (2, 3)), byref(size)))
    assert size.value == 12
    dynamic = describe("float16", (-1, 3))
    assert (api.TensorDesc_GetElementCount(dynamic, byref(size)), size.value) == (NN.DYNAMIC_SHAPE, 0)
    assert api.Tensor_Create(0, dynamic) is None
    assert api.TensorDesc_SetShape(dynamic, np.ones(11, np.int32).ctypes, 11) == NN.INVALID_PARAMETER


def test_dynamic_shapes():
    compilation = build(one_operation("NEG", [X], [X], {}, dynamic=True))
    assert api.Compilation_Build(compilation) == NN.INVALID_PARAMETER
    assert api.Compilation_SetDevice(compilation, 0) == NN.OPERATION_FORBIDDEN
    executor = api.Executor_Construct(compilation)
    assert shape_of(api.Executor_CreateInputTensorDesc(executor, 0)) == (-1, 3, 4)
    least, most, rank = POINTER(c_size_t)(), POINTER(c_size_t)(), c_size_t()
    ok(api.Executor_GetInputDimRange(executor, 0, byref(least), byref(most), byref(rank)))
    assert (least[: rank.value], most[: rank.value]) == ([1, 3, 4], [2**31 - 1, 3, 4])
    for x in (X, X[:1]):
        np.testing.assert_array_equal(run(compilation, [x], [x.dtype])[1][0], -x, strict=True)
    for x, room in [(X, X.nbytes - 1), (X[:, :2], X.nbytes), (np.int32(X), X.nbytes)]:
        assert run(compilation, [x], [X.dtype], room=room)[0] == NN.INVALID_PARAMETER


def test_operations_come_in_any_order_and_a_false_assertion_fails_the_run():
    model = Model()
    x, absolute, y = (model.add("float32", (1,)) for _ in range(3))
    is_equal, unused = model.add("bool", (1,)), model.add("bool", (1,))
    ok(model.add_operation("ASSERT", [], [is_equal, x], [unused]))
    ok(model.add_operation("EQUAL", [], [x, absolute], [is_equal]))
    ok(model.add_operation("SQRT", [], [absolute], [y]))
    ok(model.add_operation("ABS", [], [x], [absolute]))
    compilation = build(model.finish([x], [y]))
    assert run(compilation, [f32([9])], ["float32"]) == (NN.SUCCESS, [3])
    assert run(compilation, [f32([-9])], ["float32"])[0] == NN.FAILED


class OldTensor(ctypes.Structure):
    _fields_ = (
        ("data_type", ctypes.c_int),
        ("rank", c_uint32),
        ("shape", ctypes.c_void_p),
        ("quantization", ctypes.c_void_p),
        ("type", ctypes.c_int),
    )


def test_the_older_calls():
    model, scalar, result = Model(), byref(OldTensor(NN.FLOAT32)), f32([0])
    for _ in range(2):
        ok(api.Model_AddTensor(model.handle, scalar))
    ok(model.add_operation("SQUARE", [], [0], [1]))
    executor = api.Executor_Construct(build(model.finish([0], [1])))
    ok(api.Executor_SetInput(executor, 0, scalar, f32([3]).ctypes, 4))
    assert api.Executor_Run(executor) == api.Executor_SetOutput(executor, 0, result.ctypes, 3) == NN.INVALID_PARAMETER
    ok(api.Executor_SetOutput(executor, 0, result.ctypes, 4))
    ok(api.Executor_Run(executor))
    assert result == 9


def test_the_cache(tmp_path):
    def result(operation, version, folder=tmp_path):
        """What the compiled model makes of -2, or the code of the failure."""
        x = f32([-2])
        model = operation and one_operation(operation, [x], [x], {})
        compilation = model.compilation() if model else api.Compilation_ConstructForCache()
        ok(api.Compilation_SetCache(compilation, bytes(folder), version))
        code = api.Compilation_Build(compilation)
        return code if code != NN.SUCCESS else run(compilation, [x], [x.dtype])[1][0].tolist()

    assert result("ABS", 1, tmp_path / "missing") == NN.INVALID_PATH
    assert result(None, 1) == NN.INVALID_FILE
    assert result("ABS", 1) == result("SQUARE", 1) == result(None, 1) == [2]
    assert result("SQUARE", 2) == [4]
    assert result("ABS", 1) == NN.OPERATION_FORBIDDEN
    (cache,) = tmp_path.iterdir()
    assert (cache.suffix, runnel.load(cache).run(f32([3]))["output0"]) == (".runnel", 9)
    cache.write_bytes(cache.read_bytes()[:40])
    assert result(None, 2) == NN.INVALID_FILE
    assert result("ABS", 2) == result(None, 2) == [2]


def test_offline_models(tmp_path):
    path = save(DOUBLE, tmp_path / "double.onnx")
    content = path.read_bytes()
    for compilation in (
        api.Compilation_ConstructWithOfflineModelFile(bytes(path)),
        api.Compilation_ConstructWithOfflineModelBuffer(content, len(content)),
    ):
        ok(api.Compilation_Build(compilation))
        assert run(compilation, [f32([1, 2])], ["float32"])[1][0].tolist() == [2, 4]
    assert api.Compilation_Build(api.Compilation_ConstructWithOfflineModelFile(bytes(tmp_path))) == NN.INVALID_FILE
