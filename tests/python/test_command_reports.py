"""`runnel info`, `bench` and `devices`, and the command as a whole."""

import contextlib
import json
import os
import pty
import re
import subprocess
import sys
from xml.etree import ElementTree

import onnx
import pytest

import runnel
from support import BUILD, COUNT, DIGITS, command, command_error, command_json, run_process, save

pytestmark = pytest.mark.any_isa

LINEAR = "(float[N, 2] x) => (float[N, 3] y) <float[2, 3] w = {1, 2, 3, 4, 5, 6}> { h = MatMul(x, w)\n y = Relu(h) }"


def test_no_arguments_show_the_commands():
    assert all(name in command_error() for name in ["run", "info", "bench", "check", "test", "devices"])


def test_version():
    assert command("--version").stdout == f"runnel {runnel.__version__}\n"


def test_the_python_package_holds_the_same_command():
    assert run_process(sys.executable, "-m", "runnel", "devices").stdout == command("devices").stdout
    assert "absent" in run_process(sys.executable, "-m", "runnel", "info", "absent", status=2).stderr


def test_info(tmp_path):
    path = save(LINEAR, tmp_path / "m.onnx")
    info = command_json("info", path)
    assert info["inputs"] == [{"name": "x", "type": "float32[N, 2]", "dtype": "float32", "shape": ["N", 2]}]
    assert info["operators"] == {"MatMul": 1, "Relu": 1}
    assert (info["weight_count"], info["weight_bytes"], info["flops"], info["obstacles"]) == (6, 24, 12, [])
    text = command("info", path).stdout
    assert all(fact in text for fact in ["y  float32[N, 3]", "1  MatMul", "6 in 24 B", "12 FLOP"])


def test_info_on_a_model_that_cannot_run(tmp_path):
    path = save("(float[1] x) => (float[1] y) { y = other.Fizz(x) }", tmp_path / "m.onnx")
    described, obstacles = command("info", path).stdout.split("cannot run")
    assert "x  float32[1]" in described
    assert "other.Fizz" in obstacles


@pytest.mark.parametrize("name", ["run", "info", "bench"])
def test_a_file_that_is_no_model(name):
    assert "it is a picture" in command_error(name, DIGITS / "seven.png")


def test_devices_agree_with_python():
    expected = [{"name": d.name, "available": d.available, "details": d.details} for d in runnel.devices()]
    assert command_json("devices") == expected


def test_bench():
    report = command_json("bench", DIGITS / "digits.onnx", "--runs", 7, "--threads", 1, "--shape", "image=2x1x28x28")
    assert (report["runs"], report["threads"], report["inputs"][0]["shape"]) == (7, 1, [2, 1, 28, 28])
    times = [report["latency_seconds"][name] for name in ["min", "median", "p90", "p99", "max"]]
    assert times == sorted(times)
    assert min(times[0], report["load_seconds"], report["peak_memory_bytes"]) > 0


def test_profile_and_trace(tmp_path):
    trace = tmp_path / "trace.json"
    report = command_json("bench", DIGITS / "digits.onnx", "--runs", 2, "--profile", "--trace", trace)
    times = [step["seconds"] for step in report["steps"]]
    assert times == sorted(times, reverse=True)
    assert any("Conv" in step["nodes"] for step in report["steps"])
    assert report["peak_flops_per_second"] > 0

    events = json.loads(trace.read_bytes())["traceEvents"]
    assert {event["name"] for event in events} == {step["kernel"] for step in report["steps"]}
    assert all(event["ph"] == "X" and event["ts"] >= 0 and event["dur"] >= 0 for event in events)


def test_a_profile_gathers_the_turns_of_a_loop(tmp_path):
    text = command("bench", save(COUNT, tmp_path / "m.onnx"), "turns=50", "--runs", 1, "--profile").stdout
    assert "of peak" in text
    assert text.count("(Add)") == 1


def test_free_sizes_are_set_by_name_and_pointed_out_otherwise(tmp_path):
    graph = "(float[N, T] a, float[T] b) => (float[N] y) { s = Add(a, b)\n y = MatMul(s, b) }"
    path = save(graph, tmp_path / "m.onnx")
    assert "taken as a=1x1; --shape" in command("bench", path, "--runs", 1).stdout
    assert "--shape" not in command("bench", path, "--runs", 1, "--shape", "T=5").stdout
    report = command_json("bench", path, "--runs", 1, "--shape", "T=5", "--shape", "N=2")
    assert [fed["shape"] for fed in report["inputs"]] == [[2, 5], [5]]


def test_an_error_points_out_sizes_that_the_user_did_not_choose(tmp_path):
    path = save("(float[1, 1, T] x) => (float[1, 1, ?] y) { y = MaxPool<kernel_shape = [9]>(x) }", tmp_path / "m.onnx")
    assert "taken as x=1x1x1; --shape" in command_error("bench", path)


def test_the_graph_shows_each_fusion_in_one_box(tmp_path):
    model = onnx.load(save(LINEAR, tmp_path / "m.onnx"))
    model.graph.node[0].name = '<b>"a" & 七</b>'
    onnx.save(model, tmp_path / "m.onnx")
    assert "Wrote" in command("info", tmp_path / "m.onnx", "--graph", tmp_path / "g.svg").stdout
    svg = ElementTree.parse(tmp_path / "g.svg")
    first, step, last = (title.text for title in svg.findall(".//{*}title"))
    assert (first.split(":")[0], last.split(":")[0]) == ('input "x"', 'output "y"')
    assert all(part in step for part in ['<b>"a" & 七</b>', "(MatMul)", "(Relu)", "rules "])
    assert len(svg.findall("{*}path")) == 2

    command("info", tmp_path / "m.onnx", "--graph", tmp_path / "g.dot")
    assert re.findall(r"\d+ -> \d+", (tmp_path / "g.dot").read_text()) == ["0 -> 1", "1 -> 2"]
    assert ".svg" in command_error("info", tmp_path / "m.onnx", "--graph", tmp_path / "g.png")


def test_the_graph_shows_a_loops_body(tmp_path):
    command("info", save(COUNT, tmp_path / "m.onnx"), "--graph", tmp_path / "g.svg")
    assert re.search(r"\(Loop\).*\(Add\)", (tmp_path / "g.svg").read_text(), re.DOTALL)


def test_progress_shows_on_a_terminal_only():
    arguments = ["bench", DIGITS / "digits.onnx", "--seconds", "0.8"]
    assert command(*arguments).stderr == ""
    screen, terminal = pty.openpty()
    subprocess.run([BUILD / "bin" / "runnel", *arguments], stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError), os.fdopen(screen, "rb", buffering=0) as reader:  # Its end is an error.
        while chunk := reader.read(4096):
            shown += chunk
    assert re.search(rb"s \[#* *\] Timing", shown)
    assert shown.endswith(b"\r\x1b[K")


def test_a_step_is_not_credited_with_the_nodes_before_it(tmp_path):
    graph = """(float[1, 1, 4, 4] x) => (float[1, 1, 4, 4] y) <float[1, 1, 1, 1] w = {2}> {
        [first] a = Conv(x, w)
        [second] b = Conv(a, w)
        [residual] y = Add(b, a)
    }"""
    steps = command_json("bench", save(graph, tmp_path / "m.onnx"), "--runs", 1, "--profile")["steps"]
    assert {step["nodes"] for step in steps} == {'"first" (Conv)', '"second" (Conv), "residual" (Add)'}
