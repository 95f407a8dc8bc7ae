"""Quantizes ONNX models with ONNX Runtime's quantizer, as its guide advises for each kind of network."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization  # type: ignore[import-untyped, unused-ignore]
from onnxruntime.quantization.matmul_nbits_quantizer import (  # type: ignore[import-untyped, unused-ignore]
    MatMulNBitsQuantizer,
)
from onnxruntime.transformers.float16 import convert_float_to_float16  # type: ignore[import-untyped, unused-ignore]

from bench.inputs import Feed, normal

CALIBRATION_IMAGES = 4


class _Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Iterable[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def static_classifier(path: Path, source: Path) -> None:
    """QDQ form, with int8 activations and per-channel int8 weights."""
    random = np.random.default_rng(1)
    feeds = ({"input": normal(1, 3, 224, 224)(random)} for _ in range(CALIBRATION_IMAGES))
    prepared = path.with_suffix(".prepared.onnx")
    quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
    quantization.quantize_static(prepared, path, _Calibration(feeds), per_channel=True)


def dynamic(path: Path, source: Path) -> None:
    """Weights in int8, and activations quantized on each run."""
    quantization.quantize_dynamic(source, path)


def blocks_of_4_bits(path: Path, source: Path) -> None:
    _blocks(path, source, bits=4)


def blocks_of_8_bits(path: Path, source: Path) -> None:
    _blocks(path, source, bits=8)


def _blocks(path: Path, source: Path, bits: int) -> None:
    """MatMulNBits as ONNX Runtime GenAI writes it for CPUs, where level 4 lets it round activations to int8."""
    quantizer = MatMulNBitsQuantizer(str(source), bits=bits, block_size=32, is_symmetric=True, accuracy_level=4)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


def unrounded(path: Path, source: Path) -> None:
    """The same weights, with MatMulNBits held to float32 activations."""
    model = onnx.load(source)
    for attribute in (each for node in model.graph.node for each in node.attribute if each.name == "accuracy_level"):
        attribute.i = 1
    onnx.save(model, path)


def float16(path: Path, source: Path) -> None:
    """All but the inputs and outputs."""
    onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), path)
