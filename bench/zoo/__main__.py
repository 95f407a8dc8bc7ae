"""`python -m bench.zoo [NAME...]` makes the folders that are missing, and prints where they are."""

import argparse
import contextlib
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray

from bench.cache import cached, models_folder
from bench.models import model_path
from bench.zoo import NAMES, language, vision
from bench.zoo.case import Case

Arrays = Mapping[str, NDArray[Any]]
Maker = Callable[[Path], Sequence[Arrays]]


def export(make_case: Callable[[], Case], dynamo: bool, path: Path) -> Sequence[Arrays]:
    torch.manual_seed(0)
    case = make_case()
    case.export(path, dynamo)
    return [{name: tensor.contiguous().numpy() for name, tensor in inputs.items()} for inputs in case.data_sets]


def piper(path: Path) -> Sequence[Arrays]:
    shutil.copyfile(model_path("piper"), path)
    phonemes = np.random.default_rng(0).integers(14, 60, (1, 40))
    no_noise = np.array([0, 1, 0], np.float32)
    return [{"input": phonemes, "input_lengths": np.array([40]), "scales": no_noise}]


def maker(name: str) -> Maker:
    if name == "piper":
        return piper
    architecture = name.removesuffix("_dynamo")
    make_case = getattr(vision if hasattr(vision, architecture) else language, architecture)
    return partial(export, make_case, architecture != name)


def write_folder(make: Maker, folder: Path) -> None:
    folder.mkdir()
    data_sets = make(folder / "model.onnx")
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    names = [output.name for output in session.get_outputs()]
    for number, inputs in enumerate(data_sets):
        outputs = dict(zip(names, session.run(names, inputs), strict=True))
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir()
        for side, arrays in (("input", inputs), ("output", outputs)):
            for index, (name, array) in enumerate(arrays.items()):
                onnx.save_tensor(onnx.numpy_helper.from_array(array, name), data_set / f"{side}_{index}.pb")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.zoo", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)} (default: all)")
    names = parser.parse_args().names or list(NAMES)
    if unknown := set(names) - set(NAMES):
        parser.error(f"there is no model named {', '.join(sorted(unknown))}")
    with contextlib.redirect_stdout(sys.stderr):  # Exporters print progress, and standard output is for the result.
        for name in names:
            cached(f"zoo/{name}", partial(write_folder, maker(name)))
    print(models_folder() / "zoo")


if __name__ == "__main__":
    main()
