"""What each package is asked to do, through its own API. Each imports its package only when it is called."""

import importlib
import inspect
import os
import statistics
import sys
import textwrap
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Task = Callable[[], list[Any]]

SENTENCES = [
    "A runnel is a small stream that runs beside a road.",
    "The ferry leaves at 7:45 and costs twelve pounds.",
    "Bring a coat, since the harbour is cold in March.",
    "Nobody had told the gardener about the new fence.",
]


def rapidocr() -> Task:
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr_onnxruntime import RapidOCR

    page = Image.new("RGB", (960, 720), "white")
    ImageDraw.Draw(page).text((40, 60), "\n".join(SENTENCES * 2), "black", ImageFont.load_default(32), spacing=40)
    reader = RapidOCR()

    def read() -> list[Any]:
        boxes, texts, confidences = zip(*reader(np.array(page))[0], strict=True)
        return [np.array(boxes), np.array(texts), np.array(confidences)]

    return read


def fastembed() -> Task:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from huggingface_hub import hf_hub_download

    repository = "Xenova/all-MiniLM-L6-v2"
    for name in ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "onnx/model.onnx"):
        hf_hub_download(repository, name)
    folder = Path(hf_hub_download(repository, "config.json")).parent
    TextEmbedding.add_custom_model(repository, PoolingType.MEAN, True, ModelSource(hf=repository), dim=384)
    embedder = TextEmbedding(repository, specific_model_path=str(folder))
    documents = [" ".join(SENTENCES[: 1 + index % 4]) for index in range(32)]
    return lambda: [np.array(list(embedder.embed(documents)))]


def piper() -> Task:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", name + suffix) for suffix in ("", ".json")))
    without_noise = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return lambda: [chunk.audio_float_array for chunk in voice.synthesize(" ".join(SENTENCES), without_noise)]


def magika() -> Task:
    from magika import Magika

    identifier = Magika()
    contents = [inspect.getsource(textwrap), " ".join(SENTENCES * 9), "id,name\n" + "1,Ada\n2,Grace\n" * 40]

    def identify() -> list[Any]:
        results = [identifier.identify_bytes(content.encode()) for content in contents]
        return [np.array([str(result.output.label) for result in results]), np.array([r.score for r in results])]

    return identify


# By the package's name on PyPI: its task, and that in words.
TASKS: dict[str, tuple[Callable[[], Task], str]] = {
    "rapidocr-onnxruntime": (rapidocr, "Read eight lines from a 960x720 page"),
    "fastembed": (fastembed, "Embed 32 texts with MiniLM-L6"),
    "piper-tts": (piper, "Speak four sentences"),
    "magika": (magika, "Identify three files"),
}


def perform(package: str, on_runnel: bool, runs: int) -> tuple[list[Any], float]:
    """The answers and the median seconds. It needs a process of its own."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if on_runnel:
        importlib.import_module("runnel.onnxruntime").install()
    task = TASKS[package][0]()
    answers = task()
    if sys.modules["onnxruntime"].InferenceSession.__module__.startswith("runnel.") != on_runnel:
        raise RuntimeError(f"{package} ran on the wrong runtime")
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        task()
        seconds.append(time.perf_counter() - start)
    return answers, statistics.median(seconds)
