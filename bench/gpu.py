"""Checks whole models on a GPU against PyTorch, and times them beside PyTorch's CUDA graphs at the same precision."""

import argparse
import copy
import itertools
import multiprocessing
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Barrier, Lock
from typing import Literal, get_args

import torch

import runnel
from bench.cache import cached
from bench.docs import PAGE, replace_section
from bench.gpu_models import CACHES, RECIPES, Tensors
from bench.table import markdown

Precision = Literal["full", "fast"]
Run = Callable[[], object]
HEADER = [
    "Model",
    "Precision",
    "Batch",
    "Runnel, ms",
    "PyTorch, ms",
    "Ratio",
    "From host, ms",
    "Error",
    "PyTorch's error",
]
FAST_TOLERANCE = 1e-2  # In relative L2.


@dataclass
class Row:
    model: str
    precision: Precision
    batch: int
    error: float
    peer_error: float
    is_right: bool
    milliseconds: dict[str, float] = field(default_factory=dict)


def model_path(name: str) -> Path:
    return cached(f"seeded_{name}.onnx", RECIPES[name].export)


def first(result: torch.Tensor | tuple[torch.Tensor, ...]) -> torch.Tensor:
    return result[0] if isinstance(result, tuple) else result


def converted(inputs: Tensors, dtype: torch.dtype) -> list[torch.Tensor]:
    return [tensor.to("cuda", dtype if tensor.is_floating_point() else None) for tensor in inputs.values()]


def relative_error(found: torch.Tensor, exact: torch.Tensor) -> float:
    return float((found.double() - exact).norm() / exact.norm())


def as_cuda_graph(model: Callable[..., object], inputs: list[torch.Tensor]) -> Run:
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            model(*inputs)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(*inputs)

    def run(kept: object = (model, inputs)) -> None:  # The graph holds only their addresses.
        graph.replay()
        torch.cuda.synchronize()

    return run


def peer_runs(model: torch.nn.Module, inputs: list[torch.Tensor], compiles: bool) -> dict[str, Run]:
    runs = {"eager": as_cuda_graph(model, inputs)}
    if inputs[0].ndim == 4:
        model = copy.deepcopy(model).to(memory_format=torch.channels_last)
        inputs = [inputs[0].contiguous(memory_format=torch.channels_last)]
        runs["eager, channels-last"] = as_cuda_graph(model, inputs)
    if compiles:
        try:
            runs["compiled"] = as_cuda_graph(torch.compile(model, dynamic=False, options={"freezing": True}), inputs)
        except RuntimeError as error:
            print(f"torch.compile failed, so it is left out: {error}", file=sys.stderr)
    return runs


def decoding(model: runnel.Model, inputs: Tensors) -> Run:
    """Each run is the next step, so that its cache has a length that the session has not seen."""
    session = model.session()
    for i in CACHES:
        session.carry(f"present{i}", f"past{i}", initial=inputs[f"past{i}"].numpy())
    step = {name: inputs[name].numpy() for name in ("token", "position")}
    return lambda: session.run(step)


def prepare(name: str, precision: Precision, batch: int, compiles: bool) -> tuple[Row, dict[str, Run]]:
    recipe = RECIPES[name]
    peer = recipe.make("sdpa").cuda()
    inputs = recipe.inputs(batch)
    exact = copy.deepcopy(peer).double()(*converted(inputs, torch.float64))
    dtype = torch.float32 if precision == "full" else torch.float16
    peer = peer.to(dtype)
    peer_inputs = converted(inputs, dtype)

    model = runnel.load(model_path(name), device="cuda", precision=precision)
    session = model.session()
    for input_name, tensor in inputs.items():
        session.bind_input(input_name, tensor.cuda())
    expected = dict(zip(recipe.outputs, exact if isinstance(exact, tuple) else [exact], strict=True))
    buffers = {output: torch.empty(wanted.shape, device="cuda") for output, wanted in expected.items()}
    for output, buffer in buffers.items():
        session.bind_output(output, buffer)
    for _ in range(2):
        session.run()

    error = max(relative_error(buffers[output], wanted) for output, wanted in expected.items())
    is_close = all(torch.allclose(buffers[o].double(), wanted, rtol=0.009, atol=1e-3) for o, wanted in expected.items())
    is_right = is_close and error < 1e-4 if precision == "full" else error < FAST_TOLERANCE
    row = Row(name, precision, batch, error, relative_error(first(peer(*peer_inputs)), first(exact)), is_right)
    arrays = {input_name: tensor.numpy() for input_name, tensor in inputs.items()}
    from_host = decoding(model, inputs) if "past0" in inputs else lambda: model.run(arrays)
    return row, {"runnel": session.run, "from host": from_host, **peer_runs(peer, peer_inputs, compiles)}


def median_times(runs: dict[str, Run], count: int) -> dict[str, float]:
    """The runtimes take turns, and the first runs of each turn do not count."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _, (name, run) in itertools.product(range(3), runs.items()):
        for repeat in range(-3, count):
            start = time.perf_counter()
            run()
            if repeat >= 0:
                times[name].append(time.perf_counter() - start)
    return {name: 1e3 * statistics.median(values) for name, values in times.items()}


def measure(name: str, precision: Precision, batch: int, compiles: bool, ready: Barrier, gpu: Lock) -> Row:
    """Processes prepare side by side, and then have the GPU to themselves in turn."""
    torch.set_num_threads(2)
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    with torch.no_grad():
        try:
            row, runs = prepare(name, precision, batch, compiles)
        finally:
            ready.wait()
        with gpu:
            row.milliseconds = median_times(runs, 50 if batch == 1 else 5)
    return row


def cells(row: Row) -> list[str]:
    times = dict(row.milliseconds)
    own, from_host = times.pop("runnel"), times.pop("from host")
    peer = min(times, key=times.__getitem__)
    errors = [f"{row.error:.0e}{'' if row.is_right else ' WRONG'}", f"{row.peer_error:.0e}"]
    speeds = [f"{own:.3f}", f"{times[peer]:.3f} ({peer})", f"{times[peer] / own:.2f}x", f"{from_host:.3f}"]
    return [row.model, row.precision, str(row.batch), *speeds, *errors]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 64])
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile, which takes minutes")
    options = parser.parse_args()
    jobs: list[tuple[str, Precision, int]] = list(
        itertools.product(options.models, get_args(Precision), options.batches)
    )

    context = multiprocessing.get_context("spawn")
    rows = []
    with context.Manager() as manager, ProcessPoolExecutor(len(jobs), context) as pool:
        list(pool.map(model_path, options.models))
        ready, gpu = manager.Barrier(len(jobs)), manager.Lock()
        task = partial(measure, compiles=not options.no_compile, ready=ready, gpu=gpu)
        for job, future in [(job, pool.submit(task, *job)) for job in jobs]:
            try:
                rows.append(future.result())
            except Exception:
                print(f"{job} failed: {traceback.format_exc()}", file=sys.stderr)

    conditions = f"One {torch.cuda.get_device_name()}, with PyTorch {torch.__version__}."
    parts = [conditions, markdown(HEADER, [cells(row) for row in rows])]
    print(*parts, sep="\n\n")
    all_are_right = sum(row.is_right for row in rows) == len(jobs)
    if all_are_right and not sys.argv[1:]:
        replace_section(PAGE.with_name("gpu.md"), "bench", parts)
    return 0 if all_are_right else 1


if __name__ == "__main__":
    sys.exit(main())
