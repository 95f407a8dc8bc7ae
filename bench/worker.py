"""One runtime with one model, in a process of its own that is frozen whenever it is not being timed."""

import gc
import itertools
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar, cast

from bench.inputs import Feed
from bench.runtimes import Runtime

REPLY_TIMEOUT_SECONDS = 300
Reply = TypeVar("Reply")


class WorkerError(Exception):
    """The runtime raised an error, crashed or hung."""


class _Runner:
    """The child's side. Every run takes the next feed, so runtimes given the same requests see the same inputs."""

    def load(self, runtime: Runtime, path: Path, threads: int, feeds: Sequence[Feed]) -> str:
        self._run = runtime.load(path, threads, feeds)
        self._feeds = itertools.cycle(feeds)
        gc.disable()
        return str(getattr(sys.modules[runtime.module], "__version__", "unversioned"))

    def outputs(self, runs: int) -> list[object]:
        results = (self._run(feed) for feed in itertools.islice(self._feeds, runs))
        return [list(result.values()) if isinstance(result, Mapping) else result for result in results]

    def seconds(self, runs: int) -> list[float]:
        run, clock = self._run, time.perf_counter
        durations = []
        for feed in itertools.islice(self._feeds, runs):
            start = clock()
            run(feed)
            durations.append(clock() - start)
        return durations


def _serve(connection: Connection) -> None:
    # In a process group of its own, a frozen child is hung up on by the kernel if the parent dies.
    os.setpgid(0, 0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    runner = _Runner()
    while True:
        try:
            method, arguments = connection.recv()
        except EOFError:
            return
        try:
            connection.send(method(runner, *arguments))
        except Exception as error:  # Each runtime has its own exception types.
            connection.send(WorkerError(f"{type(error).__name__}: {error}"))


class Worker:
    """The parent's side. Between calls the child is stopped, so its spinning threads take no time from others."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, child_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(child_end,))
        self._process.start()
        child_end.close()

    def load(self, runtime: Runtime, path: Path, threads: int, feeds: Sequence[Feed]) -> str:
        """Opens the model, and returns the runtime's version."""
        return self._call(_Runner.load, runtime, path, threads, feeds)

    def outputs(self, runs: int) -> list[object]:
        return self._call(_Runner.outputs, runs)

    def seconds(self, runs: int) -> list[float]:
        return self._call(_Runner.seconds, runs)

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._connection.close()

    def _call(self, method: Callable[..., Reply], *arguments: Any) -> Reply:
        self._signal(signal.SIGCONT)
        try:
            self._connection.send((method, arguments))
            if not self._connection.poll(REPLY_TIMEOUT_SECONDS):
                raise WorkerError(f"no answer in {REPLY_TIMEOUT_SECONDS} seconds")
            reply = self._connection.recv()
        except (EOFError, ConnectionError):
            raise WorkerError(self._cause_of_death()) from None
        finally:
            self._signal(signal.SIGSTOP)
        if isinstance(reply, WorkerError):
            raise reply
        return cast("Reply", reply)

    def _signal(self, number: signal.Signals) -> None:
        if self._process.pid is not None and self._process.is_alive():
            os.kill(self._process.pid, number)

    def _cause_of_death(self) -> str:
        self._process.join()
        status = self._process.exitcode or 0
        return f"crashed: {signal.strsignal(-status)}" if status < 0 else f"exited with status {status}"
