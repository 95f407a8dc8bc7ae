"""Loading, describing a model, and the errors that loading gives."""

import pickle
import shutil

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import runnel
from support import DIGITS, DOUBLE, SUM_AND_DIFFERENCE, f32, identity, load, model_proto, run_python, save

pytestmark = pytest.mark.any_isa


@pytest.mark.parametrize("form", [lambda path: path, str])
def test_loads_from_a_path(tmp_path, form):
    assert_array_equal(runnel.load(form(save(DOUBLE, tmp_path / "m.onnx"))).run(f32([3]))["y"], [6])


@pytest.mark.parametrize("form", [bytes, bytearray, memoryview])
def test_loads_from_bytes(form):
    assert_array_equal(runnel.load(form(model_proto(DOUBLE).SerializeToString())).run(f32([3]))["y"], [6])


def test_does_not_depend_on_its_file(tmp_path, device):
    path = tmp_path / "m.onnx"
    shutil.copy(DIGITS / "digits.onnx", path)
    image = np.linspace(0, 1, 784, dtype=np.float32).reshape(1, 1, 28, 28)
    expected = runnel.load(path, device=device).run(image)["probabilities"]
    model = runnel.load(path, device=device)
    path.write_bytes(b"")
    assert_array_equal(model.run(image)["probabilities"], expected)


def test_describes_inputs_outputs_and_metadata():
    proto = model_proto("(float[N, 3, ?] x, seq(int64[2]) s) => (float[N, 3, ?] y) { y = Relu(x) }")
    onnx.helper.set_model_props(proto, {"author": "é"})
    model = runnel.load(proto.SerializeToString())
    x, s = model.inputs
    assert x == runnel.TensorInfo("x", np.dtype("float32"), ("N", 3, None))
    assert repr(x) == "TensorInfo(name='x', dtype=float32, shape=('N', 3, None))"
    assert (s.kind, s.element.dtype, s.element.shape) == ("sequence", np.int64, (2,))
    assert model.outputs == [runnel.TensorInfo("y", np.dtype("float32"), ("N", 3, None))]
    assert model.metadata == {"author": "é"}


def test_outputs_may_name_inner_tensors(device):
    model = load("(float[2] x) => (float[2] y) { inner = Neg(x)\n y = Relu(inner) }", outputs=["inner"], device=device)
    assert [output.name for output in model.outputs] == ["inner"]
    assert_array_equal(model.run(f32([1, -2]))["inner"], [-1, 2])


def test_missing_file(tmp_path):
    with pytest.raises(runnel.FileError, match=r"absent\.onnx.*No such file") as caught:
        runnel.load(tmp_path / "absent.onnx")
    assert caught.value.code == runnel.ErrorCode.FILE
    assert isinstance(caught.value, OSError)


def test_an_address_is_not_a_file():
    with pytest.raises(runnel.FileError, match="download the file first"):
        runnel.load("https://example.invalid/model.onnx")


def test_folder(tmp_path):
    with pytest.raises(runnel.FileError, match="folder"):
        runnel.load(tmp_path)


@pytest.mark.parametrize("share", [0.001, 0.1, 0.5, 0.99])
def test_truncated_file(tmp_path, share):
    content = (DIGITS / "digits.onnx").read_bytes()
    (tmp_path / "cut.onnx").write_bytes(content[: int(len(content) * share)])
    with pytest.raises(runnel.ParseError, match=r"cut\.onnx.*cut short"):
        runnel.load(tmp_path / "cut.onnx")


@pytest.mark.parametrize(
    ("content", "explanation"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"<!DOCTYPE html><html></html>", "web page"),
        (b"\n\n\n\n<!DOCTYPE html>\n<html></html>", "web page"),
        (b"\xef\xbb\xbf<HTML></HTML>", "web page"),
        (b'{"error": "Repository not found"}', "JSON"),
        (b"{" + bytes(7) + b'{"weight": {}}', "safetensors"),
        (pickle.dumps({"weight": [1.0]}), "PyTorch"),
        (b"GGUF\x03\0\0\0", "GGUF"),
        (b"PK\x03\x04 a checkpoint", "PyTorch"),
        (b"Dear reader,\n", "no format that Runnel knows"),
    ],
)
def test_file_that_is_no_model(content, explanation):
    with pytest.raises(runnel.ParseError, match=explanation):
        runnel.load(content)


def test_every_unknown_operator_is_listed_at_once():
    with pytest.raises(runnel.UnsupportedError) as caught:
        load("(float[1] x) => (float[1] y) { a = other.Fizz(x)\n b = Buzz(a)\n y = other.Bang(b) }")
    assert all(name in str(caught.value) for name in ["Fizz", "Buzz", "Bang"])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"device": "abacus"}, runnel.DeviceError, "abacus.*cpu"),
        ({"precision": "half"}, runnel.InvalidArgumentError, "half"),
        ({"threads": -1}, runnel.InvalidArgumentError, "threads"),
        ({"memory_limit": -1}, runnel.InvalidArgumentError, "memory_limit"),
        ({"outputs": ["z"]}, runnel.InvalidArgumentError, '"z"'),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        load(DOUBLE, **options)


def test_source_of_another_type():
    with pytest.raises(runnel.InvalidArgumentError, match="path or from bytes"):
        runnel.load(model_proto(DOUBLE))


def test_errors_cross_processes_with_their_class_and_code():
    with pytest.raises(runnel.Error) as caught:
        load(SUM_AND_DIFFERENCE).run({})
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.code, str(copy)) == (runnel.InvalidArgumentError, 1, str(caught.value))


def test_warnings_go_through_the_warnings_module(monkeypatch, capfd):
    monkeypatch.setenv("RUNNEL_THREADS", "many")
    with pytest.warns(runnel.RunnelWarning, match="RUNNEL_THREADS") as warned:
        load(DOUBLE)
    assert warned[0].filename.endswith("support.py")
    assert capfd.readouterr() == ("", "")


@pytest.mark.filterwarnings("error")
def test_a_warning_can_be_made_an_error(monkeypatch):
    monkeypatch.setenv("RUNNEL_THREADS", "many")
    with pytest.raises(runnel.RunnelWarning):
        load(DOUBLE)


def test_a_narrow_type_without_ml_dtypes_names_the_package(tmp_path):
    code = """
import sys, runnel
sys.modules["ml_dtypes"] = None
try:
    runnel.load(sys.argv[1]).inputs
except runnel.UnsupportedError as error:
    print(error)
"""
    assert "pip install --upgrade ml_dtypes" in run_python(code, save(identity("bfloat16[1]"), tmp_path / "m")).stdout


def test_devices():
    available = [device.name for device in runnel.devices() if device.available]
    assert available[0] == "cpu"
    assert "reference" in available
