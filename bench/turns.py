"""Timing of short calls, side by side in one process."""

import timeit
from collections.abc import Sequence

ROUNDS = 9


def least_microseconds(timers: Sequence[timeit.Timer], seconds: float) -> list[float]:
    """The least time of each call, over rounds in which they take turns for about `seconds` each."""
    counts = [max(1, int(seconds / min(timer.repeat(2, 1)))) for timer in timers]
    rounds = [[timer.timeit(count) / count for timer, count in zip(timers, counts, strict=True)] for _ in range(ROUNDS)]
    return [min(times) * 1e6 for times in zip(*rounds, strict=True)]
