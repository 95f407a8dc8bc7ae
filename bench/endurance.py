"""How a process fares over a long life and under pressure: `python -m bench.endurance`.

It rewrites its table in docs/limits.md. The exit status is 1 if a figure is over its bound.
"""

import math
import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import onnx.numpy_helper
import onnx.parser

import runnel
from bench.conditions import machine, process_bytes
from bench.docs import PAGE, replace_section
from bench.inputs import Array
from bench.table import markdown

DIGITS = PAGE.parents[1] / "examples" / "digits" / "digits.onnx"
CORES = len(os.sched_getaffinity(0))
RANDOM = np.random.default_rng(0)

# Each layer reads x{i} and writes x{j}.
CONV = "x{j} = Conv<pads = [1, 1, 1, 1]>(x{i}, w{i})"
DYNAMIC_CONV = """q{i}, s{i}, z{i} = DynamicQuantizeLinear(x{i})
    c{i} = ConvInteger<pads = [1, 1, 1, 1]>(q{i}, w{i}, z{i})
    f{i} = Cast<to = 1>(c{i})  t{i} = Mul(s{i}, step)  x{j} = Mul(f{i}, t{i})"""
QDQ_CONV = """q{i} = QuantizeLinear(x{i}, scale, middle)  d{i} = DequantizeLinear(q{i}, scale, middle)
    v{i} = DequantizeLinear(w{i}, step)  x{j} = Conv<pads = [1, 1, 1, 1]>(d{i}, v{i})"""
COMPUTED_SHAPE = """s{i} = Shape(x{i})  n{i} = Gather(s{i}, zero)  u{i} = Unsqueeze(n{i}, first)
    c{i} = Concat<axis = 0>(u{i}, rest)  r{i} = Reshape(x{i}, c{i})  x{j} = Add(r{i}, scale)"""
RESIDUAL = "m{i} = MatMul(x{i}, w{i})  r{i} = Relu(m{i})  a{i} = Add(r{i}, x{i})  x{j} = Softmax(a{i})"
CONSTANTS = """float scale = {0.05}, float step = {0.0005}, uint8 middle = {128},
    int64 zero = {0}, int64[1] first = {0}, int64[1] rest = {-1}"""


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    bound: float

    def row(self) -> list[str]:
        text = f"{self.value:.2f}{self.unit}"
        return [self.what, text if self.value <= self.bound else f"**{text}**", f"{self.bound:g}{self.unit}"]


def _model(layer: str, count: int, shape: str, weights: Array) -> bytes:
    nodes = "\n".join(layer.format(i=i, j=i + 1) for i in range(count))
    graph = f"g (float[{shape}] x0) => (float[{shape}] x{count}) <{CONSTANTS}> {{ {nodes} }}"
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}')
    if "w{i}" in layer:
        model.graph.initializer.extend(onnx.numpy_helper.from_array(weights, f"w{i}") for i in range(count))
    content: bytes = model.SerializeToString()
    return content


def _floats(*shape: int, bound: float = 1) -> Array:
    return RANDOM.uniform(-bound, bound, shape).astype(np.float32)


def _convolutions(count: int, weights: Array, layer: str = CONV, threads: int = CORES) -> runnel.Model:
    return runnel.load(_model(layer, count, f"1, {len(weights)}, H, W", weights), threads=threads)


def _megabytes(field: str = "VmRSS") -> float:
    return process_bytes("status", field) / 1e6


def _growth(action: Callable[[int], object], count: int) -> float:
    """Of resident memory over that many calls, after a twentieth as many have filled the caches."""
    for turn in range(count // 20):
        action(turn)
    before = _megabytes()
    for turn in range(count):
        action(turn)
    return _megabytes() - before


def _mean_seconds(model: runnel.Model, x: Array, seconds: float) -> float:
    model.run(x)
    runs, start = 0, time.perf_counter()
    while (passed := time.perf_counter() - start) < seconds:
        model.run(x)
        runs += 1
    return passed / runs


def many_runs() -> Iterator[Figure]:
    model = runnel.load(_model(RESIDUAL, 2, "N, 8", _floats(8, 8)))
    batches = [_floats(size, 8) for size in range(1, 41)]
    growth = _growth(lambda turn: model.run(batches[turn // 10 % 40]), 1_000_000)
    yield Figure("Memory added by a million runs on 40 shapes", growth, " MB", 1)


def many_loads() -> Iterator[Figure]:
    image = _floats(8, 1, 28, 28)
    growth = _growth(lambda _: runnel.load(DIGITS).run(image), 1000)
    yield Figure("Memory added by a thousand loads, runs and unloads", growth, " MB", 1)


def many_sizes() -> Iterator[Figure]:
    model, image = _convolutions(3, _floats(32, 32, 3, 3, bound=0.1)), _floats(1, 32, 512, 512)
    model.run(image)
    before = _megabytes()
    for height, width in np.ndindex(40, 50):
        model.run(image[..., : 8 + 3 * height, : 8 + 2 * width])
    yield Figure("Memory after 2,000 smaller sizes, against that after 512x512", _megabytes() / before, "x", 1.1)


def idling() -> Iterator[Figure]:
    model, image = _convolutions(4, _floats(64, 64, 3, 3, bound=0.07)), _floats(1, 64, 56, 56)

    def processor_seconds(pause: float) -> float:
        start = time.process_time()
        for _ in range(100):
            model.run(image)
            time.sleep(pause)
        return time.process_time() - start

    model.run(image)
    ratio = processor_seconds(0.1) / processor_seconds(0)
    yield Figure("CPU time of ten short runs a second, against the same back to back", ratio, "x", 2)
    start = time.process_time()
    time.sleep(5)
    yield Figure("CPU time in 5 s after the last run", 1000 * (time.process_time() - start), " ms", 10)


def crowding() -> Iterator[Figure]:
    """The bound is a fair share of the cores, and a quarter more."""
    model, image = _convolutions(10, _floats(64, 64, 3, 3, bound=0.07)), _floats(1, 64, 56, 56)
    alone = _mean_seconds(model, image, 1)
    for each in (1, 3):
        with ExitStack() as stopping:
            for _ in range(each * CORES):
                process = stopping.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
                stopping.callback(process.kill)
            ratio = _mean_seconds(model, image, 3) / alone
        yield Figure(f"Mean latency with {each + 1} busy threads a core, against one", ratio, "x", 1.25 * (each + 1))


def odd_weights() -> Iterator[Figure]:
    image = _floats(1, 64, 56, 56)

    def seconds(weights: Array, layer: str = CONV, count: int = 10) -> float:
        model = _convolutions(count, weights, layer, threads=1)
        return min(_mean_seconds(model, image, 0.1) for _ in range(3))

    normal, denormal = (seconds(np.full((64, 64, 3, 3), value, np.float32), count=1) for value in (1e-2, 1e-40))
    yield Figure("Time with denormal weights, against normal ones", denormal / normal, "x", 1.2)
    codes = RANDOM.integers(-127, 128, (64, 64, 3, 3), np.int8)
    floats = seconds(_floats(64, 64, 3, 3, bound=0.07))
    for name, layer in {"ConvInteger": DYNAMIC_CONV, "QDQ": QDQ_CONV}.items():
        yield Figure(f"Time of ten int8 convolutions as {name}, against float", seconds(codes, layer) / floats, "x", 1)


def _start(content: bytes) -> tuple[float, float]:
    """Seconds to the first result, and the megabytes added at the peak."""
    before, start = _megabytes("VmHWM"), time.perf_counter()
    runnel.load(content).run(_floats(2, 8))
    return time.perf_counter() - start, _megabytes("VmHWM") - before


def large_graphs() -> Iterator[Figure]:
    for name, layer in {"computed shapes": COMPUTED_SHAPE, "products": RESIDUAL}.items():
        contents = [
            _model(layer, math.ceil(nodes / layer.count("(")), "N, 8", _floats(8, 8)) for nodes in (5000, 50_000)
        ]
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            small, large = pool.map(_start, contents, chunksize=1)
        yield Figure(f"First result of 50,000 nodes of {name}", large[0], " s", 2)
        yield Figure("That time, against 5,000 nodes", large[0] / small[0], "x", 30)
        yield Figure("Its peak memory, against 5,000 nodes", large[1] / small[1], "x", 15)


def _collect(measurement: Callable[[], Iterator[Figure]]) -> list[Figure]:
    return list(measurement())


def main() -> None:
    measurements = [many_runs, many_loads, many_sizes, idling, crowding, odd_weights]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        figures = [figure for each in pool.map(_collect, measurements, chunksize=1) for figure in each]
    figures += large_graphs()
    table = markdown(["Measurement", "Result", "Bound"], [figure.row() for figure in figures])
    print(table)
    replace_section(PAGE.with_name("limits.md"), "endurance", [f"{machine()}. Bold is over its bound.", table])
    sys.exit(any(figure.value > figure.bound for figure in figures))


if __name__ == "__main__":
    main()
