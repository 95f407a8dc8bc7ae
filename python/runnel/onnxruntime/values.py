"""OrtValue, which here wraps whatever Runnel takes and gives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runnel.onnxruntime.descriptions import element_dtype, element_name, element_number
from runnel.onnxruntime.errors import refuse


def require_host(device_type: str) -> None:
    """Runnel's Python API neither allocates GPU memory nor takes its addresses."""
    if device_type.lower() != "cpu":
        refuse(f'buffers on "{device_type}" through this API', "runnel.Session binds GPU tensors through DLPack")


class OrtValue:
    """A value in host memory. One made from a dense array shares that array's memory."""

    def __init__(self, value: Any) -> None:
        self._value = value

    @classmethod
    def ortvalue_from_numpy(cls, array: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0) -> OrtValue:
        """A view of the array, or a copy if it is not dense."""
        require_host(device_type)
        return cls(np.asarray(array, order="C"))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        """New memory. `element_type` is a NumPy type or ONNX's number for one."""
        require_host(device_type)
        return cls(np.zeros(shape, element_dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> OrtValue:
        """A view of another library's tensor."""
        return cls(np.from_dlpack(data))

    def numpy(self) -> NDArray[Any]:
        """The tensor itself, not a copy."""
        if not isinstance(self._value, np.ndarray):
            raise RuntimeError("only a tensor can become a NumPy array")
        return self._value

    def update_inplace(self, data: NDArray[Any] | OrtValue) -> None:
        """Overwrites the elements with as many of the same type."""
        np.copyto(self.numpy(), np.reshape(np.asarray(data), self.shape()), casting="equiv")

    def data_ptr(self) -> int:
        """The address of the first element."""
        return self.numpy().ctypes.data

    def device_name(self) -> str:
        """Always "cpu"."""
        return "cpu"

    def shape(self) -> list[int]:
        """The tensor's sizes."""
        return list(self.numpy().shape)

    def data_type(self) -> str:
        """As in "tensor(float)"."""
        return f"tensor({element_name(self.numpy().dtype)})"

    def element_type(self) -> int:
        """ONNX's number for the element type."""
        return element_number(self.numpy().dtype)

    def tensor_size_in_bytes(self) -> int:
        """The size of all its elements."""
        return self.numpy().nbytes

    def has_value(self) -> bool:
        """False for an empty optional."""
        return self._value is not None

    def is_tensor(self) -> bool:
        """False for sequences, maps and empty optionals."""
        return isinstance(self._value, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        """Whether it is a sequence of tensors."""
        return isinstance(self._value, list) and all(isinstance(item, np.ndarray) for item in self._value)

    def is_sparse_tensor(self) -> bool:
        """Always false."""
        return False

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self.numpy().__dlpack_device__()


def unwrapped(value: Any) -> Any:
    """What an OrtValue holds. Anything else stays as it is."""
    return value._value if isinstance(value, OrtValue) else value
