"""Eager operations beside NumPy's: `make bench-eager`.

Both take their thread count from OMP_NUM_THREADS. The exit status is 1 if a result differs from NumPy's.
"""

import subprocess
import sys
import timeit
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import runnel
from bench.accuracy import relative_error

PROGRAM = Path(runnel._native.__file__).parents[2] / "bin" / "eager_bench"
LARGE = ["a + b", "a * 2", "a / b", "a + row", "a < b", "exp(a)", "a.sum()", "a.sum(0)", "a.max(1)", "a @ b", "a.T @ b"]
LARGE_TYPES = {"float32": LARGE, "float64": LARGE, "int32": ["a + b", "a * 2", "a < b", "a.max(1)"]}
ROUNDS = 9


def microseconds(formula: str, side: int, dtype: str) -> tuple[float, float]:
    """Runnel's time and NumPy's: the least of rounds in which they take turns."""
    a, b = np.random.default_rng(0).uniform(1, 4, (2, side, side)).astype(dtype)
    arrays = {"a": a, "b": b, "row": b[0]}
    ours = {name: runnel.constant(array) for name, array in arrays.items()} | {"exp": runnel.ops.Exp}
    theirs = arrays | {"exp": np.exp}
    if relative_error(eval(formula, ours).numpy(), np.asarray(eval(formula, theirs))) > 1e-4:
        sys.exit(f"{formula} on {dtype} differs from NumPy")
    timers = [timeit.Timer(formula, globals=names) for names in (ours, theirs)]
    calls = [max(1, int(0.01 / min(timer.repeat(2, 1)))) for timer in timers]
    rounds = [[timer.timeit(count) / count for timer, count in zip(timers, calls, strict=True)] for _ in range(ROUNDS)]
    runnel_time, numpy_time = np.min(rounds, axis=0) * 1e6
    return runnel_time, numpy_time


def tables() -> Iterator[str]:
    yield "| 4 x 4 float32 | Runnel from C++, µs | Runnel from Python, µs | NumPy, µs |\n|---|--:|--:|--:|"
    for line in subprocess.check_output(PROGRAM, text=True).splitlines():
        formula, native = line.split("\t")
        ours, theirs = microseconds(formula, 4, "float32")
        yield f"| `{formula}` | {float(native):.2f} | {ours:.2f} | {theirs:.2f} |"
    yield "\n| 1024 x 1024 | Type | Runnel, µs | NumPy, µs | Speed-up |\n|---|---|--:|--:|--:|"
    for dtype, formulas in LARGE_TYPES.items():
        for formula in formulas:
            ours, theirs = microseconds(formula, 1024, dtype)
            yield f"| `{formula}` | {dtype} | {ours:.0f} | {theirs:.0f} | {theirs / ours:.2f} |"


if __name__ == "__main__":
    for row in tables():
        print(row, flush=True)
