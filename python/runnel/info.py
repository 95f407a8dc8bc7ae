"""Descriptions of a model's inputs and outputs, and of devices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from runnel import _native


@dataclass(frozen=True, repr=False)
class TensorInfo:
    """An input or output of a model."""

    name: str
    dtype: np.dtype[Any] | None
    """A tensor's element type or a map's key type: `object` for strings, and None where the model does not say."""
    shape: tuple[int | str | None, ...] | None
    """A size, a name or None for each axis of a tensor. None where even the rank is free."""
    kind: Literal["tensor", "sequence", "map", "optional"] = "tensor"
    element: TensorInfo | None = None
    """What a sequence, map or optional holds."""
    scale: float | tuple[float, ...] | None = None
    """A quantized tensor's codes stand for `scale * (code - zero_point)`. A tuple runs along `axis`."""
    zero_point: int | tuple[int, ...] | None = None
    axis: int = 0
    alias: str | None = None
    """Another name that is accepted: the tensor's own, where `name` is the one that a signature gives it."""

    def quantize(self, numbers: ArrayLike) -> NDArray[Any]:
        """The nearest codes, saturated. A float input gets the numbers themselves."""
        return _native.quantize(self, numbers)

    def dequantize(self, codes: ArrayLike) -> NDArray[np.float32]:
        """The numbers that codes stand for. With no scale, those are the codes themselves."""
        return _native.dequantize(self, codes)

    def __repr__(self) -> str:
        if self.kind == "tensor":
            codes = "" if self.scale is None else f", scale={self.scale}, zero_point={self.zero_point}"
            return f"TensorInfo(name={self.name!r}, dtype={self.dtype}, shape={self.shape}{codes})"
        keys = f", dtype={self.dtype}" if self.kind == "map" else ""
        return f"TensorInfo(name={self.name!r}, kind={self.kind!r}{keys}, element={self.element})"


@dataclass(frozen=True)
class DeviceInfo:
    """A device that `load` knows."""

    name: str
    available: bool
    details: dict[str, str]
    """Facts for a person to read: the hardware, instruction sets, the thread count and why, or what is missing."""
