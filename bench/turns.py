"""Timing of short calls, side by side in one process."""

import timeit
from collections.abc import Callable, Sequence

ROUNDS = 9


def least_microseconds(calls: Sequence[Callable[[], object] | timeit.Timer], seconds: float) -> list[float]:
    """The least time of each call, over rounds in which they take turns for about `seconds` each."""
    timers = [call if isinstance(call, timeit.Timer) else timeit.Timer(call) for call in calls]
    counts = [max(1, int(seconds / min(timer.repeat(2, 1)))) for timer in timers]
    rounds = [[timer.timeit(count) / count for timer, count in zip(timers, counts, strict=True)] for _ in range(ROUNDS)]
    return [min(times) * 1e6 for times in zip(*rounds, strict=True)]
