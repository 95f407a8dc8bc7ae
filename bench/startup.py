"""Time from opening a file to the first result, and memory: `python -m bench.startup [MODEL...]`.

Each figure comes from a fresh process that has imported its runtime already, with the file in the page cache. A run
without arguments writes its table into the documentation.
"""

import argparse
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from multiprocessing.connection import Connection
from pathlib import Path

from bench.conditions import machine, process_bytes
from bench.docs import PAGE, replace_section
from bench.inputs import Feed
from bench.models import model_path
from bench.runtimes import ONNX_RUNTIME, PEERS, RUNNEL, Runtime, import_runtime
from bench.table import markdown
from bench.workloads import GROUPS, Workload

WORKLOADS = {workload.name: workload for members in GROUPS.values() for workload in members}
DEFAULT_MODELS = ["resnet50", "bert_base", "mobilenet_v2"]
HEADINGS = ["Model, runtime and file", "First result, ms", "Sooner than ONNX Runtime", "Peak memory, MB"]
HEADINGS += ["Share of the leanest peer's", "A second process adds, MB"]


@dataclass(frozen=True)
class Start:
    """What one process saw."""

    seconds: float
    peak_bytes: int  # Of the whole process, Python included.
    private_bytes: int  # What loading and running added that no other process shares.
    outputs: object


@dataclass(frozen=True)
class Figures:
    milliseconds: float
    peak_megabytes: float
    second_megabytes: float


def _private_bytes() -> int:
    return process_bytes("smaps_rollup", "Private_Clean|Private_Dirty")


def _start(runtime: Runtime, path: Path, feed: Feed, threads: int, parent: Connection) -> None:
    import_runtime(runtime.module)
    before = _private_bytes()
    begin = time.perf_counter()
    run = runtime.load(path, threads, [feed])
    result = run(feed)
    seconds = time.perf_counter() - begin
    outputs = list(result.values()) if isinstance(result, Mapping) else result
    parent.send(Start(seconds, process_bytes("status", "VmHWM"), _private_bytes() - before, outputs))
    parent.recv()  # The model stays open until the parent is done.


@contextmanager
def _started(runtime: Runtime, path: Path, workload: Workload, threads: int) -> Iterator[Start]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_start, args=(runtime, path, workload.feeds()[0], threads, theirs))
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        process.kill()
        process.join()


def _measure(workload: Workload, folder: Path, threads: int, rounds: int) -> dict[tuple[Runtime, Path], Figures]:
    source = model_path(workload.model or workload.name)
    compiled = folder / "model.runnel"
    import_runtime(RUNNEL.module).load(source).save(compiled)
    cases = [(runtime, source) for runtime in [*PEERS, RUNNEL] if source.suffix in runtime.formats]
    cases.append((RUNNEL, compiled))

    starts: dict[tuple[Runtime, Path], list[Start]] = {case: [] for case in cases}
    for case in cases * rounds:
        with _started(*case, workload, threads) as start:
            starts[case].append(start)
        if workload.error(start.outputs, starts[cases[0]][0].outputs) > workload.tolerance:
            raise SystemExit(f"{case[0].title} gave a wrong output for {case[1].name}")

    figures = {}
    for case in cases:
        with _started(*case, workload, threads), _started(*case, workload, threads) as second:
            figures[case] = Figures(
                1000 * statistics.median(start.seconds for start in starts[case]),
                statistics.median(start.peak_bytes for start in starts[case]) / 1e6,
                second.private_bytes / 1e6,
            )
    return figures


def _rows(name: str, figures: dict[tuple[Runtime, Path], Figures]) -> Iterator[list[str]]:
    baseline = next(each.milliseconds for (runtime, _), each in figures.items() if runtime is ONNX_RUNTIME)
    leanest = min(each.peak_megabytes for (runtime, _), each in figures.items() if runtime is not RUNNEL)
    for (runtime, path), each in figures.items():
        yield [
            f"{name}, {runtime.title}, {path.suffix}",
            f"{each.milliseconds:.1f}",
            f"{baseline / each.milliseconds:.1f}x",
            f"{each.peak_megabytes:.0f}",
            f"{each.peak_megabytes / leanest:.2f}",
            f"{each.second_megabytes:.0f}",
        ]


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.startup", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="MODEL", default=DEFAULT_MODELS, help="as `python -m bench` has them"
    )
    parser.add_argument("-t", "--threads", type=int, default=2, help="the thread count (default: 2)")
    parser.add_argument("--rounds", type=int, default=5, help="processes for each median (default: 5)")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.names if name not in WORKLOADS]:
        parser.error(f"no model is called {', '.join(unknown)}")
    if min(options.threads, options.rounds) < 1:
        parser.error("--threads and --rounds must be positive")

    rows: list[list[str]] = []
    for name in options.names:
        # Beside the models, so that both files come from one file system.
        with tempfile.TemporaryDirectory(dir=model_path(WORKLOADS[name].model or name).parent) as folder:
            rows += _rows(name, _measure(WORKLOADS[name], Path(folder), options.threads, options.rounds))
    versions = ", ".join(f"{peer.title} {version(peer.module)}" for peer in PEERS if ".onnx" in peer.formats)
    legend = f"Threads: {options.threads}. Medians of {options.rounds} processes."
    parts = [f"{machine()}. {versions}. {legend}", markdown(HEADINGS, rows)]
    print(*parts, sep="\n\n")
    if not arguments:
        replace_section(PAGE.with_name("compiled-models.md"), "startup", parts)


if __name__ == "__main__":
    main(sys.argv[1:])
