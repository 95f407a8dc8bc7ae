"""Where each model file comes from. `python -m bench.models NAME...` fetches models and prints their paths."""

import argparse
import contextlib
import importlib
import os
import sys
from pathlib import Path

from bench.cache import Writer, cached, download, models_folder


class ModelUnavailableError(Exception):
    """A model file could not be found, downloaded or exported."""


def export(function: str, source: str, module: str = "bench.exports") -> Writer:
    """A writer that calls a function of `module`, named as text so that PyTorch is imported only on use."""

    def write(path: Path) -> None:
        getattr(importlib.import_module(module), function)(path, source)

    return write


def quantized(function: str, source: str) -> Writer:
    """A writer that gives another model's file to a function of `bench.quantize`."""

    def write(path: Path) -> None:
        getattr(importlib.import_module("bench.quantize"), function)(path, model_path(source))

    return write


SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
DECODERS = "bench.decoder_exports"
SOURCES: dict[str, Writer] = {
    "resnet18": export("timm_classifier", "resnet18.a1_in1k"),
    "resnet50": export("timm_classifier", "resnet50.a1_in1k"),
    "vgg19": export("seeded_classifier", "vgg19"),
    "mobilenet_v2": export("seeded_classifier", "mobilenet_v2"),
    "efficientnet_b0": export("seeded_classifier", "efficientnet_b0"),
    "vit_base": export("vit_classifier", "google/vit-base-patch16-224"),
    "bert_base": export("text_encoder", "google-bert/bert-base-uncased"),
    "minilm": download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "whisper_tiny_encoder": export("whisper_encoder", "openai/whisper-tiny"),
    "piper": download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "resnet50_qdq_int8": quantized("static_classifier", "resnet50"),
    "mobilenet_v2_qdq_int8": quantized("static_classifier", "mobilenet_v2"),
    "minilm_dynamic_int8": quantized("dynamic", "minilm"),
    "bert_base_dynamic_int8": quantized("dynamic", "bert_base"),
    **{f"{name}_float16": quantized("float16", name) for name in ["resnet50", "bert_base", "minilm"]},
    "gpt2": export("decoder", "openai-community/gpt2", DECODERS),
    "smollm2": export("decoder", SMOLLM2, DECODERS),
    "smollm2_float16": export("float16_decoder", SMOLLM2, DECODERS),
    "smollm2_int8": quantized("blocks_of_8_bits", "smollm2"),
    "smollm2_int4": quantized("blocks_of_4_bits", "smollm2"),
    **{f"{name}_unrounded": quantized("unrounded", name) for name in ["smollm2_int8", "smollm2_int4"]},
}


def model_path(name: str) -> Path:
    """The file of a row of `SOURCES`, fetched if need be, or else of a model in $RUNNEL_TEST_MODELS."""
    if name.startswith("zoo/"):
        return _zoo_path(name)
    if name not in SOURCES:
        return _test_model_path(name)
    try:
        # Exporters print progress, and standard output is for results.
        with contextlib.redirect_stdout(sys.stderr):
            return cached(f"{name}.onnx", SOURCES[name])
    except Exception as error:
        raise ModelUnavailableError(f"cannot fetch {name}: {type(error).__name__}: {error}") from error


def _zoo_path(name: str) -> Path:
    path = models_folder() / name / "model.onnx"
    if not path.is_file():
        raise ModelUnavailableError(f"{name} has not been made; run `make zoo` first")
    return path


def _test_model_path(name: str) -> Path:
    folder = os.environ.get("RUNNEL_TEST_MODELS")
    if not folder:
        raise ModelUnavailableError(f"{name} is not downloadable, and RUNNEL_TEST_MODELS is not set")
    for kind in ("onnx", "tflite"):
        if (path := Path(folder) / kind / f"{name}.{kind}").is_file():
            return path
    raise ModelUnavailableError(f"{name} is not downloadable, and is not in {folder}")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m bench.models",
        description="Download or export models into $RUNNEL_CACHE (default ~/.cache/runnel) and print their paths.",
    )
    parser.add_argument(
        "names", nargs="+", metavar="NAME", help=f"{', '.join(SOURCES)}, or a model in $RUNNEL_TEST_MODELS"
    )
    try:
        for name in parser.parse_args().names:
            print(model_path(name), flush=True)
    except ModelUnavailableError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
