"""ONNX Runtime's Python API on Runnel's engine.

>>> import runnel.onnxruntime as ort
>>> ort.InferenceSession("model.onnx").run(None, {"input": array})

For packages that import `onnxruntime` themselves, call `install()` first.
"""

import sys
import types
import warnings
from importlib.machinery import ModuleSpec
from typing import NoReturn

import runnel
from runnel.onnxruntime import errors
from runnel.onnxruntime.binding import IOBinding
from runnel.onnxruntime.descriptions import ModelMetadata, NodeArg
from runnel.onnxruntime.errors import (
    EngineError,
    EPFail,
    Fail,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    ModelLoaded,
    NoModel,
    NoSuchFile,
    NotFound,
    NotImplemented,
    RuntimeException,
)
from runnel.onnxruntime.options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, RunOptions, SessionOptions
from runnel.onnxruntime.providers import get_all_providers, get_available_providers, get_device
from runnel.onnxruntime.session import InferenceSession
from runnel.onnxruntime.values import OrtValue

__version__ = "1.32.0"
"""The release of ONNX Runtime whose API this follows. Packages compare it to decide what they may call."""

__all__ = [
    "EPFail",
    "EngineError",
    "ExecutionMode",
    "ExecutionOrder",
    "Fail",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelLoaded",
    "ModelMetadata",
    "NoModel",
    "NoSuchFile",
    "NodeArg",
    "NotFound",
    "NotImplemented",
    "OrtValue",
    "RunOptions",
    "RuntimeException",
    "SessionOptions",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]

# Where programs find ONNX Runtime's exceptions, and sometimes its classes.
_INNER_MODULES = ("onnxruntime_pybind11_state", "_pybind_state", "onnxruntime_inference_collection")


def _inner_module(name: str) -> types.ModuleType:
    module = types.ModuleType(f"onnxruntime.{name}")
    module.__spec__ = ModuleSpec(module.__name__, loader=None)
    vars(module).update({public: globals()[public] for public in __all__})
    return module


def install() -> None:
    """Makes `import onnxruntime` give this module from now on, whether or not ONNX Runtime is installed."""
    this = sys.modules[__name__]
    if sys.modules.get("onnxruntime") not in (None, this):
        message = "onnxruntime is imported already, and whatever holds it keeps using it; call install() earlier"
        warnings.warn(message, runnel.RunnelWarning, stacklevel=2)
    sys.modules["onnxruntime"] = this
    for module in (capi, *(getattr(capi, name) for name in _INNER_MODULES)):
        sys.modules[module.__name__] = module


def get_version_string() -> str:
    """The same as `__version__`."""
    return __version__


def get_build_info() -> str:
    """Says that this is Runnel, and which release."""
    return f"Runnel {runnel.__version__}, with the API of ONNX Runtime {__version__}"


def set_seed(seed: int) -> NoReturn:
    """Refused, since random operators would not follow it."""
    errors.refuse("set_seed", "give the model's random nodes a `seed` attribute")


def _do_nothing(*arguments: object, **options: object) -> None:
    """Does nothing: Runnel keeps no log, sends no telemetry, and finds its own libraries."""


set_default_logger_severity = set_default_logger_verbosity = _do_nothing
disable_telemetry_events = enable_telemetry_events = preload_dlls = _do_nothing

capi = _inner_module("capi")
capi.__path__ = []
vars(capi).update({name: _inner_module(f"capi.{name}") for name in _INNER_MODULES})
