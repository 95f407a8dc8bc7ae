"""Inputs, outputs and models, described as ONNX Runtime describes them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from runnel.info import TensorInfo

# In the order of ONNX's numbers for them: NumPy's name for each element type, and ONNX's.
_ELEMENT_TYPES = {
    "undefined": "undefined",
    "float32": "float",
    "uint8": "uint8",
    "int8": "int8",
    "uint16": "uint16",
    "int16": "int16",
    "int32": "int32",
    "int64": "int64",
    "object": "string",
    "bool": "bool",
    "float16": "float16",
    "float64": "double",
    "uint32": "uint32",
    "uint64": "uint64",
    "complex64": "complex64",
    "complex128": "complex128",
    "bfloat16": "bfloat16",
}


def element_name(dtype: np.dtype[Any] | None) -> str:
    """As in "float" or "float8e4m3fn"."""
    name = "undefined" if dtype is None else dtype.name
    return _ELEMENT_TYPES.get(name, name.replace("_", ""))


def element_number(dtype: np.dtype[Any]) -> int:
    """Its `onnx.TensorProto.DataType`."""
    return list(_ELEMENT_TYPES).index(dtype.name)


def element_dtype(element_type: Any) -> np.dtype[Any]:
    """From a NumPy type or an `onnx.TensorProto.DataType`."""
    dtype: np.dtype[Any] = np.dtype(
        list(_ELEMENT_TYPES)[element_type] if isinstance(element_type, int) else element_type
    )
    return dtype


def _type_name(info: TensorInfo) -> str:
    if info.element is None:
        return f"tensor({element_name(info.dtype)})"
    if info.kind == "map":
        return f"map({element_name(info.dtype)},{_type_name(info.element)})"
    return f"{'seq' if info.kind == 'sequence' else 'optional'}({_type_name(info.element)})"


@dataclass(frozen=True)
class NodeArg:
    """An input or output."""

    name: str
    type: str
    """As in "tensor(float)" or "seq(map(int64,tensor(float)))"."""
    shape: list[int | str | None]


def describe(info: TensorInfo, sizes: Mapping[Any, int]) -> NodeArg:
    """`sizes` replace the names of free axes."""
    tensor = info.element if info.kind == "optional" and info.element else info
    return NodeArg(info.name, _type_name(info), [sizes.get(size, size) for size in tensor.shape or ()])


@dataclass(frozen=True)
class ModelMetadata:
    """What a model says of itself."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]
