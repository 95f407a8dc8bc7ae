"""A TFLite file as it is stored. To run one, use `runnel.load`."""

from dataclasses import dataclass
from functools import cached_property

from runnel._native import TfliteFile

__all__ = ["File", "Operator", "Signature", "Subgraph", "Tensor"]


@dataclass(frozen=True)
class Tensor:
    name: str
    type: str
    """As the format names it, such as "FLOAT32" or "RESOURCE"."""
    shape: tuple[int, ...]
    shape_signature: tuple[int, ...]
    """-1 for each free size. Empty if none is free."""
    scale: tuple[float, ...]
    """One, or one for each position along `quantized_dimension`. Empty if the tensor is not quantized."""
    zero_point: tuple[int, ...]
    quantized_dimension: int
    buffer: int
    data_size: int
    """The bytes that a constant takes in the file; 0 for any other tensor."""
    is_variable: bool
    is_sparse: bool


@dataclass(frozen=True)
class Operator:
    name: str
    """Such as "CONV_2D", or a custom operator's own."""
    is_custom: bool
    version: int
    inputs: list[int]
    """Places among the subgraph's tensors. -1 stands for an optional input that is left out."""
    outputs: list[int]
    intermediates: list[int]


@dataclass(frozen=True)
class Subgraph:
    name: str
    tensors: list[Tensor]
    inputs: list[int]
    outputs: list[int]
    operators: list[Operator]


@dataclass(frozen=True)
class Signature:
    """An entry point: a subgraph, with names for its inputs and outputs."""

    name: str
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


class File(TfliteFile):
    """Opens from a path or from bytes, and checks the structure and nothing else: ids may name no tensor.

    Malformed data and an index out of range raise `runnel.ParseError`.
    """

    @cached_property
    def subgraphs(self) -> list[Subgraph]:
        return self._read_subgraphs()
