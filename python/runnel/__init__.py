"""Runnel runs neural networks.

>>> model = runnel.load("model.onnx")
>>> outputs = model.run({"input": array})
"""

from runnel import tflite
from runnel._native import CancelFlag, Model, Session, __version__, devices, load, register_op
from runnel.errors import (
    CancelledError,
    DeviceError,
    Error,
    ErrorCode,
    FileError,
    InternalError,
    InvalidArgumentError,
    InvalidModelError,
    InvalidStateError,
    OutOfMemoryError,
    ParseError,
    RunnelWarning,
    RunTimeoutError,
    UnsupportedError,
)
from runnel.info import DeviceInfo, TensorInfo

__all__ = [
    "CancelFlag",
    "CancelledError",
    "DeviceError",
    "DeviceInfo",
    "Error",
    "ErrorCode",
    "FileError",
    "InternalError",
    "InvalidArgumentError",
    "InvalidModelError",
    "InvalidStateError",
    "Model",
    "OutOfMemoryError",
    "ParseError",
    "RunTimeoutError",
    "RunnelWarning",
    "Session",
    "TensorInfo",
    "UnsupportedError",
    "__version__",
    "devices",
    "load",
    "register_op",
    "tflite",
]
