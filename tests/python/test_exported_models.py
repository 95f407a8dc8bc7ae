"""The benchmark's larger models, against ONNX Runtime. `make test-exported` fetches them."""

import numpy as np
import pytest

from bench.cache import models_folder
from bench.inputs import WORD_IDS
from support import assert_agrees_with_onnxruntime, command_json


def exported(name):
    path = models_folder() / f"{name}.onnx"
    if not path.exists():
        pytest.skip(f"{name} is not in the cache; `make test-exported` fetches it")
    return path


@pytest.mark.parametrize("name", ["resnet50", "mobilenet_v2"])
def test_classifiers(device, name):
    image = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    assert_agrees_with_onnxruntime(exported(name), device, [{"input": image}])


def test_resnet50_knows_the_cat(test_models, device):
    samples = test_models / "samples"
    options = ["--imagenet", "--top", 5, "--labels", samples / "imagenet_labels.txt", "--device", device]
    (best,) = command_json("run", exported("resnet50"), samples / "cat_chelsea.png", *options)["top"]["rows"]
    # PyTorch gives this class for the same weights.
    assert (len(best), best[0]["index"], best[0]["label"]) == (5, 285, "Egyptian cat")


def test_minilm_with_changing_batch_and_length(device):
    random = np.random.default_rng(0)

    def padded_sentences(batch, length):
        mask = (np.arange(length) < random.integers(1, length + 1, (batch, 1))).astype(np.int64)
        words = random.integers(*WORD_IDS, (batch, length))
        return {"input_ids": words * mask, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}

    sizes = [(1, 128), (3, 17), (1, 1), (8, 8), (2, 61), (3, 17)]
    assert_agrees_with_onnxruntime(exported("minilm"), device, [padded_sentences(*size) for size in sizes])
