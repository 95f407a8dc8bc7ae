"""Transcribes up to 30 seconds of speech with Whisper.

pip install runnel-infer transformers optimum-onnx
optimum-cli export onnx --model openai/whisper-tiny --task automatic-speech-recognition-with-past whisper/
python transcribe.py whisper/ speech.wav
"""

import argparse
import wave
from pathlib import Path

import numpy as np
from transformers import WhisperProcessor

import runnel

RATE = 16000
MOST_TOKENS = 440  # The decoder has 448 positions.

parser = argparse.ArgumentParser(description="Print what is said in a recording.")
parser.add_argument("folder", type=Path, help="of an export by Optimum")
parser.add_argument("recording", help="a WAV file: 16 kHz, 16 bits, one channel")
parser.add_argument("--language", default="en")
options = parser.parse_args()

with wave.open(options.recording) as file:
    if (file.getframerate(), file.getsampwidth(), file.getnchannels()) != (RATE, 2, 1) or file.getnframes() > 30 * RATE:
        parser.error("the recording must have 16 kHz, 16 bits and one channel, and last at most 30 seconds")
    sound = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768

processor = WhisperProcessor.from_pretrained(options.folder)
features = processor(sound, sampling_rate=RATE, return_tensors="np").input_features
(heard,) = runnel.load(options.folder / "encoder_model.onnx").run(features).values()

# The first pass reads the instructions, and gives the keys and values of both the sound and the text.
start = ["<|startoftranscript|>", f"<|{options.language}|>", "<|transcribe|>", "<|notimestamps|>"]
ids = np.array([processor.tokenizer.convert_tokens_to_ids(start)])
outputs = runnel.load(options.folder / "decoder_model.onnx").run({"input_ids": ids, "encoder_hidden_states": heard})
logits = outputs.pop("logits")

session = runnel.load(options.folder / "decoder_with_past_model.onnx").session()
for name, value in outputs.items():
    past = name.replace("present", "past_key_values")
    if ".encoder." in name:
        session.bind_input(past, value)  # The sound's stay as they are,
    else:
        session.carry(name, past, initial=value)  # and the text's grow.

tokens: list[int] = []
while (token := int(logits[0, -1].argmax())) != processor.tokenizer.eos_token_id and len(tokens) < MOST_TOKENS:
    tokens.append(token)
    logits = session.run({"input_ids": np.array([[token]])})["logits"]
print(processor.tokenizer.decode(tokens, skip_special_tokens=True).strip())
