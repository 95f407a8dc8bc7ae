"""Streams a language model's answer, token by token.

pip install runnel-infer transformers jinja2 optimum-onnx
optimum-cli export onnx --model HuggingFaceTB/SmolLM2-135M-Instruct smollm2/
python generate.py smollm2/model.onnx "Why is the sky blue?"
"""

import argparse
from pathlib import Path

import numpy as np
from transformers import AutoTokenizer, TextStreamer

import runnel

parser = argparse.ArgumentParser(description="Answer a prompt greedily.")
parser.add_argument("model", type=Path, help="a decoder with inputs named past_key_values.*")
parser.add_argument("prompt")
parser.add_argument("--tokenizer", help="a folder, or a name on the Hugging Face Hub (default: the model's folder)")
parser.add_argument("--tokens", type=int, default=200, help="the most to generate")
options = parser.parse_args()

tokenizer = AutoTokenizer.from_pretrained(options.tokenizer or options.model.parent)
model = runnel.load(options.model)
inputs = {info.name: info for info in model.inputs}

# Each run's keys and values become the next run's past, which grows in place.
session = model.session()
for name, info in inputs.items():
    if name.startswith("past_key_values") and info.shape:
        empty = np.zeros((1, int(info.shape[1] or 0), 0, int(info.shape[3] or 0)), info.dtype)
        session.carry(name.replace("past_key_values", "present"), name, initial=empty)

prompt = options.prompt
if tokenizer.chat_template:
    chat = [{"role": "user", "content": prompt}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)

streamer = TextStreamer(tokenizer, skip_special_tokens=True)
ids = np.array([tokenizer.encode(prompt, add_special_tokens=not tokenizer.chat_template)])
total = 0
for _ in range(options.tokens):
    positions = total + np.arange(ids.size)
    total += ids.size
    feed = {"input_ids": ids, "attention_mask": np.ones((1, total), np.int64), "position_ids": positions[None]}
    logits = session.run({name: value for name, value in feed.items() if name in inputs})["logits"]
    ids = logits[:, -1:].argmax(-1)
    if ids.item() == tokenizer.eos_token_id:
        break
    streamer.put(ids)
streamer.end()
