"""Seeded inputs. A workload's runs go through its list of feeds in a cycle."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from PIL import Image, ImageOps

Array = NDArray[Any]
Feed = dict[str, Array]
MakeArray = Callable[[np.random.Generator], Array]
MakeFeeds = Callable[[np.random.Generator], list[Feed]]

# The part of BERT's vocabulary that holds words, past the special and unused tokens.
WORD_IDS = (2000, 30000)


def normal(*shape: int, dtype: DTypeLike = np.float32) -> MakeArray:
    return lambda random: random.standard_normal(shape).astype(dtype)


def uniform(*shape: int, low: float = 0, high: float = 1, dtype: DTypeLike = np.float32) -> MakeArray:
    return lambda random: random.uniform(low, high, shape).astype(dtype)


def constant(value: object, dtype: DTypeLike) -> MakeArray:
    return lambda _: np.array(value, dtype)


def zeros(*shape: int) -> MakeArray:
    return constant(np.zeros(shape), np.float32)


def stored(folder: Path) -> MakeFeeds:
    """The inputs of a model-test folder's last data set."""

    def make(_: np.random.Generator) -> list[Feed]:
        import onnx

        tensors = map(onnx.load_tensor, max(folder.glob("test_data_set_*")).glob("input_*.pb"))
        return [{tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}]

    return make


def printed_page(height: int, width: int) -> MakeArray:
    """Lines of random glyphs, dark on light. In plain noise a text detector finds nothing but rounding errors."""

    def make(random: np.random.Generator) -> Array:
        ink = (random.random((height // 3 + 1, width // 2 + 1)) < 0.5).repeat(3, axis=0).repeat(2, axis=1)
        y, x = np.ogrid[:height, :width]
        in_glyph = (y % 48 >= 30) & (x % 12 >= 3) & (x % 160 >= 30)
        return np.tile(np.where(ink[:height, :width] & in_glyph, -2, 2), (1, 3, 1, 1)).astype(np.float32)

    return make


def fixed(inputs: Mapping[str, MakeArray]) -> MakeFeeds:
    """The same feed on every run."""
    return lambda random: [{name: make(random) for name, make in inputs.items()}]


def tokens(batch: int, lengths: Sequence[int]) -> MakeFeeds:
    """One feed of unpadded sentences for each length, in a shuffled order."""
    return lambda random: [
        {
            "input_ids": random.integers(*WORD_IDS, (batch, length), dtype=np.int64),
            "attention_mask": np.ones((batch, length), np.int64),
            "token_type_ids": np.zeros((batch, length), np.int64),
        }
        for length in random.permutation(lengths)
    ]


def photographs(size: int) -> list[Array]:
    """Square crops of the pictures in $RUNNEL_TEST_MODELS, as ImageNet's classifiers take them."""
    mean, deviation = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    folder = os.environ.get("RUNNEL_TEST_MODELS")
    crops = [
        ImageOps.fit(Image.open(path).convert("RGB"), (size, size), bleed=bleed, centering=(across, 0.5))
        for path in (sorted(Path(folder).glob("samples/*.png")) if folder else [])
        for bleed, across in [(0, 0), (0, 1), (0.1, 0.5), (0.2, 0.5)]
    ]
    return [((np.asarray(crop) / 255 - mean) / deviation).transpose(2, 0, 1)[None].astype(np.float32) for crop in crops]
