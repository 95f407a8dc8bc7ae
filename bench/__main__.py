"""The command line of the benchmark."""

import argparse
import math
import sys
from collections.abc import Callable, Sequence

from bench.conditions import conditions
from bench.docs import write_docs
from bench.measure import Method, measure
from bench.results import Failure, Problem, Result
from bench.runtimes import RUNNEL, RUNTIMES
from bench.table import failures, tables
from bench.workloads import DEFAULT_GROUPS, GROUPS

WORKLOADS = {workload.name: (group, workload) for group, members in GROUPS.items() for workload in members}
MODULES = [runtime.module for runtime in RUNTIMES]


def _positive(convert: Callable[[str], float]) -> Callable[[str], float]:
    def positive_number(text: str) -> float:
        if not 0 < (value := convert(text)) < math.inf:
            raise ValueError(text)
        return value

    return positive_number


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description="Time Runnel beside its peers. The exit status is 1 if Runnel gave a wrong output.",
        epilog=" ".join(f"Group {group}: {', '.join(w.name for w in members)}." for group, members in GROUPS.items()),
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="models or groups (default: all but the zoo)")
    add("-r", "--runtimes", nargs="+", choices=MODULES, default=MODULES, help="runtimes to time (default: all)")
    add("-t", "--threads", nargs="+", type=_positive(int), default=[1, 2], help="thread counts (default: 1 2)")
    add("-s", "--seconds", type=_positive(float), default=2, help="time for each figure in the table (default: 2)")
    add("--rounds", type=_positive(int), default=5, help="turns that each runtime takes (default: 5)")
    add(
        "--write-docs",
        action=argparse.BooleanOptionalAction,
        help="rewrite docs/performance.md and its chart (default: only when run with no arguments)",
    )
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.names if name not in WORKLOADS and name not in GROUPS]:
        parser.error(f"no model or group is called {', '.join(unknown)}; --help lists them")
    return options


def _measure_all(options: argparse.Namespace) -> list[Result]:
    method = Method([r for r in RUNTIMES if r.module in options.runtimes], options.seconds, options.rounds)
    names = set(options.names or DEFAULT_GROUPS)
    cases = [
        (group, workload, threads)
        for group, workload in WORKLOADS.values()
        if names & {group, workload.name}
        for threads in sorted(set(options.threads))
    ]
    results = []
    for number, (group, workload, threads) in enumerate(cases, start=1):
        if sys.stderr.isatty():
            print(f"[{number}/{len(cases)}] {workload.name}, threads: {threads}", file=sys.stderr)
        results.append(measure(group, workload, threads, method))
    return results


def _runnel_was_wrong(result: Result) -> bool:
    outcome = result.outcomes.get(RUNNEL)
    return isinstance(outcome, Failure) and outcome.problem is Problem.WRONG_OUTPUT


def main(arguments: Sequence[str]) -> int:
    options = _parse(arguments)
    results = _measure_all(options)
    run_conditions = conditions(results, arguments)
    print(*run_conditions, "", tables(results), sep="\n", flush=True)
    for line in failures(results):
        print(line, file=sys.stderr)
    # A run in which Runnel could not even be imported must not wipe out the published figures.
    if options.write_docs or (not arguments and any(result.timing(RUNNEL) for result in results)):
        write_docs(results, run_conditions)
    return int(any(map(_runnel_was_wrong, results)))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
