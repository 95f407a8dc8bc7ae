"""libdlr.so, through its C interface and through the `dlr` package."""

import ctypes as c
import importlib.util
import json
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import runnel
import tflite_models
from support import BUILD, DOUBLE, ROOT, f32, identity, run_process, run_python, save
from test_tflite_control import accumulator
from tvm_artifacts import BIAS, METADATA, Graph, X, assert_classified, unary_graph, write

pytestmark = pytest.mark.any_isa

LIBRARY = BUILD / "lib" / "libdlr.so"
DLR = c.CDLL(LIBRARY)
DLR.DLRGetLastError.restype = c.c_char_p
FUNCTIONS = re.findall(r"^DLR_DLL [\w *]+ (\w+)\(([^)]*)\)", (ROOT / "include" / "dlr.h").read_text(), re.MULTILINE)
NEO_METADATA, TVM_GRAPH, TVM_LIB, TVM_PARAMS, RELAY_EXEC = range(1, 6)
NEGATE = "(float[1, 4] x) => (float[1, 4] y) { y = Neg(x) }"


class DLRError(Exception):
    pass


class Element(c.Structure):
    _fields_ = (("type", c.c_int), ("path", c.c_char_p), ("data", c.c_char_p), ("size", c.c_size_t))


class DLTensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device", c.c_int * 2),
        ("rank", c.c_int),
        ("dtype", c.c_uint8 * 4),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("offset", c.c_uint64),
    )


class DLManagedTensor(c.Structure):
    _fields_ = (("tensor", DLTensor), ("context", c.c_void_p), ("deleter", c.CFUNCTYPE(None, c.c_void_p)))


def sizes(values):
    return (c.c_int64 * len(values))(*values)


def dl_tensor(array):
    dtype = ({"i": 0, "f": 2}[array.dtype.kind], 8 * array.itemsize, 1, 0)
    strides = sizes([stride // array.itemsize for stride in array.strides])
    return c.byref(DLTensor(array.ctypes.data, (1, 0), array.ndim, dtype, sizes(array.shape), strides))


def aligned(array, offset=0):
    memory = np.zeros(array.nbytes + 256, np.uint8)
    copy = memory[-memory.ctypes.data % 128 + offset :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def call(function, *arguments):
    def converted(argument):
        if isinstance(argument, str | Path):
            return str(argument).encode()
        return argument.ctypes if isinstance(argument, np.ndarray) else argument

    status = getattr(DLR, function)(*map(converted, arguments))
    if status != 0:
        assert status == -1
        raise DLRError(DLR.DLRGetLastError().decode("ascii"))


class Model:
    def __init__(self, *source, create="CreateDLRModel", device=1):
        self.handle = c.c_void_p()
        self(create, *source, device, 0)

    def __del__(self):
        self("DeleteDLRModel")

    def __call__(self, function, *arguments):
        call(function, c.byref(self.handle), *arguments)

    def get(self, function, kind, *arguments):
        result = kind()
        self(function, *arguments, c.byref(result))
        return result.value.decode() if kind is c.c_char_p else result.value

    def names(self, what):
        return [self.get(f"GetDLR{what}Name", c.c_char_p, i) for i in range(self.get(f"GetDLRNum{what}s", c.c_int))]

    def form(self, what, index):
        size, rank = c.c_int64(), c.c_int()
        self(f"GetDLR{what}SizeDim", index, c.byref(size), c.byref(rank))
        shape = sizes([0] * rank.value)
        self(f"GetDLR{what}Shape", index, shape)
        return self.get(f"GetDLR{what}Type", c.c_char_p, index), tuple(shape), size.value

    def set(self, name, array):
        self("SetDLRInput", name, sizes(array.shape), array, array.ndim)

    def run(self, **inputs):
        for name, array in inputs.items():
            self.set(name, array)
        self("RunDLRModel")
        forms = [self.form("Output", index) for index in range(self.get("GetDLRNumOutputs", c.c_int))]
        outputs = [np.empty(shape, dtype) for dtype, shape, _ in forms]
        for index, output in enumerate(outputs):
            self("GetDLROutput", index, output)
        return outputs


def from_elements(*elements):
    return Model((Element * len(elements))(*elements), c.c_size_t(len(elements)), create="CreateDLRModelFromModelElem")


def pipeline(*folders):
    return Model(len(folders), (c.c_char_p * len(folders))(*map(bytes, folders)), create="CreateDLRPipeline")


def onnx_folder(graph, folder):
    return save(graph, folder / "model.onnx").parent


@pytest.fixture
def artifact(tmp_path):
    return write(tmp_path / "artifact")


def test_exports_dlrs_37_functions_and_little_else():
    exported = set(run_process("nm", "--dynamic", "--defined-only", "-j", LIBRARY).stdout.split())
    declared = {name for name, _ in FUNCTIONS}
    assert len(declared - {"DLRGetRunnelVersion"}) == 37
    assert declared <= exported
    assert all("LoadFileToString" in name for name in exported - declared)


def test_describes_an_artifact(artifact):
    model = Model(artifact)
    assert (model.names("Input"), model.names("Weight")) == (["x"], ["p0"])
    assert model.names("Output") == ["class:0", "scores:0"]
    assert model.form("Input", 0) == model.form("Output", 1) == ("float32", (1, 4), 4)
    assert model.form("Output", 0) == ("int32", (1,), 1)
    assert model.get("GetDLROutputIndex", c.c_int, "scores:0") == 1
    assert model.get("GetDLRHasMetadata", c.c_bool)
    assert model.get("GetDLRBackend", c.c_char_p) == "tvm"


def test_weights_come_in_dlrs_order(tmp_path):
    graph = Graph()
    weights = {f"p{i}": BIAS for i in range(108)}
    arguments = [graph.argument(name) for name in weights]
    names = Model(write(tmp_path, graph.giving(arguments[0]), weights | {"unused": BIAS})).names("Weight")
    assert (len(names), names[:4], names[-2:]) == (108, ["p105", "p35", "p81", "p88"], ["p73", "p76"])


def test_inputs_and_weights_keep_what_they_are_set_to(artifact):
    model, other = Model(artifact), Model(artifact)
    assert_classified(*model.run(x=X.reshape(2, 2)))
    assert_classified(*model.run(p0=-BIAS), bias=-BIAS)
    assert_classified(*other.run(x=X))
    for name, expected in [("x", X), ("p0", -BIAS)]:
        model("GetDLRInput", name, found := np.empty_like(X))
        assert_array_equal(found, expected)


def test_libdlr_and_the_python_module_can_open_one_artifact(artifact):
    first, model, *others = (
        Model(artifact),
        runnel.load(artifact, trust_native_code=True),
        Model(artifact),
        Model(artifact),
    )
    assert_classified(*model.run(X).values())
    for each in [first, *others]:
        assert_classified(*each.run(x=X))


def test_every_way_to_read_an_output(artifact):
    model = Model(artifact)
    address = model.get("GetDLROutputPtr", c.c_void_p, 1)
    model.run(x=-X)
    _, scores = model.run(x=X)
    model("GetDLROutputByName", "scores:0", by_name := np.empty_like(X))
    model("GetDLROutputTensor", 1, dl_tensor(strided := np.empty((1, 8), np.float32)[:, ::2]))
    managed = DLManagedTensor.from_address(model.get("GetDLROutputManagedTensorPtr", c.c_void_p, 1))
    del model
    assert (managed.tensor.data, managed.tensor.shape[:2], managed.tensor.dtype[:]) == (address, [1, 4], [2, 32, 1, 0])
    for found in [by_name, strided, [(c.c_float * 4).from_address(address)[:]]]:
        assert_array_equal(found, scores)
    managed.deleter(c.addressof(managed))


def test_tensors_are_copied_or_borrowed(artifact):
    model, x = Model(artifact), aligned(X)
    model("SetDLRInputTensor", "x", dl_tensor(x[:, ::-1]))
    x *= 2
    assert_classified(*model.run(), x=X[:, ::-1])
    model("SetDLRInputTensorZeroCopy", "x", dl_tensor(x))
    model("SetDLRInputTensorZeroCopy", "dropped by the compiler", dl_tensor(x))
    x *= 2
    assert_classified(*model.run(), x=4 * X)
    assert_classified(*model.run(x=X))
    assert_array_equal(x, 4 * X)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("RunDLRModel",), '"x" has not been set'),
        (("GetDLROutput", 0, np.empty(1)), "no results"),
        (("GetDLROutput", 2, np.empty(1)), "no output 2"),
        (("GetDLRInputShape", -1, sizes([0] * 2)), "no input -1"),
        (("GetDLRWeightName", 1, c.byref(c.c_char_p())), "no weight 1"),
        (("GetDLROutputByName", "é", np.empty(1)), r'"\\xc3\\xa9" among: class:0'),
        (("SetDLRInput", "z", sizes([4]), X, 1), 'no input named "z"'),
        (("SetDLRInput", "x", sizes([5]), X, 1), r"takes float32\[1, 4\], not float32\[5\]"),
        (("SetDLRInput", "x", sizes([-2, -2]), X, 2), "negative"),
        (("SetDLRInput", "x", sizes([4]), None, 1), "null"),
        (("SetDLRInputTensor", "x", dl_tensor(X.view(np.int32))), "not int32"),
        (("SetDLRInputTensorZeroCopy", "x", dl_tensor(aligned(X, offset=4))), "aligned to 128"),
        (("GetDLRNumInputs", None), "null"),
    ],
)
def test_misuse_is_an_error(artifact, arguments, message):
    with pytest.raises(DLRError, match=message):
        Model(artifact)(*arguments)


def test_null_handles_are_errors():
    for name, parameters in FUNCTIONS:
        if "DLRModelHandle" in parameters:
            for handle in [None] if name == "DeleteDLRModel" else [None, c.byref(c.c_void_p())]:
                with pytest.raises(DLRError, match=r"null|at least one"):
                    call(name, handle, *[None] * parameters.count(","))


def test_each_thread_has_its_own_last_error():
    with pytest.raises(DLRError, match="absent"):
        Model("absent")
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(DLR.DLRGetLastError).result() == b""
    assert b"absent" in DLR.DLRGetLastError()


def test_a_list_of_files_without_metadata(artifact):
    model = Model(":".join(str(artifact / name) for name in ["compiled.so", "compiled_model.json", "compiled.params"]))
    assert_classified(*model.run(x=X))
    assert not model.get("GetDLRHasMetadata", c.c_bool)
    with pytest.raises(DLRError, match="no metadata"):
        model.names("Output")


def test_elements_are_paths_or_bytes(artifact):
    files = {TVM_GRAPH: "compiled_model.json", TVM_PARAMS: "compiled.params", NEO_METADATA: "compiled.meta"}
    paths = {kind: artifact / name for kind, name in files.items()}
    by_path = [Element(kind, bytes(path)) for kind, path in paths.items()]
    in_memory = [
        Element(kind, None, path.read_bytes(), path.stat().st_size * (kind == TVM_PARAMS))
        for kind, path in paths.items()
    ]
    library = Element(TVM_LIB, bytes(artifact / "compiled.so"))
    for elements in [by_path, in_memory]:
        model = from_elements(*elements, library)
        assert model.names("Output") == ["class:0", "scores:0"]
        assert_classified(*model.run(x=X))
    for elements, message in [
        ([*by_path, Element(TVM_LIB, None, b"bytes", 5)], "must be a path"),
        ([*by_path[1:], library], "TVM_GRAPH is missing"),
        ([Element(RELAY_EXEC, b"code.ro"), library], "Relay VM"),
    ]:
        with pytest.raises(DLRError, match=message):
            from_elements(*elements)


@pytest.mark.parametrize(("device", "expected"), [("cpu", 1), ("gpu", 2), ("opencl", 4), ("other", 12), (None, -1)])
def test_the_device_type_comes_from_the_metadata(tmp_path, device, expected):
    write(tmp_path, metadata=METADATA | {"Requirements": {"TargetDeviceType": device}})
    assert DLR.GetDLRDeviceType(bytes(tmp_path)) == expected


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["code.ro", "compiled.so", "compiled.meta"], "Relay VM"),
        (["code.ro", "compiled.so", "other.json"], "Relay VM"),
        (["model.so", "libdlr.so"], "Treelite"),
        (["saved_model.pb"], "TensorFlow"),
        (["model.tar.gz"], "archive; unpack it"),
        (["a.onnx", "b.tflite"], "several files"),
        (["compiled.params", "compiled.so"], "no TVM graph"),
        ([], "holds no model"),
    ],
)
def test_other_folders_are_refused_by_name(tmp_path, files, message):
    for name in files:
        (tmp_path / name).write_text("content")
    with pytest.raises(DLRError, match=message):
        Model(tmp_path)


def test_an_artifact_runs_on_the_cpu_only(artifact):
    for device, message in [(2, "compiled for the CPU"), (4, "OpenCL")]:
        with pytest.raises(DLRError, match=message):
            Model(artifact, device=device)


def test_the_thread_count_takes_effect(tmp_path, monkeypatch):
    monkeypatch.setenv("TVM_NUM_THREADS", "3")
    model = Model(write(tmp_path, unary_graph("count_tasks", result_shape=[1])))
    assert model.run(x=X) == [3]
    model("SetDLRNumThreads", 5)
    model("SetDLRNumThreads", 0)
    model("UseDLRCPUAffinity", 1)
    assert model.run() == [5]


def test_custom_allocators_get_back_all_that_they_give(artifact):
    blocks, taken = {}, []

    @c.CFUNCTYPE(c.c_void_p, c.c_size_t, c.c_size_t)
    def take(alignment, size):
        block = aligned(np.zeros(size, np.uint8))
        blocks[block.ctypes.data] = block
        taken.append(alignment)
        return block.ctypes.data

    give_back = c.CFUNCTYPE(None, c.c_void_p)(lambda address: blocks.__delitem__(address))
    call("SetDLRCustomAllocatorMemalign", take)
    call("SetDLRCustomAllocatorFree", give_back)
    try:
        assert_classified(*Model(artifact).run(x=X))
    finally:
        call("SetDLRCustomAllocatorMemalign", None)
    assert (set(taken), blocks) == ({128}, {})


def test_an_onnx_or_runnel_folder_works_as_an_artifact_does(tmp_path):
    folder = onnx_folder(NEGATE, tmp_path / "onnx")
    (tmp_path / "compiled").mkdir()
    runnel.load(folder / "model.onnx").save(tmp_path / "compiled" / "model.runnel")
    for model in [Model(folder), Model(tmp_path / "compiled")]:
        assert (model.names("Input"), model.names("Weight"), model.names("Output")) == (["x"], [], ["y"])
        assert model.get("GetDLRBackend", c.c_char_p) == "tvm"
        assert_array_equal(model.run(x=X), [-X])


def test_a_tflite_model_keeps_its_variables_when_the_thread_count_changes(tmp_path):
    (tmp_path / "model.tflite").write_bytes(tflite_models.write(*accumulator()))
    model = Model(tmp_path)
    model.set(*model.names("Input"), f32([1, 2]))
    for step in [1, 2, 3]:
        assert_array_equal(model.run(), [[10 + step, 20 + 2 * step]])
        model("SetDLRNumThreads", step + 2)


def test_metadata_keeps_the_names_that_a_program_knows(tmp_path):
    (onnx_folder(NEGATE, tmp_path) / "old.meta").write_text(json.dumps({"Model": {"Outputs": [{"name": "old:0"}]}}))
    model = Model(tmp_path)
    assert model.names("Output") == ["old:0"]
    assert model.get("GetDLROutputIndex", c.c_int, "y") == 0


def test_free_sizes_follow_each_run(tmp_path):
    model = Model(onnx_folder(DOUBLE, tmp_path))
    assert model.get("GetDLRBackend", c.c_char_p) == "relayvm"
    assert model.form("Input", 0) == model.form("Output", 0) == ("float32", (-1,), -1)
    for size in [1, 8, 0]:
        assert_array_equal(model.run(x=f32(range(size)))[0], 2 * np.arange(size))


def test_device_type_2_is_cuda(tmp_path):
    folder = onnx_folder(NEGATE, tmp_path)
    if next(device for device in runnel.devices() if device.name == "cuda").available:
        assert_array_equal(Model(folder, device=2).run(x=X), [-X])
    else:
        with pytest.raises(DLRError, match=r"(?i)cuda|driver|gpu"):
            Model(folder, device=2)


def test_values_that_are_not_numbers_are_refused(tmp_path):
    with pytest.raises(DLRError, match="only tensors of numbers"):
        Model(onnx_folder(identity("string[1]"), tmp_path))


def test_a_pipeline_feeds_each_model_from_the_one_before(artifact, tmp_path):
    negate = onnx_folder(NEGATE, tmp_path / "negate")
    model = pipeline(negate, artifact)
    assert model.get("GetDLRBackend", c.c_char_p) == "pipeline"
    assert model.names("Output") == ["class:0", "scores:0"]
    assert_classified(*model.run(x=X), x=-X)
    for folders, message in [
        ([artifact, negate], "2 outputs, but model 1 has 1"),
        ([negate, onnx_folder(DOUBLE, tmp_path / "double")], r"is float32\[1, 4\], but model 1 takes float32\[N\]"),
        ([], "at least one"),
    ]:
        with pytest.raises(DLRError, match=message):
            pipeline(*folders)


def test_the_dlr_package_runs_an_artifact_and_an_onnx_model(artifact, tmp_path):
    # Unless this file says otherwise, the package calls home when it is first imported.
    package = shutil.copytree(Path(importlib.util.find_spec("dlr").origin).parent, tmp_path / "packages" / "dlr")
    (package / "counter" / "ccm_config.json").write_text('{"enable_phone_home": false}')
    (artifact / "libdlr.so").write_text("the one that Neo ships")
    double = onnx_folder(DOUBLE, tmp_path / "double")
    for folder in [artifact, double]:
        run_process(sys.executable, "-m", "runnel.dlr", folder)
    code = """
import json, sys, dlr, numpy as np
assert dlr.__file__.startswith(sys.argv[3]) and not dlr.counter.phone_home.MGR
artifact, double = dlr.DLRModel(sys.argv[1]), dlr.DLRModel(sys.argv[2])
assert hasattr(artifact._impl._lib, "DLRGetRunnelVersion")
outputs = artifact.run({"x": np.array([[1, 7, 3, 4]])}) + double.run(np.ones(1)) + double.run(np.ones(8))
print(json.dumps([artifact.get_output_names(), *(output.tolist() for output in outputs)]))
"""
    printed = run_python(code, artifact, double, package, PYTHONPATH=package.parent).stdout
    assert json.loads(printed) == [["class:0", "scores:0"], [3], (2 * (X + BIAS)).tolist(), [2], [2] * 8]
