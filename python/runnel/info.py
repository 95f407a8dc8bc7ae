"""Descriptions of a model's inputs and outputs, and of devices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np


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

    def __repr__(self) -> str:
        if self.kind == "tensor":
            return f"TensorInfo(name={self.name!r}, dtype={self.dtype}, shape={self.shape})"
        keys = f", dtype={self.dtype}" if self.kind == "map" else ""
        return f"TensorInfo(name={self.name!r}, kind={self.kind!r}{keys}, element={self.element})"


@dataclass(frozen=True)
class DeviceInfo:
    """A device that `load` knows."""

    name: str
    available: bool
    details: dict[str, str]
    """Facts for a person to read: the hardware, instruction sets, the thread count and why, or what is missing."""
