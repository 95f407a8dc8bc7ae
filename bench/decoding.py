"""Tokens a second beside ONNX Runtime with I/O binding, and the prompt pass: `python -m bench.decoding [MODEL...]`."""

import argparse
import statistics
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cache
from typing import cast

import numpy as np

from bench.accuracy import relative_error
from bench.conditions import conditions
from bench.decoders import DECODERS, Decoder, text_feed
from bench.docs import PAGE, replace_section
from bench.inputs import Array, Feed
from bench.measure import Method, measure
from bench.models import model_path
from bench.results import Result
from bench.runtimes import ONNX_RUNTIME, PEERS, RUNNEL, Runtime
from bench.table import failures, markdown, timings
from bench.worker import Worker
from bench.workloads import Workload

# The relative error allowed in the logits. ONNX Runtime rounds the activations of a float16 model.
TOLERANCES = {"gpt2": 1e-4, "smollm2": 1e-4, "smollm2_float16": 0.02, "smollm2_int8": 1e-4, "smollm2_int4": 1e-4}
# It rounds those of these to int8, which can move logits by half their size, so it is asked again without that.
ORACLES = {name: f"{name}_unrounded" for name in ["smollm2_int8", "smollm2_int4"]}
FLOAT32_MODELS = ["gpt2", "smollm2"]

# The timed tokens lie on both sides of a context of 1,000, and end within GPT-2's 1,024.
CONTEXT = 1000
FIRST_CONTEXT = 964
CHECKED_TOKENS = 12
ROUNDS = 4
TOKENS_A_ROUND = 11
PROMPT_LENGTH = 128


@dataclass(frozen=True)
class Speed:
    """Of one model at one thread count."""

    name: str
    threads: int
    seconds: dict[Runtime, float]  # The median for a token.
    bytes_read: int  # For a token.
    bandwidth: float
    same_tokens: bool

    def row(self) -> list[str]:
        ours, theirs = self.seconds[RUNNEL], self.seconds[ONNX_RUNTIME]
        return [
            self.name,
            str(self.threads),
            f"{1 / ours:.1f}",
            f"{1 / theirs:.1f}",
            f"{theirs / ours:.2f}x",
            f"{self.bytes_read / 1e6:.0f}",
            f"{self.bytes_read / ours / self.bandwidth:.0%} of {self.bandwidth / 1e9:.0f} GB/s",
            "yes" if self.same_tokens else "no",
        ]


HEADINGS = ["Model", "Threads", "Runnel", "ONNX Runtime", "Ratio", "MB a token", "Memory bandwidth", "Same tokens"]


@cache
def _large_array() -> Array:
    return np.ones(1 << 27, np.int32)


def memory_bandwidth(threads: int) -> float:
    """Bytes a second, at best, in reading far more than any cache holds."""
    parts = np.array_split(_large_array(), threads)
    durations = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(5):
            start = time.perf_counter()
            list(pool.map(np.max, parts))
            durations.append(time.perf_counter() - start)
    return sum(part.nbytes for part in parts) / min(durations)


def _prompt(length: int) -> Array:
    return np.random.default_rng(0).integers(1000, 20000, (1, length))


def _check(name: str, found: Sequence[Array], expected: Sequence[Array]) -> None:
    """The logits must agree for as long as the greedy texts do."""
    for ours, theirs in zip(found, expected, strict=True):
        error = relative_error(ours, theirs)
        is_same = ours.argmax() == theirs.argmax()
        if error > TOLERANCES[name] or (name in FLOAT32_MODELS and not is_same):
            raise SystemExit(f"Runnel gave a wrong output for {name}: relative L2 error {error:.1e}")
        if not is_same:
            return


def _start(worker: Worker, runtime: Runtime, decoder: Decoder, threads: int) -> list[Array]:
    """Reads the prompt, and gives the logits of the first tokens."""
    feeds = [decoder.empty_cache | {"input_ids": _prompt(FIRST_CONTEXT)}]
    worker.load(replace(runtime, load=DECODERS[runtime]), decoder.path, threads, feeds)
    return cast("list[Array]", worker.outputs(CHECKED_TOKENS))


def _decode(name: str, decoder: Decoder, threads: int) -> Speed:
    with ExitStack() as stack:
        workers = {runtime: stack.enter_context(closing(Worker())) for runtime in DECODERS}
        logits = {runtime: _start(worker, runtime, decoder, threads) for runtime, worker in workers.items()}
        same_tokens = np.array_equal(np.argmax(logits[RUNNEL], -1), np.argmax(logits[ONNX_RUNTIME], -1))
        expected = logits[ONNX_RUNTIME]
        if name in ORACLES:
            with closing(Worker()) as oracle:
                expected = _start(oracle, ONNX_RUNTIME, replace(decoder, path=model_path(ORACLES[name])), threads)
        _check(name, logits[RUNNEL], expected)

        seconds: dict[Runtime, list[float]] = {runtime: [] for runtime in workers}
        for runtime, worker in list(workers.items()) * ROUNDS:
            seconds[runtime] += worker.seconds(1 + TOKENS_A_ROUND)[1:]  # The first wakes the threads.
    medians = {runtime: statistics.median(times) for runtime, times in seconds.items()}
    return Speed(name, threads, medians, decoder.bytes_read(CONTEXT), memory_bandwidth(threads), same_tokens)


def _read_prompt(name: str, decoder: Decoder, threads: int) -> Result:
    feed: Feed = text_feed(_prompt(PROMPT_LENGTH), 0) | decoder.empty_cache
    runtimes = [runtime for runtime in [RUNNEL, *PEERS] if ".onnx" in runtime.formats]
    return measure("prompt", Workload(name, lambda _: [feed]), threads, Method(runtimes, seconds=1.5, rounds=3))


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m bench.decoding", description=__doc__, epilog="With no arguments it rewrites docs/decoding.md."
    )
    parser.add_argument("names", nargs="*", metavar="MODEL", default=list(TOLERANCES), help=", ".join(TOLERANCES))
    parser.add_argument("-t", "--threads", nargs="+", type=int, default=[1, 2], help="thread counts (default: 1 2)")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.names if name not in TOLERANCES]:
        parser.error(f"no model is called {', '.join(unknown)}")
    if min(options.threads) < 1:
        parser.error("--threads must be positive")

    speeds, prompts = [], []
    for name in options.names:
        decoder = Decoder.of(model_path(name))
        speeds += [_decode(name, decoder, threads) for threads in options.threads]
        if name in FLOAT32_MODELS:
            prompts += [_read_prompt(name, decoder, threads) for threads in options.threads]

    parts = [
        "\n".join(f"- {line}" for line in conditions(prompts, arguments, "bench.decoding")),
        f"Tokens a second, at a context of {CONTEXT:,}:",
        markdown(HEADINGS, [speed.row() for speed in speeds]),
    ]
    if prompts:
        parts += [f"A prompt of {PROMPT_LENGTH} tokens, median / 99th percentile in milliseconds:", timings(prompts)]
    print(*parts, sep="\n\n")
    for line in failures(prompts):
        print(line, file=sys.stderr)
    if not all(result.timing(RUNNEL) for result in prompts):
        raise SystemExit(1)
    if not arguments:
        replace_section(PAGE.with_name("decoding.md"), "bench", parts)


if __name__ == "__main__":
    main(sys.argv[1:])
