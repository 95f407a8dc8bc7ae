"""Runnel runs neural networks.

>>> model = runnel.load("model.onnx")
>>> outputs = model.run({"input": array})
"""

import importlib
from typing import TYPE_CHECKING

from runnel import hub, litert, ops, tflite
from runnel._native import (
    Builder,
    CancelFlag,
    Model,
    Session,
    Tensor,
    __version__,
    arange,
    constant,
    decode_string,
    devices,
    encode_string,
    encoded_string_size,
    from_dlpack,
    full,
    load,
    ones,
    register_op,
    zeros,
)
from runnel.errors import (
    CancelledError,
    DeviceError,
    Error,
    ErrorCode,
    FileError,
    InternalError,
    InvalidArgumentError,
    InvalidIndexError,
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
    "Builder",
    "CancelFlag",
    "CancelledError",
    "DeviceError",
    "DeviceInfo",
    "Error",
    "ErrorCode",
    "FileError",
    "InternalError",
    "InvalidArgumentError",
    "InvalidIndexError",
    "InvalidModelError",
    "InvalidStateError",
    "Model",
    "OutOfMemoryError",
    "ParseError",
    "RunTimeoutError",
    "RunnelWarning",
    "Session",
    "Tensor",
    "TensorInfo",
    "UnsupportedError",
    "__version__",
    "arange",
    "constant",
    "decode_string",
    "devices",
    "encode_string",
    "encoded_string_size",
    "from_dlpack",
    "full",
    "hub",
    "litert",
    "load",
    "ones",
    "ops",
    "register_op",
    "tflite",
    "zeros",
]

if not TYPE_CHECKING:  # A type checker would take any name for valid.

    def __getattr__(name: str) -> object:
        """Imports a module that few programs need, or that needs another package, when it is first named."""
        if name not in ("dlr", "onnx_backend", "onnxruntime", "ray"):
            raise AttributeError(f"module 'runnel' has no attribute {name!r}")
        return importlib.import_module(f"runnel.{name}")
