"""Eager operations beside NumPy's: `make bench-eager`.

Each library is timed in processes of its own, so that neither meets the other's spinning threads. A run without
arguments writes its tables into the documentation. The exit status is 1 if a result differs from NumPy's.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import timeit
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import runnel
from bench.accuracy import relative_error
from bench.conditions import machine
from bench.docs import PAGE, replace_section
from bench.table import ABSENT, markdown
from bench.turns import least_microseconds

PROGRAM = Path(runnel._native.__file__).parents[2] / "bin" / "eager_bench"
SMALL_SIDE, LARGE_SIDE = 4, 1024
COMMON = ["a + b", "a * 2", "a + row", "a < b", "a.sum()", "a.sum(0)", "a.max(1)", "a.argmax(1)"]
REAL = [*COMMON, "a / b", "exp(a)", "a @ b", "a.T @ b"]
INTEGER = [*COMMON, "a // b"]
FORMULAS = {"float32": REAL, "float64": REAL, "int32": INTEGER, "int64": INTEGER}
THREAD_VARIABLES = ["RUNNEL_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"]


@dataclass(frozen=True)
class Case:
    formula: str
    dtype: str
    side: int

    def names(self, is_runnel: bool) -> dict[str, Any]:
        a, b = np.random.default_rng(0).uniform(1, 100, (2, self.side, self.side)).astype(self.dtype)
        arrays = {"a": a / 100 if "exp" in self.formula else a, "b": b, "row": b[0]}
        if not is_runnel:
            return arrays | {"exp": np.exp}
        return {name: runnel.constant(array) for name, array in arrays.items()} | {"exp": runnel.ops.Exp}

    def check(self) -> None:
        found, expected = (eval(self.formula, self.names(is_runnel)) for is_runnel in (True, False))
        if relative_error(found.numpy(), np.asarray(expected)) > 1e-4:
            sys.exit(f"{self.formula} on {self.dtype} differs from NumPy")


def _time_here(cases: Sequence[Case], is_runnel: bool) -> list[float]:
    timers = (timeit.Timer(case.formula, globals=case.names(is_runnel)) for case in cases)
    return [least_microseconds([timer], 0.002)[0] for timer in timers]


def _time_in_a_new_process(cases: Sequence[Case], is_runnel: bool) -> list[float]:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_time_here, (cases, is_runnel))


def _measure(cases: Sequence[Case], threads: int, rounds: int) -> dict[Case, tuple[float, float]]:
    """The least microseconds of Runnel and of NumPy."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    times = [[_time_in_a_new_process(cases, is_runnel) for is_runnel in (True, False)] for _ in range(rounds)]
    return dict(zip(cases, zip(*np.min(times, axis=0), strict=True), strict=True))


def _small_table(rounds: int) -> str:
    lines = [line.split("\t") for line in subprocess.check_output(PROGRAM, text=True).splitlines()]
    native = {Case(formula, "float32", SMALL_SIDE): float(microseconds) for formula, microseconds in lines}
    for case in native:
        case.check()
    times = _measure(list(native), 1, rounds)
    rows = [[f"`{case.formula}`", *(f"{each:.2f}" for each in (native[case], *times[case]))] for case in native]
    return markdown([f"{SMALL_SIDE} x {SMALL_SIDE} float32, µs", "From C++", "From Python", "NumPy"], rows)


def _cell(times: tuple[float, float] | None) -> str:
    return f"{times[0]:.0f} ({times[1] / times[0]:.2f}x)" if times else ABSENT


def _large_table(threads: int, rounds: int) -> str:
    cases = [Case(formula, dtype, LARGE_SIDE) for dtype, formulas in FORMULAS.items() for formula in formulas]
    for case in cases:
        case.check()
    times = _measure(cases, threads, rounds)
    rows = [
        [f"`{formula}`", *(_cell(times.get(Case(formula, dtype, LARGE_SIDE))) for dtype in FORMULAS)]
        for formula in dict.fromkeys(case.formula for case in cases)
    ]
    return markdown([f"{LARGE_SIDE} x {LARGE_SIDE}, {threads} thread{'s' * (threads > 1)}, µs", *FORMULAS], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.eager", description=__doc__)
    parser.add_argument("-t", "--threads", type=int, nargs="+", default=[1, 2], help="thread counts (default: 1 2)")
    parser.add_argument("--rounds", type=int, default=3, help="processes for each library (default: 3)")
    options = parser.parse_args()
    if min(*options.threads, options.rounds) < 1:
        parser.error("--threads and --rounds must be positive")

    parts = [
        f"{machine()}. NumPy {np.__version__}. Least times, and in brackets the speed as a multiple of NumPy's.",
        _small_table(options.rounds),
        *(_large_table(threads, options.rounds) for threads in options.threads),
    ]
    print(*parts, sep="\n\n")
    if not sys.argv[1:]:
        replace_section(PAGE.with_name("building.md"), "eager", parts)


if __name__ == "__main__":
    main()
