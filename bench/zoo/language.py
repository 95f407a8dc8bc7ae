"""Text and speech models."""

import torch
from torch import nn
from transformers import (
    AutoModelForCTC,
    AutoModelForQuestionAnswering,
    AutoModelForSeq2SeqLM,
    AutoModelForSpeechSeq2Seq,
)

from bench.decoder_exports import causal_model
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
    return causal_model("openai-community/gpt2")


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
