"""The method: check each runtime's outputs, then time the runtimes in alternating rounds."""

import math
import statistics
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bench.models import ModelUnavailableError, model_path
from bench.results import Failure, Problem, Result, Timing
from bench.runtimes import PEERS, RUNNEL, Runtime
from bench.worker import Worker, WorkerError
from bench.workloads import Workload

# The second run takes a runtime's warm path, or meets a new shape.
CHECKED_RUNS = 2


@dataclass(frozen=True)
class Method:
    runtimes: Sequence[Runtime]
    seconds: float  # For the slowest runtime, over all rounds.
    rounds: int


@dataclass
class _Contestant:
    runtime: Runtime
    worker: Worker
    error: float | None
    seconds: list[float] = field(default_factory=list)


def measure(group: str, workload: Workload, threads: int, method: Method) -> Result:
    result = Result(group, workload.name, threads)
    try:
        path = model_path(workload.model or workload.name)
    except ModelUnavailableError as error:
        result.outcomes = dict.fromkeys(method.runtimes, Failure(Problem.NO_MODEL, str(error)))
        return result
    with ExitStack() as workers:
        contestants = _qualify(workload, path, method, workers, result)
        _time_in_rounds(contestants, method, result)
    result.outcomes = {runtime: result.outcomes[runtime] for runtime in method.runtimes}
    return result


def _qualify(workload: Workload, path: Path, method: Method, workers: ExitStack, result: Result) -> list[_Contestant]:
    """Starts the chosen runtimes and returns those whose outputs are right. The rest get a failure in `result`."""
    feeds = workload.feeds()
    expected: list[object] | None = None
    contestants = []
    for runtime in dict.fromkeys([*PEERS, *method.runtimes]):
        # A peer that was not chosen still runs, untimed, if it is needed as the reference.
        if runtime not in method.runtimes and expected is not None:
            continue
        if path.suffix not in runtime.formats:
            result.outcomes[runtime] = Failure(Problem.OTHER_FORMAT, "")
            continue
        worker = workers.enter_context(closing(Worker()))
        problem = Problem.CANNOT_LOAD
        try:
            result.versions[runtime] = worker.load(runtime, path, result.threads, feeds)
            problem = Problem.CANNOT_RUN
            outputs = worker.outputs(CHECKED_RUNS)
        except WorkerError as failure:
            result.outcomes[runtime] = Failure(problem, str(failure))
            continue

        error = None if expected is None else max(map(workload.error, outputs, expected))
        if error is None and runtime is RUNNEL:
            result.outcomes[runtime] = Failure(Problem.UNCHECKED, "no peer runs this model")
        elif error is not None and error > workload.tolerance:
            result.outcomes[runtime] = Failure(Problem.WRONG_OUTPUT, _describe_mismatch(error, workload.tolerance))
        elif runtime in method.runtimes:
            contestants.append(_Contestant(runtime, worker, error))
        if expected is None:
            expected = outputs
    return contestants


def _describe_mismatch(error: float, tolerance: float) -> str:
    if math.isinf(error):
        return "a shape or label differs, or a value is not finite"
    return f"relative L2 error {error:.1e}, above {tolerance:.0e}"


def _time_in_rounds(contestants: list[_Contestant], method: Method, result: Result) -> None:
    """All make the same number of runs in a round, so that with varying inputs they do the same work."""
    runs = 1
    for round_index in range(method.rounds + 1):
        slowest = 0.0
        for contestant in list(contestants):
            try:
                # The first run refills the caches that the other runtimes emptied.
                seconds = contestant.worker.seconds(1 + runs)[1:]
            except WorkerError as failure:
                result.outcomes[contestant.runtime] = Failure(Problem.CANNOT_RUN, str(failure))
                contestants.remove(contestant)
                continue
            slowest = max(slowest, statistics.fmean(seconds))
            if round_index > 0:  # Round zero only warms up and sizes the next.
                contestant.seconds += seconds
        if not contestants:
            return
        runs = max(1, round(method.seconds / method.rounds / slowest))
        contestants = contestants[1:] + contestants[:1]

    for contestant in contestants:
        median_ms, p99_ms = np.percentile(contestant.seconds, [50, 99]) * 1000
        timing = Timing(float(median_ms), float(p99_ms), len(contestant.seconds), contestant.error)
        result.outcomes[contestant.runtime] = timing
