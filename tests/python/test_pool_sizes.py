"""Pools whose window is larger than their input."""

import numpy as np
import pytest

import runnel
from support import assert_agrees_with_onnxruntime, load, save


def pool(operator, attributes=""):
    window = f"kernel_shape = [3, 3], strides = [2, 2] {attributes}"
    return f"(float[1, 20, H, W] x) => (float[1, 20, ?, ?] y) {{ y = {operator}<{window}>(x) }}"


@pytest.mark.parametrize(
    "graph", [pool("MaxPool"), pool("AveragePool"), pool("AveragePool", ", count_include_pad = 1")]
)
def test_an_input_short_by_less_than_a_stride_gives_one_position(tmp_path, device, graph):
    random = np.random.default_rng(0)
    feeds = [{"x": random.standard_normal((1, 20, *size), np.float32)} for size in [(2, 9), (7, 2), (2, 2), (4, 5)]]
    assert_agrees_with_onnxruntime(save(graph, tmp_path / "m.onnx"), device, feeds)


def test_a_shorter_input_is_an_error(device):
    with pytest.raises(runnel.InvalidArgumentError, match="does not fit"):
        load(pool("MaxPool"), device=device).run(np.zeros((1, 20, 1, 9), np.float32))
