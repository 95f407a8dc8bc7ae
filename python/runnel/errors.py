"""What Runnel raises and warns."""

import enum


class ErrorCode(enum.IntEnum):
    """The kind of a failure, numbered as in C++."""

    INVALID_ARGUMENT = 1
    FILE = 2
    PARSE = 3
    INVALID_MODEL = 4
    UNSUPPORTED = 5
    INVALID_STATE = 6
    OUT_OF_MEMORY = 7
    CANCELLED = 8
    TIMEOUT = 9
    DEVICE = 10
    INTERNAL = 11


class Error(Exception):
    """The base of every error that Runnel raises."""

    code: ErrorCode


class InvalidArgumentError(Error, ValueError):
    """An option or an input does not suit the model."""

    code = ErrorCode.INVALID_ARGUMENT


class InvalidIndexError(InvalidArgumentError, IndexError):
    """An index does not suit the tensor."""


class FileError(Error, OSError):
    """A file is missing or cannot be read."""

    code = ErrorCode.FILE


class ParseError(Error):
    """The bytes are not a model, or are damaged."""

    code = ErrorCode.PARSE


class InvalidModelError(Error):
    """The file parses, but its graph contradicts itself."""

    code = ErrorCode.INVALID_MODEL


class UnsupportedError(Error):
    """The model needs something that Runnel lacks."""

    code = ErrorCode.UNSUPPORTED


class InvalidStateError(Error):
    """The call is not allowed now, such as a second run on a busy session."""

    code = ErrorCode.INVALID_STATE


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed or would pass `memory_limit`."""

    code = ErrorCode.OUT_OF_MEMORY


class CancelledError(Error):
    """The run's cancel flag was set."""

    code = ErrorCode.CANCELLED


class RunTimeoutError(Error, TimeoutError):
    """The run passed its timeout."""

    code = ErrorCode.TIMEOUT


class DeviceError(Error):
    """The device asked for cannot be used."""

    code = ErrorCode.DEVICE


class InternalError(Error):
    """A fault in Runnel itself."""

    code = ErrorCode.INTERNAL


class RunnelWarning(UserWarning):
    """The category of Runnel's warnings."""


_CLASSES = {error.code: error for error in Error.__subclasses__()}


def error_class(code: int) -> type[Error]:
    """The exception that stands for an error code."""
    return _CLASSES[ErrorCode(code)]
