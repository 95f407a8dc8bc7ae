"""Prints each package's times on the two runtimes. The exit status is 1 if any gives other answers on Runnel.

With no arguments, it also rewrites the table in docs/onnxruntime.md.
"""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from bench.accuracy import relative_error
from bench.conditions import machine
from bench.docs import PAGE, replace_section
from bench.packages.tasks import TASKS, perform
from bench.table import markdown

TOLERANCE = 1e-3


def _in_new_process(package: str, on_runnel: bool, runs: int) -> tuple[list[Any], float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(perform, package, on_runnel, runs).result()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.packages", description=__doc__)
    parser.add_argument("-p", "--packages", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--runs", type=int, default=15, help="timed runs for each figure (default: 15)")
    options = parser.parse_args()

    rows, errors = [], []
    for package in options.packages:
        expected, theirs = _in_new_process(package, on_runnel=False, runs=options.runs)
        found, ours = _in_new_process(package, on_runnel=True, runs=options.runs)
        errors.append(relative_error(found, expected))
        figures = [f"{theirs * 1000:.1f} ms", f"{ours * 1000:.1f} ms", f"{theirs / ours:.2f}x", f"{errors[-1]:.0e}"]
        rows.append([package, TASKS[package][1], *figures])
    parts = [f"{machine()}.", markdown(["Package", "Task", "ONNX Runtime", "Runnel", "Ratio", "Difference"], rows)]
    print(*parts, sep="\n\n")
    if not sys.argv[1:]:
        replace_section(PAGE.with_name("onnxruntime.md"), "packages", parts)
    return int(max(errors) > TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
