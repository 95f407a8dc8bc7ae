"""What `precision="fast"` gains and costs, beside OpenVINO's bfloat16, and how 16-bit files do beside their twins."""

import argparse
import math
import statistics
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bench.conditions import machine
from bench.docs import PAGE, replace_section
from bench.inputs import Array, Feed, photographs
from bench.measure import Method, measure
from bench.models import model_path
from bench.results import Result
from bench.runtimes import ONNX_RUNTIME, PEERS, RUNNEL, Run, Runtime, load_openvino, load_runnel
from bench.table import ABSENT, failures, markdown, ratio, three_digits
from bench.workloads import GROUPS

FAST = Runtime("runnel", "Runnel, fast", partial(load_runnel, precision="fast"))
BFLOAT16 = Runtime("openvino", "OpenVINO, bfloat16", partial(load_openvino, precision="bf16"))

WORKLOADS = {workload.name: workload for group in GROUPS.values() for workload in group}
# The float benchmark's models on which the peers take over 5 ms.
LARGE = [
    *(w.name for w in GROUPS["vision"] + GROUPS["text_speech"] if w.name not in {"mobilenet_v2", "minilm_16_tokens"}),
    "paddleocr_mobile_v1_1_det",
]
TRAINED_CLASSIFIERS = ["resnet18", "resnet50", "vit_base"]
TWINS = ["resnet50", "bert_base", "minilm_16_tokens"]


def _load_twin(path: Path, threads: int, feeds: Sequence[Feed]) -> Run:
    return load_runnel(model_path(f"{path.stem}_float16"), threads, feeds)


TWIN = Runtime("runnel", "Runnel, float16 file", _load_twin)


def _measure(names: Sequence[str], method: Method, thread_counts: Sequence[int]) -> list[Result]:
    """Errors are what is being measured, so none disqualifies."""
    workloads = [replace(WORKLOADS[name], tolerance=math.inf) for name in names]
    return [measure("", workload, threads, method) for workload in workloads for threads in thread_counts]


def _cells(result: Result, runtime: Runtime) -> tuple[str, str]:
    timing = result.timing(runtime)
    return (three_digits(timing.median_ms), f"{timing.error:.0e}") if timing else (ABSENT, ABSENT)


def _fast_table(results: Sequence[Result]) -> str:
    baselines = [PEERS, [BFLOAT16]]
    rows = []
    for result in results:
        times, errors = zip(_cells(result, FAST), _cells(result, BFLOAT16), strict=True)
        ratios = [ratio(result.speedup(peers, FAST)) for peers in baselines]
        rows.append([result.workload, str(result.threads), *times, *ratios, *errors])
    for threads in sorted({result.threads for result in results}):
        speedups = [[r.speedup(peers, FAST) for r in results if r.threads == threads] for peers in baselines]
        means = [statistics.geometric_mean(filter(None, each)) if any(each) else None for each in speedups]
        rows.append(["Geometric mean", str(threads), "", "", *map(ratio, means), "", ""])
    times_and_ratios = ["Fast, ms", "bfloat16, ms", "vs fastest float32 peer", "vs bfloat16"]
    return markdown(["Model", "Threads", *times_and_ratios, "Fast's error", "bfloat16's error"], rows)


def _twin_table(results: Sequence[Result]) -> str:
    rows = [
        [r.workload, str(r.threads), _cells(r, RUNNEL)[0], *_cells(r, TWIN), ratio(r.speedup([RUNNEL], TWIN))]
        for r in results
    ]
    return markdown(["Model", "Threads", "float32 file, ms", "float16 file, ms", "Its error", "Its speed"], rows)


def _five_best(runtime: Runtime, name: str, feeds: Sequence[Feed]) -> list[Array]:
    run = runtime.load(model_path(name), 1, feeds)
    outputs = (run(feed) for feed in feeds)
    scores = (next(iter(each.values() if isinstance(each, dict) else each)) for each in outputs)  # type: ignore[call-overload]
    return [np.argsort(-each.ravel())[:5] for each in scores]


def _top_answers() -> str:
    feeds: list[Feed] = [{"input": picture} for picture in photographs(224)]
    same = [
        np.array_equal(ours, theirs)
        for name in TRAINED_CLASSIFIERS
        for ours, theirs in zip(_five_best(FAST, name, feeds), _five_best(ONNX_RUNTIME, name, feeds), strict=True)
    ]
    return (
        f"On crops of photographs, through {', '.join(TRAINED_CLASSIFIERS)}, fast precision gave ONNX Runtime's five "
        f"best classes, in order, {sum(same)} times of {len(same)}."
    )


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.precision", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MODEL", default=LARGE, help="as `python -m bench` has them")
    parser.add_argument("-t", "--threads", nargs="+", type=int, default=[1, 2], help="thread counts (default: 1 2)")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.names if name not in WORKLOADS]:
        parser.error(f"no model is called {', '.join(unknown)}")

    method = Method([FAST, BFLOAT16, *PEERS], seconds=1, rounds=4)
    fast = _measure(options.names, method, options.threads)
    twin_names = [name for name in TWINS if name in options.names or not arguments]
    twins = _measure(twin_names, replace(method, runtimes=[RUNNEL, TWIN]), options.threads)
    parts = [f"{machine()}. Command: `make bench-precision`.", _fast_table(fast), _top_answers(), _twin_table(twins)]
    print(*parts, sep="\n\n")
    for line in failures(fast + twins):
        print(line, file=sys.stderr)
    if not arguments:
        replace_section(PAGE.with_name("precision.md"), "precision", parts)


if __name__ == "__main__":
    main(sys.argv[1:])
