"""Results as Markdown tables, aligned so that they also read well in a terminal."""

import math
import statistics
from collections.abc import Sequence

from bench.results import Failure, Problem, Result, Timing
from bench.runtimes import LITERT, ONNX_RUNTIME, PEERS, RUNNEL, Runtime

# Each model is in the format of only one of the first two.
BASELINES = {"vs ONNX Runtime or LiteRT": [ONNX_RUNTIME, LITERT], "vs fastest peer": PEERS}
ABSENT = "-"


def tables(results: Sequence[Result]) -> str:
    """A row for each result, then a summary of each group in which Runnel was compared."""
    legend = "Times are median / 99th percentile, in milliseconds. Ratios above 1 mean that Runnel is faster."
    return "\n\n".join(filter(None, [legend, timings(results), _summary(results)]))


def failures(results: Sequence[Result]) -> list[str]:
    """One line for each distinct reason why a time is missing."""
    affected: dict[tuple[Runtime, Failure], dict[str, None]] = {}
    for result in results:
        for runtime, outcome in result.outcomes.items():
            if isinstance(outcome, Failure) and outcome.problem is not Problem.OTHER_FORMAT:
                affected.setdefault((runtime, outcome), {})[result.workload] = None
    return [
        f"{runtime.title} on {', '.join(workloads)}: {failure.problem.value}: {' '.join(failure.detail.split())[:300]}"
        for (runtime, failure), workloads in affected.items()
    ]


def timings(results: Sequence[Result]) -> str:
    titles = [runtime.title for runtime in results[0].outcomes]
    header = ["Model", "Threads", *titles, *BASELINES, "Runnel's error", "Runs"]
    return markdown(header, [_timing_row(result) for result in results])


def _timing_row(result: Result) -> list[str]:
    ours = result.timing(RUNNEL)
    runs = (str(outcome.runs) for outcome in result.outcomes.values() if isinstance(outcome, Timing))
    return [
        result.workload,
        str(result.threads),
        *map(_outcome, result.outcomes.values()),
        *(ratio(result.speedup(peers)) for peers in BASELINES.values()),
        f"{ours.error:.0e}" if ours else ABSENT,
        next(runs, ABSENT),
    ]


def _summary(results: Sequence[Result]) -> str:
    groups: dict[tuple[str, int], list[Result]] = {}
    for result in results:
        groups.setdefault((result.group, result.threads), []).append(result)
    rows = []
    for (group, threads), members in groups.items():
        speedups = _speedups(members, PEERS)
        if speedups:
            worst = min(speedups, key=speedups.__getitem__)
            means = [_geometric_mean(list(_speedups(members, peers).values())) for peers in BASELINES.values()]
            compared = f"{len(speedups)} of {len(members)}"
            rows.append([group, str(threads), compared, *map(ratio, means), f"{ratio(speedups[worst])} ({worst})"])
    header = ["Group", "Threads", "Models", *(f"Geometric mean {name}" for name in BASELINES), "Worst vs fastest peer"]
    return markdown(header, rows) if rows else ""


def _speedups(results: Sequence[Result], peers: Sequence[Runtime]) -> dict[str, float]:
    return {result.workload: speedup for result in results if (speedup := result.speedup(peers))}


def _geometric_mean(ratios: Sequence[float]) -> float | None:
    return statistics.geometric_mean(ratios) if ratios else None


def _outcome(outcome: Timing | Failure) -> str:
    if isinstance(outcome, Failure):
        return outcome.problem.value
    return f"{three_digits(outcome.median_ms)} / {three_digits(outcome.p99_ms)}"


def three_digits(value: float) -> str:
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}"


def ratio(value: float | None) -> str:
    return ABSENT if value is None else f"{value:.2f}x"


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The first column is aligned left and the others right."""
    first, *others = (max(map(len, column)) for column in zip(header, *rows, strict=True))
    rule = ["-" * first, *(":".rjust(width, "-") for width in others)]
    return "\n".join(
        f"| {' | '.join([name.ljust(first), *map(str.rjust, cells, others)])} |"
        for name, *cells in [header, rule, *rows]
    )
