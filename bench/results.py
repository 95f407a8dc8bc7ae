"""What a measurement yields, and the ratios that follow from it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum

from bench.runtimes import RUNNEL, Runtime


@dataclass(frozen=True)
class Timing:
    median_ms: float
    p99_ms: float
    runs: int
    error: float | None  # Relative L2; None for the runtime that gave the expected outputs.


class Problem(Enum):
    OTHER_FORMAT = "-"
    NO_MODEL = "no model"
    CANNOT_LOAD = "cannot load"
    CANNOT_RUN = "cannot run"
    WRONG_OUTPUT = "wrong output"
    UNCHECKED = "no reference"


@dataclass(frozen=True)
class Failure:
    problem: Problem
    detail: str


@dataclass
class Result:
    """Every chosen runtime's outcome on one workload at one thread count."""

    group: str
    workload: str
    threads: int
    outcomes: dict[Runtime, Timing | Failure] = field(default_factory=dict)
    versions: dict[Runtime, str] = field(default_factory=dict)

    def timing(self, runtime: Runtime) -> Timing | None:
        outcome = self.outcomes.get(runtime)
        return outcome if isinstance(outcome, Timing) else None

    def speedup(self, peers: Iterable[Runtime], runtime: Runtime = RUNNEL) -> float | None:
        """How many times as fast `runtime` is as the fastest of `peers`, by median."""
        ours = self.timing(runtime)
        theirs = [timing.median_ms for peer in peers if (timing := self.timing(peer))]
        return min(theirs) / ours.median_ms if ours and theirs else None
