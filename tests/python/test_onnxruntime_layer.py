"""runnel.onnxruntime. Most tests run one program on it and on ONNX Runtime, and compare what the two give."""

import queue
import threading

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as their_errors

import runnel
import runnel.onnxruntime
from support import COUNT, DIGITS, DOUBLE, SUM_AND_DIFFERENCE, f32, identity, model_proto, run_python

pytestmark = pytest.mark.any_isa

CPU = "CPUExecutionProvider"
FEED = {"a": f32([5, 7]), "b": f32([1, 2])}
both = pytest.mark.parametrize("ort", [onnxruntime, runnel.onnxruntime], ids=["theirs", "ours"])


def content(graph):
    model = model_proto(graph)
    del model.opset_import[1]
    return model.SerializeToString()


def open_session(ort, graph=SUM_AND_DIFFERENCE, *arguments, **options):
    return ort.InferenceSession(content(graph), *arguments, **options)


def errors_of(ort):
    return their_errors if ort is onnxruntime else ort.capi.onnxruntime_pybind11_state


def descriptions(session):
    return [(arg.name, arg.type, arg.shape) for arg in session.get_inputs() + session.get_outputs()]


@both
def test_run_gives_a_list_in_the_order_asked_for(ort):
    session = open_session(ort)
    for names, expected in [
        (None, [[6, 9], [4, 5]]),
        ([], [[6, 9], [4, 5]]),
        (["difference"], [[4, 5]]),
        (("difference", "sum"), [[4, 5], [6, 9]]),
    ]:
        outputs = session.run(names, FEED)
        assert isinstance(outputs, list)
        assert [output.tolist() for output in outputs] == expected


@both
def test_lists_and_ort_values_are_inputs(ort):
    session = open_session(ort)
    feed = {"a": [5, 7], "b": ort.OrtValue.ortvalue_from_numpy(FEED["b"])}
    assert session.run(output_names=["sum"], input_feed=feed)[0].tolist() == [6, 9]
    values = {name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in FEED.items()}
    assert session.run_with_ort_values(["sum"], values)[0].numpy().tolist() == [6, 9]


@pytest.mark.parametrize(
    "type_text",
    ["float[N, 3]", "double[2]", "float16[?, 4]", "bool", "string[N]", "uint8[]", "seq(int64[N])"],
)
def test_descriptions_match(type_text):
    graph = identity(type_text)
    assert descriptions(open_session(runnel.onnxruntime, graph)) == descriptions(open_session(onnxruntime, graph))


@pytest.mark.parametrize("name", ["sklearn_titanic_pipeline", "sklearn_random_forest_iris", "magika_standard_v3_3"])
def test_public_models_are_described_alike(test_models, name):
    path = test_models / "onnx" / f"{name}.onnx"
    ours, theirs = (ort.InferenceSession(path) for ort in (runnel.onnxruntime, onnxruntime))
    assert [row[:2] for row in descriptions(ours)] == [row[:2] for row in descriptions(theirs)]
    assert [arg.shape for arg in ours.get_inputs()] == [arg.shape for arg in theirs.get_inputs()]


@both
@pytest.mark.parametrize("as_bytes", [False, True])
def test_metadata(ort, as_bytes, tmp_path):
    model = onnx.load(DIGITS / "digits.onnx")
    model.producer_name, model.producer_version, model.domain = "maker", "2.0", "org.example"
    model.model_version, model.doc_string = 7, "Reads digits: 七"
    model.graph.name, model.graph.doc_string = "main", "The graph"
    onnx.helper.set_model_props(model, {"labels": "a\nb"})
    onnx.save(model, tmp_path / "m.onnx")
    meta = ort.InferenceSession(model.SerializeToString() if as_bytes else tmp_path / "m.onnx").get_modelmeta()
    assert (meta.producer_name, meta.domain, meta.version) == ("maker", "org.example", 7)
    assert (meta.description, meta.graph_name, meta.graph_description) == ("Reads digits: 七", "main", "The graph")
    assert meta.custom_metadata_map == {"labels": "a\nb"}


@both
def test_mistakes_raise_the_same_classes(ort, tmp_path):
    errors, session = errors_of(ort), open_session(ort)
    for kind, mistake in [
        (errors.NoSuchFile, lambda: ort.InferenceSession(tmp_path / "absent.onnx")),
        (errors.InvalidProtobuf, lambda: ort.InferenceSession(b"not a model")),
        (errors.InvalidArgument, lambda: session.run(None, FEED | {"a": np.ones(2)})),
        (errors.InvalidArgument, lambda: session.run(None, FEED | {"a": f32([[1, 2]])})),
        (errors.InvalidArgument, lambda: session.run(None, FEED | {"c": f32([1])})),
        (errors.InvalidArgument, lambda: session.run(["product"], FEED)),
        (ValueError, lambda: session.run(None, {"a": FEED["a"]})),
        (TypeError, lambda: ort.InferenceSession(3)),
    ]:
        with pytest.raises(kind):
            mistake()


def test_errors_are_runnels_too():
    with pytest.raises(runnel.Error, match="has the wrong type") as caught:
        open_session(runnel.onnxruntime, DOUBLE).run(None, {"x": np.ones(2)})
    assert caught.value.code == runnel.ErrorCode.INVALID_ARGUMENT


@both
@pytest.mark.parametrize("absent", ["CoreMLExecutionProvider", ("CUDAExecutionProvider", {"device_id": 99})])
def test_an_unavailable_provider_is_skipped_with_a_warning(ort, absent):
    with pytest.warns(UserWarning, match="CoreML|CUDA"):
        session = open_session(ort, providers=[absent, CPU])
    assert session.get_providers() == [CPU]
    assert session.get_provider_options() == {CPU: {}}
    assert session.run(["sum"], FEED)[0].tolist() == [6, 9]


def test_available_providers_tell_the_truth():
    has_gpu = any(device.available and "cuda" in device.name for device in runnel.devices())
    assert runnel.onnxruntime.get_available_providers() == ["CUDAExecutionProvider"] * has_gpu + [CPU]
    assert runnel.onnxruntime.get_device() == ("GPU" if has_gpu else "CPU")


@pytest.mark.parametrize("kind", ["SessionOptions", "RunOptions"])
def test_every_option_is_there_with_its_default(kind):
    ours, theirs = getattr(runnel.onnxruntime, kind)(), getattr(onnxruntime, kind)()
    names = [name for name in dir(theirs) if not name.startswith("_") and not callable(getattr(theirs, name))]
    plain = lambda value: getattr(value, "value", value)  # noqa: E731
    assert {name: plain(getattr(ours, name)) for name in names} == {n: plain(getattr(theirs, n)) for n in names}


@both
def test_tuning_options_are_accepted(ort):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_free_dimension_override_by_name("N", 2)
    session = open_session(ort, SUM_AND_DIFFERENCE, options, [CPU], [{"arena_extend_strategy": "kSameAsRequested"}])
    assert session.get_session_options().get_session_config_entry("session.intra_op.allow_spinning") == "0"
    assert session.get_inputs()[0].shape == [2]
    assert session.run(["sum"], FEED)[0].tolist() == [6, 9]
    with pytest.raises(errors_of(ort).InvalidArgument):
        session.run(["sum"], {"a": f32([1]), "b": f32([2])})


@both
def test_the_optimized_model_can_be_opened(ort, tmp_path):
    options = ort.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    open_session(ort, SUM_AND_DIFFERENCE, options)
    for reader in (onnxruntime, runnel.onnxruntime):
        assert reader.InferenceSession(tmp_path / "optimized.onnx").run(["sum"], FEED)[0].tolist() == [6, 9]


def test_the_optimized_model_is_compiled_if_its_name_says_so(tmp_path):
    options = runnel.onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimized.runnel")
    open_session(runnel.onnxruntime, SUM_AND_DIFFERENCE, options)
    assert (tmp_path / "optimized.runnel").read_bytes().startswith(b"\x89RUNNEL")


def test_the_warning_of_a_skipped_provider_names_the_callers_line():
    with pytest.warns(runnel.RunnelWarning) as caught:
        open_session(runnel.onnxruntime, DOUBLE, providers=["CoreMLExecutionProvider"])
    assert [warning.filename for warning in caught] == [__file__]


def test_the_thread_count_reaches_the_engine():
    options = runnel.onnxruntime.SessionOptions()
    options.intra_op_num_threads = 3
    assert open_session(runnel.onnxruntime, DOUBLE, options)._model.threads == 3


@pytest.mark.parametrize(
    "ask",
    [
        lambda ort: ort.SessionOptions().add_initializer("w", ort.OrtValue.ortvalue_from_numpy(f32([1]))),
        lambda ort: ort.SessionOptions().register_custom_ops_library("libops.so"),
        lambda ort: ort.SessionOptions().add_session_config_entry("session.load_model_format", "ORT"),
        lambda ort: ort.RunOptions().add_active_adapter(None),
        lambda ort: ort.set_seed(1),
        lambda ort: ort.OrtValue.ortvalue_from_numpy(f32([1]), "cuda"),
        lambda ort: open_session(ort, providers=[("CUDAExecutionProvider", {"user_compute_stream": "1"})]),
    ],
)
def test_what_would_change_results_is_refused(ask):
    with pytest.raises(runnel.onnxruntime.NotImplemented, match="Runnel does not support"):
        ask(runnel.onnxruntime)


@both
def test_terminate_stops_a_run(ort):
    session, options = open_session(ort, COUNT), ort.RunOptions()
    threading.Timer(0.05, setattr, [options, "terminate", True]).start()
    with pytest.raises(errors_of(ort).Fail):
        session.run(None, {"turns": np.array(2**60), "x": f32([0])}, options)
    options.terminate = False
    assert session.run(None, {"turns": np.array(2), "x": f32([0])}, options)[0].tolist() == [2]


def test_run_async_reports_results_and_errors():
    session, calls = open_session(runnel.onnxruntime), queue.Queue()
    session.run_async(["sum"], FEED, lambda *arguments: calls.put(arguments), "mine")
    (total,), data, error = calls.get(timeout=60)
    assert (total.tolist(), data, error) == ([6, 9], "mine", "")
    session.run_async(["sum"], {}, lambda *arguments: calls.put(arguments), None)
    assert "missing" in calls.get(timeout=60)[2]


@both
def test_ort_values(ort):
    array = f32([[1, 2, 3]])
    value = ort.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type(), value.element_type()) == ([1, 3], "tensor(float)", onnx.TensorProto.FLOAT)
    assert (value.device_name(), value.is_tensor(), value.tensor_size_in_bytes()) == ("cpu", True, 12)
    assert value.data_ptr() == array.ctypes.data
    value.update_inplace(f32([[4, 5, 6]]))
    assert array.tolist() == [[4, 5, 6]]
    assert ort.OrtValue.ortvalue_from_shape_and_type([2], onnx.TensorProto.UINT32).numpy().dtype == np.uint32


@both
def test_io_binding_reads_and_writes_the_callers_memory(ort):
    session = open_session(ort)
    a, b, total = f32([5, 7]), f32([1, 2]), f32([0, 0])
    binding = session.io_binding()
    binding.bind_cpu_input("a", a)
    binding.bind_input("b", "cpu", 0, np.float32, b.shape, b.ctypes.data)
    binding.bind_output("difference")
    binding.bind_output("sum", "cpu", 0, np.float32, total.shape, total.ctypes.data)
    session.run_with_iobinding(binding)
    first = binding.copy_outputs_to_cpu()
    b[:] = 10
    session.run_with_iobinding(binding)
    assert [output.tolist() for output in first] == [[4, 5], [6, 9]]
    assert [value.numpy().tolist() for value in binding.get_outputs()] == [[-5, -3], [15, 17]]

    binding.clear_binding_outputs()
    binding.bind_output("sum")
    b[:] = 0
    session.run_with_iobinding(binding)
    assert (binding.copy_outputs_to_cpu()[0].tolist(), total.tolist()) == ([5, 7], [15, 17])


@both
def test_io_binding_lets_an_output_be_an_input(ort):
    session, state = open_session(ort, DOUBLE), ort.OrtValue.ortvalue_from_numpy(f32([1, 3]))
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", state)
    binding.bind_ortvalue_output("y", state)
    for _ in range(3):
        session.run_with_iobinding(binding)
    assert state.numpy().tolist() == [8, 24]


@both
def test_io_binding_refuses_a_buffer_of_another_shape(ort):
    session = open_session(ort, DOUBLE)
    binding = session.io_binding()
    binding.bind_cpu_input("x", f32([1, 3]))
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(f32([0, 0, 0])))
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)


def test_io_binding_serves_only_its_own_session():
    binding = open_session(runnel.onnxruntime).io_binding()
    with pytest.raises(ValueError, match="another session"):
        open_session(runnel.onnxruntime, DOUBLE).run_with_iobinding(binding)


@both
def test_io_binding_lets_outputs_trade_buffers(ort):
    session = open_session(ort)
    binding, buffers = session.io_binding(), [ort.OrtValue.ortvalue_from_numpy(f32([0, 0])) for _ in range(2)]
    for name, array in FEED.items():
        binding.bind_cpu_input(name, array)
    for order in (buffers, buffers[::-1]):
        binding.bind_ortvalue_output("sum", order[0])
        binding.bind_ortvalue_output("difference", order[1])
        session.run_with_iobinding(binding)
        assert [value.numpy().tolist() for value in order] == [[6, 9], [4, 5]]


def test_install_takes_the_name_of_onnxruntime():
    code = """
import importlib.util, pickle, sys, runnel.onnxruntime
runnel.onnxruntime.install()
runnel.onnxruntime.install()
import onnxruntime, onnxruntime.capi._pybind_state
from onnxruntime import InferenceSession, GraphOptimizationLevel
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, NoSuchFile
assert onnxruntime is runnel.onnxruntime and importlib.util.find_spec("onnxruntime")
try:
    InferenceSession("absent.onnx")
except NoSuchFile as error:
    assert type(pickle.loads(pickle.dumps(error))) is onnxruntime.capi._pybind_state.NoSuchFile
    print("libonnxruntime" in (maps := open("/proc/self/maps").read()) or "onnxruntime_pybind" in maps)
"""
    result = run_python(code)
    assert (result.stdout, result.stderr) == ("False\n", "")


def test_a_late_install_warns():
    code = (
        "import onnxruntime, runnel.onnxruntime as ours; ours.install(); import onnxruntime; print(onnxruntime is ours)"
    )
    result = run_python(code)
    assert result.stdout == "True\n"
    assert "call install() earlier" in result.stderr
