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
from bench.turns import least_microseconds

PROGRAM = Path(runnel._native.__file__).parents[2] / "bin" / "eager_bench"
LARGE = ["a + b", "a * 2", "a / b", "a + row", "a < b", "exp(a)", "a.sum()", "a.sum(0)", "a.max(1)", "a @ b", "a.T @ b"]
INTEGER = ["a + b", "a * 2", "a // b", "a < b", "a.sum(0)", "a.max(1)", "a.argmax(1)"]
LARGE_TYPES = {"float32": LARGE, "float64": LARGE, "int32": INTEGER, "int64": INTEGER}


def microseconds(formula: str, side: int, dtype: str) -> tuple[float, float]:
    """Runnel's time and NumPy's."""
    a, b = np.random.default_rng(0).uniform(1, 4, (2, side, side)).astype(dtype)
    arrays = {"a": a, "b": b, "row": b[0]}
    ours = {name: runnel.constant(array) for name, array in arrays.items()} | {"exp": runnel.ops.Exp}
    theirs = arrays | {"exp": np.exp}
    if relative_error(eval(formula, ours).numpy(), np.asarray(eval(formula, theirs))) > 1e-4:
        sys.exit(f"{formula} on {dtype} differs from NumPy")
    runnel_time, numpy_time = least_microseconds(
        [timeit.Timer(formula, globals=names) for names in (ours, theirs)], 0.01
    )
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
