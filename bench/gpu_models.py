"""The GPU benchmark's models, made on the spot with seeded weights so that no network is needed."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from bench import exports

Tensors = dict[str, torch.Tensor]
TOKENS = 128


@dataclass(frozen=True)
class Recipe:
    build: Callable[[str], nn.Module]
    """Takes the name of an attention implementation of Transformers."""
    inputs: Callable[[int], Tensors]
    """Takes the batch size."""
    outputs: tuple[str, ...] = ("output",)

    def make(self, attention: str) -> nn.Module:
        torch.manual_seed(0)
        return self.build(attention).eval()

    def export(self, path: Path) -> None:
        inputs = self.inputs(2)
        free = {name: {0: "batch"} | ({2: "past"} if name.startswith("past") else {}) for name in inputs}
        exports.export_onnx(self.make("eager"), path, inputs, self.outputs, free)


def _classifier(architecture: str) -> Recipe:
    return Recipe(lambda _: exports.seeded_model(architecture), _images)


def _images(batch: int) -> Tensors:
    return {"input": torch.randn(batch, *exports.IMAGE_SHAPE)}


def _tokens(batch: int) -> Tensors:
    mask = torch.ones(batch, TOKENS, dtype=torch.int64)
    mask[-1, -5:] = 0
    return {"input_ids": torch.randint(30000, (batch, TOKENS)), "attention_mask": mask}


def _bert(attention: str) -> nn.Module:
    from transformers import BertConfig, BertModel

    model = BertModel(BertConfig(attn_implementation=attention), add_pooling_layer=False)
    exports.randomize_offsets(model)
    return exports.FirstOutput(model, ["input_ids", "attention_mask"])


def _vit(attention: str) -> nn.Module:
    from transformers import ViTConfig, ViTForImageClassification

    model = ViTForImageClassification(ViTConfig(attn_implementation=attention, num_labels=1000))
    exports.randomize_offsets(model)
    return exports.FirstOutput(model, ["pixel_values"])


class Gpt2Step(nn.Module):  # type: ignore[misc, unused-ignore]
    """One step of GPT-2's decoding: a token and the keys and values so far give logits and the longer cache."""

    LAYERS, HEADS, WIDTH, WORDS = 12, 12, 768, 50257

    def __init__(self, attention: str) -> None:
        super().__init__()
        width = self.WIDTH
        self.is_eager = attention == "eager"
        self.words, self.positions = nn.Embedding(self.WORDS, width), nn.Embedding(1024, width)
        for table in (self.words, self.positions):
            nn.init.normal_(table.weight, std=0.02)
        layers = range(self.LAYERS)
        self.projections = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width)) for _ in layers
        )
        self.mixers = nn.ModuleList(nn.Linear(width, width) for _ in layers)
        self.feed_forwards = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU("tanh"), nn.Linear(4 * width, width)
            )
            for _ in layers
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, token: torch.Tensor, position: torch.Tensor, *past: torch.Tensor) -> tuple[torch.Tensor, ...]:
        depth = self.WIDTH // self.HEADS
        x = self.words(token) + self.positions(position)
        present = []
        for layer in range(self.LAYERS):
            parts = self.projections[layer](x).split(self.WIDTH, dim=2)
            q, k, v = (part.reshape(-1, 1, self.HEADS, depth).transpose(1, 2) for part in parts)
            k, v = torch.cat([past[2 * layer], k], dim=2), torch.cat([past[2 * layer + 1], v], dim=2)
            present += [k, v]
            if self.is_eager:
                heads = (q @ k.transpose(2, 3) * depth**-0.5).softmax(-1) @ v
            else:
                heads = nn.functional.scaled_dot_product_attention(q, k, v)
            x = x + self.mixers[layer](heads.transpose(1, 2).reshape(-1, 1, self.WIDTH))
            x = x + self.feed_forwards[layer](x)
        return self.norm(x) @ self.words.weight.T, *present


CACHES = range(2 * Gpt2Step.LAYERS)


def _decoding_state(batch: int) -> Tensors:
    past = {f"past{i}": torch.randn(batch, Gpt2Step.HEADS, TOKENS, 64) for i in CACHES}
    return {"token": torch.randint(Gpt2Step.WORDS, (batch, 1)), "position": torch.full((batch, 1), TOKENS), **past}


RECIPES = {
    "resnet50": _classifier("resnet50"),
    "mobilenet_v2": _classifier("mobilenet_v2"),
    "bert_base": Recipe(_bert, _tokens),
    "vit_base": Recipe(_vit, _images),
    "gpt2_step": Recipe(Gpt2Step, _decoding_state, ("output", *(f"present{i}" for i in CACHES))),
}
