"""ONNX Runtime's exceptions. Each is a `runnel.Error` too, with the code and the message of the failure behind it."""

from typing import NoReturn

from runnel.errors import Error, ErrorCode


class Fail(Error):
    """A failure of no other kind, or a run that was terminated."""

    code = ErrorCode.INTERNAL


class InvalidArgument(Error):
    """An option or an input does not suit the model."""

    code = ErrorCode.INVALID_ARGUMENT


class NoSuchFile(Error):
    """A file is missing or cannot be read."""

    code = ErrorCode.FILE


class InvalidProtobuf(Error):
    """The bytes are not a model, or are damaged."""

    code = ErrorCode.PARSE


class InvalidGraph(Error):
    """The graph contradicts itself."""

    code = ErrorCode.INVALID_MODEL


class NotImplemented(Error):
    """The model or an option needs something that Runnel lacks."""

    code = ErrorCode.UNSUPPORTED


class EPFail(Error):
    """The device cannot be used."""

    code = ErrorCode.DEVICE


class RuntimeException(Error):
    """An allocation failed."""

    code = ErrorCode.OUT_OF_MEMORY


class EngineError(Error):
    """Never raised; programs may name it in `except`."""


class ModelLoaded(Error):
    """Never raised; programs may name it in `except`."""


class NoModel(Error):
    """Never raised; programs may name it in `except`."""


class NotFound(Error):
    """Never raised; programs may name it in `except`."""


_RAISED = (InvalidArgument, NoSuchFile, InvalidProtobuf, InvalidGraph, NotImplemented, EPFail, RuntimeException)
_BY_CODE: dict[ErrorCode, type[Error]] = {kind.code: kind for kind in _RAISED}


def translated(error: Error) -> Error:
    """The exception that stands for one of the engine's."""
    theirs = _BY_CODE.get(error.code, Fail)(*error.args)
    theirs.code = error.code
    return theirs


def refuse(feature: str, instead: str) -> NoReturn:
    """For what would change results if it were ignored."""
    raise NotImplemented(f"Runnel does not support {feature}; {instead}")  # noqa: F901
