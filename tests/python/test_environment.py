"""Unusual paths, and other libraries in the same process."""

import itertools
import os
import sys

import numpy as np
import onnx
import pytest

import runnel
from support import BUILD, DIGITS, command, command_error, command_json, run_process, run_python

pytestmark = pytest.mark.any_isa

LOCALES = pytest.mark.parametrize("locale", ["C", "C.UTF-8"])


@pytest.fixture
def folder(tmp_path):
    """Holds the digit classifier, with its weights in a second file."""
    folder = tmp_path / "模型 é 🙂"
    folder.mkdir()
    onnx.save(onnx.load(DIGITS / "digits.onnx"), folder / "m.onnx", save_as_external_data=True, location="权重 é.bin")
    (folder / "七 7.png").write_bytes((DIGITS / "seven.png").read_bytes())
    return folder


@LOCALES
def test_any_path_from_python(folder, locale):
    code = """
import sys, numpy, runnel
print(runnel.load(sys.argv[1]).run(numpy.eye(28, dtype="f")[None, None])["probabilities"].tobytes().hex())
"""
    assert run_python(code, folder / "m.onnx", LC_ALL=locale).stdout == run_python(code, DIGITS / "digits.onnx").stdout


@LOCALES
def test_any_path_from_the_command_line(folder, locale):
    expected = command_json("run", DIGITS / "digits.onnx", DIGITS / "seven.png")["outputs"][0]["values"]
    command("run", folder / "m.onnx", folder / "七 7.png", "-o", folder / "结果", LC_ALL=locale)
    assert np.load(folder / "结果" / "probabilities.npy").ravel().tolist() == expected


def test_errors_show_the_path_intact(folder):
    assert str(folder) in command_error("info", folder / "absent.onnx")
    for path in (folder / "absent.onnx", folder / os.fsdecode(b"latin-\xe9.onnx")):
        with pytest.raises(runnel.FileError) as caught:
            runnel.load(path)
        assert str(path) in str(caught.value)


@pytest.mark.parametrize("order", list(itertools.permutations(["onnx", "onnxruntime", "runnel"])), ids="-".join)
def test_shares_a_process_with_onnx_and_onnxruntime(order):
    code = f"""
import sys, numpy, {", ".join(order)}
content = onnx.load(sys.argv[1]).SerializeToString()
feed = {{"image": numpy.eye(28, dtype="f")[None, None]}}
theirs = onnxruntime.InferenceSession(content).run(None, feed)[0]
print(numpy.allclose(runnel.load(content).run(feed)["probabilities"], theirs, atol=1e-5))
"""
    assert run_python(code, DIGITS / "digits.onnx").stdout == "True\n"


def test_needs_no_home_and_no_writable_folder():
    """Not even root can write in /proc."""
    bare = ["env", "-i", "TMPDIR=/proc", f"PYTHONPATH={BUILD / 'python'}"]
    code = """
import sys, numpy, runnel.onnxruntime as ort
print(ort.InferenceSession(sys.argv[1]).run(None, {"image": numpy.eye(28, dtype="f")[None, None]})[0].shape)
"""
    result = run_process(*bare, sys.executable, "-c", code, DIGITS / "digits.onnx", cwd="/proc")
    assert (result.stdout, result.stderr) == ("(1, 10)\n", "")
    result = run_process(
        *bare, BUILD / "bin/runnel", "check", DIGITS / "digits.onnx", DIGITS / "seven.png", cwd="/proc"
    )
    assert ("Passed" in result.stdout, result.stderr) == (True, "")
