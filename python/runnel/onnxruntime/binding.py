"""I/O binding, on a Runnel session."""

from __future__ import annotations

import copy
import ctypes
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import runnel
from runnel.onnxruntime.descriptions import element_dtype
from runnel.onnxruntime.errors import InvalidArgument
from runnel.onnxruntime.values import OrtValue, require_host, unwrapped

if TYPE_CHECKING:
    from runnel.onnxruntime.session import InferenceSession


def _array_at(address: int, element_type: Any, shape: Sequence[int]) -> NDArray[Any]:
    dtype = element_dtype(element_type)
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return np.ndarray(tuple(shape), dtype, memoryview(memory))


class IOBinding:
    """Inputs that each run reads, and outputs that it writes. One thread uses it at a time."""

    def __init__(self, session: InferenceSession) -> None:
        self._owner = session
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, NDArray[Any] | None] = {}
        self._results: list[Any] = []
        self._session: runnel.Session | None = None
        self._written_in_place: dict[str, NDArray[Any]] = {}
        self._is_prepared = False

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        """Each run reads the array as it is then."""
        self._inputs[name] = arr_on_cpu
        self._is_prepared = False

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        """Each run reads the value as it is then."""
        self.bind_cpu_input(name, unwrapped(ortvalue))

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        """Each run reads that address. The caller keeps its memory alive."""
        require_host(device_type)
        self.bind_cpu_input(name, _array_at(buffer_ptr, element_type, shape))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Each run writes to that address, or without one to new host memory."""
        if buffer_ptr is None:
            return self._bind_buffer(name, None)
        if element_type is None or shape is None:
            raise ValueError("`element_type` and `shape` are needed with `buffer_ptr`")
        require_host(device_type)
        return self._bind_buffer(name, _array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        """Each run writes into the value."""
        self._bind_buffer(name, ortvalue.numpy())

    def get_outputs(self) -> list[OrtValue]:
        """The last run's outputs, in the order of their binding."""
        return [OrtValue(result) for result in self._results]

    def copy_outputs_to_cpu(self) -> list[Any]:
        """Copies of the same, which later runs leave alone."""
        return copy.deepcopy(self._results)

    def clear_binding_inputs(self) -> None:
        """Forgets the inputs."""
        self._inputs.clear()
        self._is_prepared = False

    def clear_binding_outputs(self) -> None:
        """Forgets the outputs."""
        self._outputs.clear()
        self._results = []
        self._is_prepared = False

    def synchronize_inputs(self) -> None:
        """Does nothing, since a run has ended when it returns."""

    synchronize_outputs = synchronize_inputs

    def _bind_buffer(self, name: str, buffer: NDArray[Any] | None) -> None:
        self._outputs[name] = buffer
        self._is_prepared = False

    def _can_rebind(self, buffers: dict[str, NDArray[Any]]) -> bool:
        """A session cannot forget a buffer, and refuses one that overlaps another output's."""
        return all(
            name in buffers and not any(np.may_share_memory(old, buffers[other]) for other in buffers.keys() - {name})
            for name, old in self._written_in_place.items()
        )

    def _prepare(self) -> runnel.Session:
        """ONNX Runtime lets an output share an input's memory. The engine does not, so such an output is copied."""
        arrays = [value for value in self._inputs.values() if isinstance(value, np.ndarray)]
        in_place = {
            name: buffer
            for name, buffer in self._outputs.items()
            if buffer is not None and not any(np.may_share_memory(buffer, array) for array in arrays)
        }
        session = self._session if self._session and self._can_rebind(in_place) else self._owner._model.session()
        for name, buffer in in_place.items():
            session.bind_output(name, buffer)
        self._session, self._written_in_place, self._is_prepared = session, in_place, True
        return session

    def _run(self, cancel: runnel.CancelFlag | None) -> None:
        if not self._outputs:
            raise InvalidArgument("no output is bound")
        if self._owner._sizes:
            self._owner._check_sizes(self._inputs)
        session = self._session if self._is_prepared and self._session else self._prepare()
        results = session.run(self._inputs, self._outputs.keys(), None, cancel)
        for name, buffer in self._outputs.items():
            if buffer is None:
                continue
            if (results[name].dtype, results[name].shape) != (buffer.dtype, buffer.shape):
                raise InvalidArgument(f'output "{name}" differs from its buffer in type or shape')
            if name not in self._written_in_place:
                np.copyto(buffer, results[name])
            results[name] = buffer
        self._results = list(results.values())
