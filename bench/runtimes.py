"""How each runtime opens and runs a model. Loaders import their runtime, so a process holds only its own."""

import importlib
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from bench import tflite
from bench.inputs import Feed

# The timed call. It returns a list or mapping of outputs that the caller owns, in the model's order.
Run = Callable[[Feed], object]


@dataclass(frozen=True)
class Runtime:
    module: str  # Also its name on the command line.
    title: str
    load: Callable[[Path, int, Sequence[Feed]], Run]
    formats: tuple[str, ...] = (".onnx", ".tflite")


def import_runtime(module: str) -> ModuleType:
    """With telemetry off. OpenVINO sends an event unless its telemetry package cannot be imported."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    return importlib.import_module(module)


def load_runnel(path: Path, threads: int, feeds: Sequence[Feed], precision: str = "full") -> Run:
    signature = tflite.signature_fed_by(path, feeds[0]) if path.suffix == ".tflite" else None
    model = import_runtime("runnel").load(str(path), threads=threads, precision=precision, signature=signature)
    run: Run = model.session().run if model.stateful else model.run
    return run


def open_onnxruntime(path: Path, threads: int) -> Any:
    onnxruntime = import_runtime("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 4  # Errors arrive as exceptions.
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def _load_onnxruntime(path: Path, threads: int, _feeds: Sequence[Feed]) -> Run:
    return partial(open_onnxruntime(path, threads).run, None)


def load_openvino(path: Path, threads: int, feeds: Sequence[Feed], precision: str = "f32") -> Run:
    core = import_runtime("openvino").Core()
    model = core.read_model(path)
    if len(feeds) == 1 and model.is_dynamic():
        # OpenVINO is fastest with static shapes, and the comparison is with each peer at its best.
        model.reshape({name: list(array.shape) for name, array in feeds[0].items() if array.ndim})
    settings = {
        "INFERENCE_PRECISION_HINT": precision,  # Unasked, it picks bf16 where the CPU has it.
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    return partial(core.compile_model(model, "CPU", settings).create_infer_request().infer, share_inputs=True)


RUNNEL = Runtime("runnel", "Runnel", load_runnel)
ONNX_RUNTIME = Runtime("onnxruntime", "ONNX Runtime", _load_onnxruntime, formats=(".onnx",))
LITERT = Runtime("ai_edge_litert", "LiteRT", tflite.load_litert, formats=(".tflite",))
# The first peer that can run a model gives the expected outputs.
PEERS = [
    ONNX_RUNTIME,
    LITERT,
    Runtime("openvino", "OpenVINO", load_openvino),
]
RUNTIMES = [RUNNEL, *PEERS]
