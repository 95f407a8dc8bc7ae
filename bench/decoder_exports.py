"""Exports decoders with a key and value cache, under the names that Optimum gives their inputs and outputs."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn
from transformers import AutoModelForCausalLM, DynamicCache

from bench.exports import export_onnx
from bench.zoo.case import Case, Function, Inputs, padding_mask, tokens


def cache_names(prefix: str, layers: int) -> list[str]:
    return [f"{prefix}.{layer}.{part}" for layer in range(layers) for part in ("key", "value")]


def as_cache(past: Sequence[torch.Tensor]) -> DynamicCache:
    return DynamicCache(zip(past[::2], past[1::2], strict=True))


def flattened(cache: DynamicCache) -> list[torch.Tensor]:
    return [part for layer in cache.layers for part in (layer.keys, layer.values)]


def causal_model(repository: str, dtype: torch.dtype = torch.float32) -> Case:
    model = AutoModelForCausalLM.from_pretrained(repository, dtype=dtype)
    config = model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    depth = config.hidden_size // config.num_attention_heads
    past_names = cache_names("past_key_values", config.num_hidden_layers)

    def step(
        model: nn.Module, ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor
    ) -> list[torch.Tensor]:
        cache = as_cache(past)
        logits = model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache).logits
        return [logits, *flattened(cache)]

    def data(batch: int, length: int, seen: int) -> Inputs:
        return {
            "input_ids": tokens(batch, length),
            "attention_mask": padding_mask(batch, seen + length),
            "position_ids": torch.arange(seen, seen + length).repeat(batch, 1),
            **{name: torch.randn(batch, heads, seen, depth).to(dtype) for name in past_names},
        }

    free_axes = {name: {0: "batch", 1: "length"} for name in ("input_ids", "position_ids")}
    free_axes |= {"attention_mask": {0: "batch", 1: "total"}} | {name: {0: "batch", 2: "seen"} for name in past_names}
    outputs = ["logits", *cache_names("present", config.num_hidden_layers)]
    return Case(Function(model, step), [data(2, 5, 7), data(1, 12, 0), data(1, 1, 100)], outputs, free_axes)


def decoder(path: Path, repository: str, dtype: torch.dtype = torch.float32) -> None:
    case = causal_model(repository, dtype)
    results = {"logits": {0: "batch", 1: "length"}} | {name: {0: "batch", 2: "total"} for name in case.outputs[1:]}
    export_onnx(case.model, path, case.data_sets[0], case.outputs, {**case.free_axes, **results})


def float16_decoder(path: Path, repository: str) -> None:
    decoder(path, repository, torch.float16)
