"""A PyTorch model with inputs to try it on, and its export."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import nn

Inputs = dict[str, torch.Tensor]


@dataclass
class Case:
    model: nn.Module
    data_sets: Sequence[Inputs]
    """The first is the one that the exporter sees."""
    outputs: Sequence[str]
    free_axes: Mapping[str, Mapping[int, str]] = field(default_factory=dict)

    def export(self, path: Path, dynamo: bool) -> None:
        example = self.data_sets[0]
        options: dict[str, object]
        if dynamo:
            free = tuple(dict.fromkeys(self.free_axes.get(name, {}), torch.export.Dim.AUTO) for name in example)
            options = {"dynamic_shapes": (free,) if isinstance(self.model, Function) else free, "verbose": False}
        else:
            options = {"dynamic_axes": self.free_axes, "opset_version": 17}
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            torch.onnx.export(
                self.model.eval(),
                tuple(example.values()),
                str(path),
                input_names=list(example),
                output_names=list(self.outputs),
                dynamo=dynamo,
                **options,
            )


class Function(nn.Module):  # type: ignore[misc]
    """Gives a model the positional tensors and flat results that an exporter needs."""

    def __init__(self, model: nn.Module, call: Callable[..., object]) -> None:
        super().__init__()
        self.model = model
        self.call = call

    def forward(self, *inputs: torch.Tensor) -> object:
        return self.call(self.model, *inputs)


def picture(batch: int, height: int, width: int) -> torch.Tensor:
    """Noise from 0 to 1 with coarse and fine detail, as a photograph has."""
    grains = [torch.rand(batch, 3, side, side) for side in (3, 10, 40, 160)]
    return torch.stack([nn.functional.interpolate(grain, (height, width)) for grain in grains]).mean(0)


def tokens(batch: int, length: int) -> torch.Tensor:
    return torch.randint(1000, 20000, (batch, length))


def padding_mask(batch: int, length: int) -> torch.Tensor:
    """All but the first row end early, so that no exporter can record a path that ignores the mask."""
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[1:, length * 2 // 3 :] = 0
    return mask
