"""hf:// addresses, through the real huggingface_hub and a hub of the test's own on loopback."""

import hashlib
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import onnx
import pytest

from runnel import _native
from support import DIGITS, f32, model_proto, run_process, run_python

pytestmark = pytest.mark.any_isa

LOAD = """
import sys, runnel
try:
    print(runnel.load(sys.argv[1]).inputs[0].name)
except runnel.Error as error:
    print(type(error).__name__, error)
"""


@pytest.fixture
def hub(tmp_path):
    """The environment that leads to a hub with one model, whose weights are in a second file."""
    onnx.save(onnx.load(DIGITS / "digits.onnx"), tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    files = {f"/owner/repo/resolve/v1/onnx/{name}": (tmp_path / name).read_bytes() for name in ("m.onnx", "w.bin")}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            body = files.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(files.get(self.path, b""))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": tmp_path / "home",
            "HF_HUB_CACHE": tmp_path / "home" / "hub",
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": 1,
            "HF_HUB_DISABLE_TELEMETRY": 1,
            "no_proxy": "127.0.0.1",
        }
        server.shutdown()


def test_a_model_comes_with_its_external_data_and_stays_cached(hub):
    address = "hf://owner/repo@v1/onnx/m.onnx"
    assert run_python(LOAD, address, **hub).stdout == "image\n"
    assert (
        "probabilities" in run_process(sys.executable, "-m", "runnel", "info", address, **hub, HF_HUB_OFFLINE=1).stdout
    )


def test_failures_are_runnels_own(hub):
    assert run_python(LOAD, "hf://owner/repo/x.onnx", **hub).stdout.startswith('FileError cannot download "x.onnx"')
    assert "hf://OWNER/REPO/FILE" in run_python(LOAD, "hf://owner/repo", **hub).stdout
    without = "import sys; sys.modules['huggingface_hub'] = None" + LOAD
    assert 'pip install "runnel-infer[hub]"' in run_python(without, "hf://owner/repo/x.onnx", **hub).stdout


def test_the_external_data_of_a_function_is_found():
    constant = onnx.helper.make_node("Constant", [], ["y"], value=onnx.numpy_helper.from_array(f32([1])))
    onnx.external_data_helper.set_external_data(constant.attribute[0].t, "inner.bin")
    model = model_proto("() => (y) { y = other.Weights() }")
    model.functions.append(onnx.helper.make_function("other", "Weights", [], ["y"], [constant], model.opset_import))
    assert _native.read_onnx_header(model.SerializeToString())["external_files"] == ["inner.bin"]
