"""What each way into Runnel adds to a run, on small and large models: `python -m bench.interfaces`.

With no arguments, it also rewrites its table in docs/performance.md. The exit status is 1 if two interfaces give
different outputs.
"""

import argparse
import ctypes
import math
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import runnel
import runnel.litert
import runnel.onnxruntime
from bench.conditions import machine
from bench.docs import PAGE, replace_section
from bench.inputs import Array
from bench.models import ModelUnavailableError, model_path
from bench.table import ABSENT, markdown

LIBRARY = Path(runnel._native.__file__).parents[2] / "lib" / "interfaces_bench.so"
MODELS = ["digits", "resnet50", "mlperf_tiny_anomaly_toycar_int8", "mediapipe_hand_landmark_lite_fp16"]
BASELINE = "C++"
ALLOWED_SECONDS, ALLOWED_SHARE = 5e-6, 0.02
LOADS = 6  # Where a model's weights happen to lie changes its time by a percent or so.
TURN_SECONDS = 0.002

Repeat = Callable[[int], Array]
"""Runs so many times, and gives the first output."""


class _Request(ctypes.Structure):
    _fields_ = (
        ("path", ctypes.c_char_p),
        ("input_name", ctypes.c_char_p),
        ("dtype", ctypes.c_int),
        ("rank", ctypes.c_int),
        ("shape", ctypes.c_void_p),
        ("input", ctypes.c_void_p),
        ("input_bytes", ctypes.c_size_t),
        ("output", ctypes.c_void_p),
        ("output_bytes", ctypes.c_size_t),
    )


class Case:
    """A model of one input, with a seeded value for it. Each method opens it through one interface, on one thread."""

    def __init__(self, path: Path) -> None:
        model = runnel.load(path, threads=1)
        (info,) = model.inputs
        self.path, self.name = path, info.name
        self.shape = np.array([size if isinstance(size, int) else 1 for size in info.shape or ()], np.int64)
        self.input = np.random.default_rng(0).uniform(0, 9, self.shape).astype(info.dtype)
        self.expected = next(iter(model.run(self.input).values()))

    def open_all(self, closing: ExitStack) -> dict[str, Repeat]:
        opened = {name: self._native(name, closing) for name in (BASELINE, "C", "DLR")}
        opened |= {"Python": self._python(), "ONNX Runtime layer": self._onnxruntime()}
        return opened | ({"LiteRT layer": self._litert()} if self.path.suffix == ".tflite" else {})

    def _native(self, interface: str, closing: ExitStack) -> Repeat:
        library = ctypes.CDLL(str(LIBRARY))
        library.open_interface.restype = ctypes.c_void_p
        output: Array = np.zeros_like(self.expected)
        dtype = runnel.onnxruntime.OrtValue.ortvalue_from_numpy(self.input).element_type()
        request = _Request(bytes(self.path), self.name.encode(), dtype, len(self.shape), self.shape.ctypes.data)
        request.input, request.input_bytes = self.input.ctypes.data, self.input.nbytes
        request.output, request.output_bytes = output.ctypes.data, output.nbytes
        handle = ctypes.c_void_p(library.open_interface(interface.encode(), ctypes.byref(request)))
        if not handle:
            sys.exit(f"{interface} cannot run {self.path.name}")
        closing.callback(library.close_interface, handle)

        def repeat(runs: int, _kept_alive: _Request = request) -> Array:
            library.run_interface(handle, runs)
            return output

        return repeat

    def _python(self) -> Repeat:
        model, name, array = runnel.load(self.path, threads=1), self.name, self.input

        def repeat(runs: int) -> Array:
            for _ in range(runs):
                outputs = model.run({name: array})
            return np.asarray(next(iter(outputs.values())))

        return repeat

    def _onnxruntime(self) -> Repeat:
        options = runnel.onnxruntime.SessionOptions(intra_op_num_threads=1)
        session, name, array = runnel.onnxruntime.InferenceSession(self.path, options), self.name, self.input

        def repeat(runs: int) -> Array:
            for _ in range(runs):
                outputs = session.run(None, {name: array})
            return np.asarray(outputs[0])

        return repeat

    def _litert(self) -> Repeat:
        interpreter, array = runnel.litert.Interpreter(str(self.path), num_threads=1), self.input
        interpreter.allocate_tensors()
        fed, read = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]

        def repeat(runs: int) -> Array:
            for _ in range(runs):
                interpreter.set_tensor(fed, array)
                interpreter.invoke()
                output = interpreter.get_tensor(read)
            return output

        return repeat


def _seconds_a_run(repeat: Repeat, runs: int) -> float:
    repeat(1)  # Refills the caches that the other interfaces' copies of the model have emptied.
    start = time.thread_time()  # All the work is on this thread, and other processes do not count.
    repeat(runs)
    return (time.thread_time() - start) / runs


def measure(case: Case, rounds: int) -> dict[str, float]:
    """Each interface's least time, over rounds in which they take turns."""
    least: dict[str, float] = {}
    for _ in range(LOADS):
        with ExitStack() as closing:
            interfaces = case.open_all(closing)
            for name, repeat in interfaces.items():
                if not np.array_equal(repeat(1), case.expected):
                    sys.exit(f"{name} gives another output for {case.path.name}")
            runs = math.ceil(TURN_SECONDS / _seconds_a_run(interfaces[BASELINE], 3))
            for name, repeat in [*interfaces.items()] * rounds:
                least[name] = min(least.get(name, math.inf), _seconds_a_run(repeat, runs))
    return least


def _measure_alone_in_a_folder(name: str, rounds: int) -> dict[str, float]:
    """DLR takes a folder."""
    path = PAGE.parents[1] / "examples" / "digits" / "digits.onnx" if name == "digits" else model_path(name)
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, path.name)
        link.symlink_to(path.resolve())
        return measure(Case(link), rounds)


def _cell(times: dict[str, float], interface: str) -> str:
    if interface not in times:
        return ABSENT
    base = times[BASELINE]
    if interface == BASELINE:
        return f"{base * 1e6:.1f} µs"
    added = times[interface] - base
    text = f"{added * 1e6:+.1f} µs" if ALLOWED_SHARE * base < ALLOWED_SECONDS else f"{added / base:+.1%}"
    return text if added <= max(ALLOWED_SECONDS, ALLOWED_SHARE * base) else f"**{text}**"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.interfaces", description=__doc__)
    parser.add_argument("names", nargs="*", default=MODELS, metavar="NAME", help="models of one input")
    parser.add_argument("--rounds", type=int, default=20, help="turns for each interface and load (default: 20)")
    options = parser.parse_args()

    results = {}
    for name in options.names:
        try:
            results[name] = _measure_alone_in_a_folder(name, options.rounds)
        except ModelUnavailableError as error:
            print(error, file=sys.stderr)
    interfaces = list({interface: None for times in results.values() for interface in times})
    rows = [[name, *(_cell(times, interface) for interface in interfaces)] for name, times in results.items()]
    legend = "A run's time from C++ on one thread, and what each other interface adds. Bold is over both 5 µs and 2%."
    parts = [f"{machine()}. {legend}", markdown(["Model", *interfaces], rows)]
    print(*parts, sep="\n\n")
    if not sys.argv[1:]:
        replace_section(PAGE, "interfaces", parts)


if __name__ == "__main__":
    main()
