"""Small models from text, and ways to run Runnel in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx.parser
import onnxruntime

import runnel
from bench.accuracy import relative_error

ROOT = Path(__file__).resolve().parents[2]
# The module under test lies in build/<preset>/python/runnel.
BUILD = Path(runnel._native.__file__).parents[2]
DIGITS = ROOT / "examples" / "digits"

DOUBLE = "(float[N] x) => (float[N] y) { y = Add(x, x) }"
SUM_AND_DIFFERENCE = """(float[N] a, float[N] b) => (float[N] sum, float[N] difference) {
    sum = Add(a, b)
    difference = Sub(a, b)
}"""
# Adds 1 to x, `turns` times over.
COUNT = """(int64 turns, float[1] x) => (float[1] y) {
    y = Loop(turns, "", x) <body = turn (int64 i, bool go, float[1] before) => (bool again, float[1] after) {
        one = Constant<value = float[1] {1}>()
        again = Identity(go)
        after = Add(before, one)
    }>
}"""


def f32(values):
    return np.array(values, np.float32)


def model_proto(graph, opset=21):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "other": 1]> model {graph}')


def identity(type_text):
    return f"({type_text} x) => ({type_text} y) {{ y = Identity(x) }}"


def load(graph, **options):
    return runnel.load(model_proto(graph).SerializeToString(), **options)


def save(graph, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model_proto(graph).SerializeToString())
    return path


def run_process(*arguments, status=0, cwd=None, **environment):
    result = subprocess.run(
        list(map(str, arguments)),
        capture_output=True,
        encoding="utf-8",
        env=os.environ | {name: str(value) for name, value in environment.items()},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        timeout=600,
        check=False,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def run_python(code, *arguments, **environment):
    return run_process(sys.executable, "-c", code, *arguments, **environment)


def command(*arguments, **options):
    program = BUILD / "bin" / "runnel"
    start = [program] if program.exists() else [sys.executable, "-m", "runnel"]  # A wheel has no program.
    return run_process(*start, *arguments, **options)


def command_json(*arguments, **options):
    return json.loads(command(*arguments, "--json", **options).stdout)


def command_error(*arguments):
    """What the command says when it refuses its arguments."""
    result = command(*arguments, status=2)
    assert result.stdout == ""
    return result.stderr


def spell_out_sigmoids(graph):
    """ONNX Runtime's Sigmoid is off by about 1e-7, which is much where a detector finds nothing. Its Exp is not."""
    make = onnx.helper.make_node
    for position, node in reversed(list(enumerate(graph.node))):
        if node.op_type != "Sigmoid":
            continue
        (x,), (y,) = node.input, node.output
        steps = [
            make("Constant", [], [f"{y}/one"], value=onnx.numpy_helper.from_array(f32(1))),
            make("Neg", [x], [f"{y}/negated"]),
            make("Exp", [f"{y}/negated"], [f"{y}/power"]),
            make("Add", [f"{y}/power", f"{y}/one"], [f"{y}/sum"]),
            make("Reciprocal", [f"{y}/sum"], [y]),
        ]
        del graph.node[position]
        for step in reversed(steps):
            graph.node.insert(position, step)


def open_onnxruntime(path):
    model = onnx.load(path)
    spell_out_sigmoids(model.graph)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def assert_agrees_with_onnxruntime(path, device, feeds, tolerance=1e-4):
    """One loaded model takes all the feeds in turn."""
    model, oracle = runnel.load(path, device=device), open_onnxruntime(path)
    names = [output.name for output in oracle.get_outputs()]
    for feed in feeds:
        found = model.run(feed)
        assert list(found) == names
        for name, expected in zip(names, oracle.run(None, feed), strict=True):
            assert found[name].dtype == expected.dtype
            assert relative_error(found[name], expected) <= tolerance, (name, [x.shape for x in feed.values()])
