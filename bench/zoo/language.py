"""Text and speech models."""

import torch
from torch import nn
from transformers import (
    AutoModelForCausalLM,
    AutoModelForCTC,
    AutoModelForQuestionAnswering,
    AutoModelForSeq2SeqLM,
    AutoModelForSpeechSeq2Seq,
    DynamicCache,
)

from bench.zoo.case import Case, Function, Inputs, padding_mask, tokens

TEXT = {0: "batch", 1: "length"}


def _text(batch: int, length: int) -> Inputs:
    return {"input_ids": tokens(batch, length), "attention_mask": padding_mask(batch, length)}


def bert_squad() -> Case:
    """The encoder is trained, and the head that points at the answer is seeded."""
    model = AutoModelForQuestionAnswering.from_pretrained("google-bert/bert-base-uncased")
    wrapped = Function(model, lambda model, ids, mask: model(ids, attention_mask=mask, return_dict=False)[:2])
    return Case(wrapped, [_text(2, 48), _text(1, 256)], ["start", "end"], dict.fromkeys(_text(1, 1), TEXT))


def gpt2_with_cache() -> Case:
    model = AutoModelForCausalLM.from_pretrained("openai-community/gpt2")
    names = [f"{layer}.{part}" for layer in range(model.config.n_layer) for part in ("key", "value")]

    def step(model: nn.Module, ids: torch.Tensor, mask: torch.Tensor, *past: torch.Tensor) -> list[torch.Tensor]:
        cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = model(ids, attention_mask=mask, past_key_values=cache).logits
        return [logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))]

    def data(batch: int, length: int, seen: int) -> Inputs:
        past = {f"past.{name}": torch.randn(batch, model.config.n_head, seen, 64) for name in names}
        return {"input_ids": tokens(batch, length), "attention_mask": padding_mask(batch, seen + length), **past}

    free_axes = {"input_ids": TEXT, "attention_mask": {0: "batch", 1: "total"}}
    free_axes |= {f"past.{name}": {0: "batch", 2: "seen"} for name in names}
    outputs = ["logits", *(f"present.{name}" for name in names)]
    return Case(Function(model, step), [data(2, 5, 7), data(1, 12, 0), data(1, 1, 100)], outputs, free_axes)


def t5() -> Case:
    def translate(model: nn.Module, ids: torch.Tensor, mask: torch.Tensor, answer: torch.Tensor) -> object:
        return model(ids, attention_mask=mask, decoder_input_ids=answer, use_cache=False).logits

    model = Function(AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small"), translate)
    data_sets = [_text(batch, length) | {"answer": tokens(batch, length // 4)} for batch, length in ((2, 24), (1, 128))]
    return Case(model, data_sets, ["logits"], dict.fromkeys(_text(1, 1), TEXT) | {"answer": {0: "batch", 1: "written"}})


def whisper() -> Case:
    def transcribe(model: nn.Module, features: torch.Tensor, text: torch.Tensor) -> object:
        return model(features, decoder_input_ids=text, use_cache=False).logits

    model = Function(AutoModelForSpeechSeq2Seq.from_pretrained("openai/whisper-tiny"), transcribe)
    data_sets = [{"features": torch.randn(1, 80, 3000) / 2, "text": tokens(1, length)} for length in (4, 20)]
    return Case(model, data_sets, ["logits"], {"text": {1: "written"}})


def wav2vec2() -> Case:
    model = Function(AutoModelForCTC.from_pretrained("facebook/wav2vec2-base-960h"), lambda model, x: model(x).logits)
    return Case(
        model, [{"sound": torch.randn(1, count)} for count in (16000, 40000)], ["logits"], {"sound": {1: "time"}}
    )
