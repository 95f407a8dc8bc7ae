"""LiteRT's Python `Interpreter`, run by Runnel.

>>> from runnel.litert import Interpreter  # In place of ai_edge_litert.interpreter or tflite_runtime.interpreter.
"""

from __future__ import annotations

import enum
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from runnel import _native, tflite
from runnel.errors import Error

__all__ = ["Interpreter", "OpResolverType", "SignatureRunner", "load_delegate"]

Array = NDArray[Any]
Details = dict[str, Any]

_FREE = -1
_SPECIAL_TYPES = {"STRING": np.bytes_, "INT4": np.int8, "INT2": np.int8, "UINT4": np.uint8}


class OpResolverType(enum.Enum):
    """Accepted and ignored: Runnel has one set of kernels."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def load_delegate(library: str, options: object = None) -> NoReturn:
    """Fails as LiteRT does for a missing delegate, so that programs take their CPU path."""
    raise ValueError(f"Failed to load delegate from {library}: Runnel runs no delegates")


@contextmanager
def _raising(kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (Error, OSError) as error:
        raise kind(str(error)) from error


def _blank(tensor: tflite.Tensor, shape: tuple[int, ...]) -> Array:
    return np.full(shape, b"", object) if tensor.type == "STRING" else np.zeros(shape, _scalar_type(tensor))


def _scalar_type(tensor: tflite.Tensor) -> type[np.generic]:
    name = tensor.type.lower()
    found: type[np.generic] = _SPECIAL_TYPES.get(tensor.type) or np.sctypeDict.get(name, np.object_)
    return found


def _as_litert_gives(array: Array) -> Array:
    return np.array([text.encode(errors="surrogateescape") for text in array.flat], object).reshape(array.shape)


def _load(
    content: bytes, threads: int, subgraph: int, shapes: Iterable[tuple[int, ...]], outputs: list[int]
) -> _native.Model:
    return _native.load_tflite_subgraph(content, subgraph, dict(enumerate(map(list, shapes))), outputs, threads)


class _Variables:
    """The state that all of a file's subgraphs share. It stays in the session that ran last, until another runs."""

    def __init__(self) -> None:
        self._values: dict[str, Array] = {}
        self._session: _native.Session | None = None
        self._names: list[str] = []

    def run(self, model: _native.Model, session: _native.Session) -> dict[str, Any]:
        if session is self._session:
            return session.run()
        if self._session is not None:
            self._values |= {name: self._session.state(name) for name in self._names}
        self._session = None
        self._names = [variable.name for variable in model.variables]
        session.reset()
        results = session.run({name: self._values[name] for name in self._names if name in self._values})
        self._session = session
        return results

    def reset(self) -> None:
        self._values.clear()
        self._session = None


class _Subgraph:
    """One subgraph's tensors, and the model that computes them."""

    def __init__(self, interpreter: Interpreter, index: int) -> None:
        self._load = partial(_load, interpreter._content, interpreter._threads, index)
        self._variables = interpreter._variables
        self.definition = interpreter._file.subgraphs[index]
        tensors = self.definition.tensors
        computed = [i for op in self.definition.operators for i in op.outputs if interpreter._preserves_all]
        self._results = [*self.definition.outputs, *(i for i in computed if _scalar_type(tensors[i]) is not np.object_)]
        self._texts = {i for i in self._results if tensors[i].type == "STRING"}
        self._values: dict[int, Array] = {}
        self._bound: dict[int, Array] = {}  # The inputs, while they are allocated. The session reads them in place.
        self._shapes = {i: self.tensor(i).shape for i in self.definition.inputs}
        # The shapes that the model takes. An axis is freed when it is first resized, which costs one more load.
        self._accepted = {i: tensors[i].shape_signature or tensors[i].shape for i in self.definition.inputs}
        self._loaded: tuple[_native.Model, _native.Session] | None = None
        self._is_allocated = False

    def tensor(self, index: int) -> tflite.Tensor:
        if not 0 <= index < len(self.definition.tensors):
            raise ValueError(f"Invalid tensor index {index} exceeds max tensor index {len(self.definition.tensors)}")
        return self.definition.tensors[index]

    def resize(self, index: int, sizes: Iterable[int], strict: bool) -> None:
        tensor, shape = self.tensor(index), tuple(map(int, sizes))
        if index not in self._shapes or min(shape, default=0) < 0:
            raise ValueError(f"Cannot resize tensor {index} to {list(shape)}")
        declared = tensor.shape_signature or tensor.shape
        if strict and _freed(declared, shape) != declared:
            raise RuntimeError(f"Attempting to resize {list(declared)} to {list(shape)}; only -1 may change")
        if shape == self._shapes[index]:
            return
        self._shapes[index] = shape
        self._is_allocated = False
        self._bound = {}
        if (accepted := _freed(self._accepted[index], shape)) != self._accepted[index]:
            self._accepted[index] = accepted
            self._loaded = None

    def allocate(self) -> None:
        if self._is_allocated:
            return
        if self._loaded is None:
            model = self._load(self._accepted.values(), self._results)
            self._loaded = model, model.session()
        kept = {i: array for i, array in self._values.items() if self._shapes.get(i) == array.shape}
        self._values = {i: _blank(self.tensor(i), shape) for i, shape in self._shapes.items()} | kept
        model, session = self._loaded
        for info, array in zip(model.inputs, self._inputs(), strict=True):
            session.bind_input(info.name, array)
        self._bound = dict(self._values)
        self._is_allocated = True

    def set(self, index: int, value: ArrayLike) -> None:
        bound, array = self._bound.get(index), np.asarray(value)
        if bound is None or array.dtype is not bound.dtype or array.shape != bound.shape:
            self._check_input(index, array)
        self._bound[index][...] = array

    def _check_input(self, index: int, array: Array) -> None:
        tensor = self.tensor(index)
        if index not in self._bound:
            raise ValueError(f"Cannot set tensor {index}: it must be an input, and allocate_tensors() must be called")
        is_text = tensor.type == "STRING" and array.dtype.kind in "OSU"
        if not is_text and array.dtype != _scalar_type(tensor):
            raise ValueError(
                f"Cannot set tensor: Got value of type {array.dtype.name.upper()} but expected type {tensor.type} "
                f"for input {index}, name: {tensor.name}"
            )
        if array.shape != self._shapes[index]:
            raise ValueError(
                f"Cannot set tensor: Dimension mismatch. Got {list(array.shape)} but expected "
                f"{list(self._shapes[index])} for input {index}."
            )

    def get(self, index: int) -> Array:
        if index in self._values:
            return self._values[index]
        tensor = self.tensor(index)
        if not self._is_allocated or not (index in self._results or tensor.data_size):
            raise ValueError(
                f"Tensor {index} has no data. Call allocate_tensors() first; inner tensors also need "
                "experimental_preserve_all_tensors=True."
            )
        if not tensor.data_size:
            return np.zeros(self._shape(index), _scalar_type(tensor))
        with _raising(ValueError):
            (constant,) = self._load(self._accepted.values(), [index]).session().run(self._inputs()).values()
        return _as_litert_gives(constant) if tensor.type == "STRING" else np.asarray(constant, _scalar_type(tensor))

    def invoke(self) -> None:
        if not self._is_allocated or self._loaded is None:
            raise RuntimeError("Invoke called on model that is not ready. Call allocate_tensors() first.")
        model, session = self._loaded
        try:  # Not `_raising`, which takes as long as a small model.
            results = self._variables.run(model, session)
        except Error as error:
            raise RuntimeError(str(error)) from error
        for index, array in zip(self._results, results.values()):  # noqa: B905 - a keyword doubles the time of zip.
            if index not in self._bound:
                self._values[index] = _as_litert_gives(array) if index in self._texts else array

    def details(self, index: int) -> Details:
        tensor, shape = self.tensor(index), self._shape(index)
        is_shared = len(tensor.scale) == 1 and len(tensor.zero_point) == 1
        return {
            "name": tensor.name,
            "index": index,
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(tensor.shape_signature or shape, np.int32),
            "dtype": _scalar_type(tensor),
            "quantization": (tensor.scale[0], tensor.zero_point[0]) if is_shared else (0.0, 0),
            "quantization_parameters": {
                "scales": np.array(tensor.scale, np.float32),
                "zero_points": np.array(tensor.zero_point if tensor.scale else (), np.int32),
                "quantized_dimension": tensor.quantized_dimension if tensor.scale else 0,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }

    def _inputs(self) -> list[Array]:
        return [self._values[index] for index in self._shapes]

    def _shape(self, index: int) -> tuple[int, ...]:
        if index in self._shapes:
            return self._shapes[index]
        if index in self._values and self._is_allocated:
            return self._values[index].shape
        stored = self.tensor(index).shape
        if index not in self._results or self._loaded is None or not self._is_allocated:
            return stored
        is_resized = any(shape != self.tensor(i).shape for i, shape in self._shapes.items())
        with _raising(RuntimeError):
            model = self._load(self._shapes.values(), self._results) if is_resized else self._loaded[0]
        inferred = model.outputs[self._results.index(index)].shape or stored
        sizes = tuple(size for size in inferred if isinstance(size, int))
        return sizes if len(sizes) == len(inferred) else stored


def _freed(declared: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    """`declared`, with each size freed that `shape` does not have."""
    if len(declared) != len(shape):
        return shape
    return tuple(size if size == wanted else _FREE for size, wanted in zip(declared, shape, strict=True))


class SignatureRunner:
    """Call it with a signature's inputs by name, in any shapes. It returns the outputs by name."""

    def __init__(self, subgraph: _Subgraph, signature: tflite.Signature) -> None:
        self._subgraph = subgraph
        self._signature = signature

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, Array]:
        indices = self._signature.inputs
        if inputs.keys() != indices.keys():
            raise ValueError(f"Invalid inputs for the signature: expected {sorted(indices)}, got {sorted(inputs)}")
        for name, value in inputs.items():
            self._subgraph.resize(indices[name], np.shape(value), strict=False)
        with _raising(RuntimeError):
            self._subgraph.allocate()
            for name, value in inputs.items():
                self._subgraph.set(indices[name], value)
            self._subgraph.invoke()
        return {name: self._subgraph.get(index).copy() for name, index in sorted(self._signature.outputs.items())}

    def get_input_details(self) -> dict[str, Details]:
        return {name: self._subgraph.details(index) for name, index in sorted(self._signature.inputs.items())}

    def get_output_details(self) -> dict[str, Details]:
        return {name: self._subgraph.details(index) for name, index in sorted(self._signature.outputs.items())}


class Interpreter:
    """Has the methods of LiteRT's, and raises `ValueError` and `RuntimeError` where that does."""

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: object = None,
        experimental_preserve_all_tensors: bool = False,
        **tuning: object,
    ) -> None:
        if unknown := [name for name in tuning if not name.startswith("experimental_")]:
            raise TypeError(f"Interpreter got an unexpected keyword argument {unknown[0]!r}")
        if (model_path is None) == (model_content is None):
            raise ValueError("Exactly one of `model_path` and `model_content` must be specified.")
        if experimental_delegates:
            raise ValueError("Runnel runs no delegates")
        if num_threads is not None and num_threads < 1:
            raise ValueError("num_threads should >= 1")
        with _raising(ValueError):
            self._content = Path(model_path).read_bytes() if model_path is not None else bytes(model_content or b"")
            self._file = tflite.File(self._content)
        self._threads = num_threads or 0
        self._preserves_all = experimental_preserve_all_tensors
        self._variables = _Variables()
        self._subgraphs: dict[int, _Subgraph] = {}
        self._main = self._subgraph(0)

    def allocate_tensors(self) -> None:
        with _raising(RuntimeError):
            self._main.allocate()

    def invoke(self) -> None:
        self._main.invoke()

    def resize_tensor_input(self, input_index: int, tensor_size: Iterable[int], strict: bool = False) -> None:
        self._main.resize(input_index, tensor_size, strict)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        self._main.set(tensor_index, value)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        subgraph = self._subgraph(subgraph_index) if subgraph_index else self._main
        return subgraph.get(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives the tensor's own memory, to read or to write."""
        return lambda: self._main.get(tensor_index)

    def reset_all_variables(self) -> None:
        self._variables.reset()

    def num_subgraphs(self) -> int:
        return len(self._file.subgraphs)

    def get_input_details(self) -> list[Details]:
        return [self._main.details(index) for index in self._main.definition.inputs]

    def get_output_details(self) -> list[Details]:
        return [self._main.details(index) for index in self._main.definition.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        subgraph = self._subgraph(subgraph_index)
        return [subgraph.details(index) for index in range(len(subgraph.definition.tensors))]

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {s.name: {"inputs": sorted(s.inputs), "outputs": sorted(s.outputs)} for s in self._file.signatures}

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        signatures = self._file.signatures
        matches = [signature for signature in signatures if signature_key in (None, signature.name)]
        if len(matches) != 1:
            raise ValueError(f"Invalid signature_key {signature_key!r}; the model has {[s.name for s in signatures]}")
        return SignatureRunner(self._subgraph(matches[0].subgraph), matches[0])

    def _subgraph(self, index: int) -> _Subgraph:
        if not 0 <= index < self.num_subgraphs():
            raise ValueError(f"subgraph_index is out of range: {index} for a model with {self.num_subgraphs()}")
        if index not in self._subgraphs:
            self._subgraphs[index] = _Subgraph(self, index)
        return self._subgraphs[index]
