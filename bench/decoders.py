"""How each runtime generates text. The first feed holds the prompt and an empty cache, and each run adds a token."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.inputs import Array, Feed
from bench.runtimes import ONNX_RUNTIME, RUNNEL, Run, import_runtime, open_onnxruntime

PAST, PRESENT = "past_key_values", "present"


@dataclass(frozen=True)
class Decoder:
    path: Path
    empty_cache: Feed
    weight_bytes: int  # Without the tables of which a token reads one row.

    @staticmethod
    def of(path: Path) -> "Decoder":
        import onnx

        graph = onnx.load(path).graph
        empty_cache = {}
        for past in (each for each in graph.input if each.name.startswith(PAST)):
            _, heads, _, depth = (axis.dim_value for axis in past.type.tensor_type.shape.dim)
            dtype = onnx.helper.tensor_dtype_to_np_dtype(past.type.tensor_type.elem_type)
            empty_cache[past.name] = np.zeros((1, heads, 0, depth), dtype)
        read_whole = {name for node in graph.node if node.op_type != "Gather" for name in node.input}
        return Decoder(path, empty_cache, sum(each.ByteSize() for each in graph.initializer if each.name in read_whole))

    def bytes_read(self, context: int) -> int:
        position_bytes = sum(past.shape[1] * past.shape[3] * past.itemsize for past in self.empty_cache.values())
        return self.weight_bytes + context * position_bytes


def text_feed(ids: Array, seen: int) -> Feed:
    total = seen + ids.shape[1]
    positions = np.arange(seen, total)[None]
    return {"input_ids": ids, "attention_mask": np.ones((1, total), np.int64), "position_ids": positions}


def _greedy(step: Callable[[Feed], Array], ids: Array) -> Run:
    """Gives the last position's logits."""
    seen = 0

    def run(_: Feed) -> Array:
        nonlocal ids, seen
        logits = step(text_feed(ids, seen))[:, -1:]
        # NumPy compares 16-bit floats slowly.
        ids, seen = logits.astype(np.float32, copy=False).argmax(-1), seen + ids.shape[1]
        return logits

    return run


def _cache_in(feed: Feed) -> Feed:
    return {name: array for name, array in feed.items() if name.startswith(PAST)}


def _load_runnel(path: Path, threads: int, feeds: Sequence[Feed]) -> Run:
    session = import_runtime("runnel").load(path, threads=threads).session()
    for name, empty in _cache_in(feeds[0]).items():
        session.carry(name.replace(PAST, PRESENT), name, initial=empty)
    return _greedy(lambda feed: session.run(feed)["logits"], feeds[0]["input_ids"])


def _load_onnxruntime(path: Path, threads: int, feeds: Sequence[Feed]) -> Run:
    """With I/O binding, so that the cache goes from outputs to inputs without a copy."""
    session = open_onnxruntime(path, threads)
    binding = session.io_binding()
    cache = _cache_in(feeds[0])
    outputs = ["logits", *(name.replace(PAST, PRESENT) for name in cache)]
    for name, empty in cache.items():
        binding.bind_cpu_input(name, empty)

    def step(feed: Feed) -> Array:
        for name, array in feed.items():
            binding.bind_cpu_input(name, array)
        for name in outputs:
            binding.bind_output(name)
        session.run_with_iobinding(binding)
        logits, *present = binding.get_outputs()
        for name, value in zip(cache, present, strict=True):
            binding.bind_ortvalue_input(name, value)
        return np.array(logits.numpy()[:, -1:])

    return _greedy(step, feeds[0]["input_ids"])


DECODERS = {RUNNEL: _load_runnel, ONNX_RUNTIME: _load_onnxruntime}
