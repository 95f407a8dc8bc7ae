"""Exports PyTorch models to ONNX. Importing this takes seconds, so it happens only when a file is missing."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import timm
import torch
import torchvision  # type: ignore[import-untyped, unused-ignore]
from torch import nn

OPSET = 17
IMAGE_SHAPE = (3, 224, 224)


def timm_classifier(path: Path, name: str) -> None:
    _export_classifier(timm.create_model(name, pretrained=True), path)


def seeded_classifier(path: Path, architecture: str) -> None:
    _export_classifier(seeded_model(architecture), path)


def seeded_model(architecture: str) -> nn.Module:
    """A torchvision architecture with seeded weights, which take as long to run as trained ones."""
    torch.manual_seed(0)
    model: nn.Module = torchvision.models.get_model(architecture, weights=None)
    randomize_offsets(model)
    _calibrate_batch_norms(model)
    return model


def vit_classifier(path: Path, repository: str) -> None:
    from transformers import AutoModelForImageClassification

    model = AutoModelForImageClassification.from_pretrained(repository, attn_implementation="eager")
    _export_classifier(FirstOutput(model, ["pixel_values"]), path)


def text_encoder(path: Path, repository: str) -> None:
    from transformers import AutoModel

    model = AutoModel.from_pretrained(repository, attn_implementation="eager")
    tokens = {name: torch.ones(2, 16, dtype=torch.int64) for name in ("input_ids", "attention_mask", "token_type_ids")}
    # With a full mask, tracing could record a path that ignores the mask.
    tokens["attention_mask"][1, 8:] = 0
    _export(FirstOutput(model, list(tokens)), path, tokens, "last_hidden_state", free_axes=["batch", "sequence"])


def whisper_encoder(path: Path, repository: str) -> None:
    from transformers import AutoModel

    encoder = AutoModel.from_pretrained(repository, attn_implementation="eager").encoder
    features = {"input_features": torch.zeros(1, encoder.config.num_mel_bins, 2 * encoder.config.max_source_positions)}
    _export(FirstOutput(encoder, list(features)), path, features, "last_hidden_state", free_axes=["batch"])


class FirstOutput(nn.Module):  # type: ignore[misc]
    """Gives a Transformers model the positional inputs and single result that the exporter needs."""

    def __init__(self, model: nn.Module, keywords: Sequence[str]) -> None:
        super().__init__()
        self.model = model
        self.keywords = keywords

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = self.model(**dict(zip(self.keywords, inputs, strict=True)))[0]
        return result


def randomize_offsets(model: nn.Module) -> None:
    """Fresh biases are all zero, which would hide a runtime that drops them."""
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            nn.init.normal_(parameter, std=0.1)
    # Shifting activations off the kink keeps a deep untrained network from amplifying rounding errors.
    for norm in _batch_norms(model):
        nn.init.uniform_(norm.weight, 0.5, 1.0)
        nn.init.normal_(norm.bias, mean=0.5, std=0.25)


def _calibrate_batch_norms(model: nn.Module) -> None:
    """With default statistics the signal fades layer by layer, until the output ignores the input."""
    norms = _batch_norms(model)
    if not norms:
        return
    model.eval()
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
    # Noise of several grain sizes, so that both photographs and white noise stay in range.
    grains = [torch.randn(4, IMAGE_SHAPE[0], side, side) for side in (4, 14, 56, 224)]
    with torch.no_grad():
        model(torch.cat([nn.functional.interpolate(grain, IMAGE_SHAPE[1:]) for grain in grains]))


def _batch_norms(model: nn.Module) -> list[nn.BatchNorm2d]:
    return [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]


def _export_classifier(model: nn.Module, path: Path) -> None:
    _export(model, path, {"input": torch.zeros(1, *IMAGE_SHAPE)}, "logits", free_axes=["batch"])


def _export(
    model: nn.Module, path: Path, inputs: Mapping[str, torch.Tensor], output: str, free_axes: Sequence[str]
) -> None:
    """Writes one self-contained file, whose leading axes are symbolic and named `free_axes`."""
    export_onnx(model, path, inputs, [output], {name: dict(enumerate(free_axes)) for name in [*inputs, output]})


def export_onnx(
    model: nn.Module,
    path: Path,
    inputs: Mapping[str, torch.Tensor],
    outputs: Sequence[str],
    free_axes: Mapping[str, Mapping[int, str]],
) -> None:
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        # The tracing exporter writes the kind of graph that most published ONNX files have.
        torch.onnx.export(
            model.eval(),
            tuple(inputs.values()),
            str(path),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=free_axes,
            opset_version=OPSET,
            dynamo=False,
        )
