"""Each TFLite operator, against LiteRT."""

import re
import struct

import numpy as np
import pytest

import runnel
from support import ROOT
from tflite_cases import CASES
from tflite_cases.making import F32, I32, floats
from tflite_models import Graph, LiteRt, Op, Tensor, assert_close, fed, ints, options, scalar, stored, write

RUNS = 3  # So that an operator's state is tested too.


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_litert(name, device):
    case = CASES[name]
    graph, content = case.graphs[0], write(*case.graphs)
    session, oracle = runnel.load(content, device=device).session(), LiteRt(content, case.resolver)
    for _ in range(RUNS):
        results = zip(session.run(graph.feed()).values(), oracle(graph.feed()), graph.outputs, strict=True)
        for found, expected, tensor in results:
            assert_close(found, expected, steps=int(tensor.scale is not None), tolerance=case.tolerance)


def run(op):
    graph = Graph([op])
    return list(runnel.load(write(graph)).run(graph.feed()).values())


@pytest.mark.parametrize(("side", "padding", "crop"), [(5, 1, (1, 1)), (4, 1, (0, 1)), (4, 2, (0, 0))])
def test_mediapipe_transposed_convolution_crops_by_the_size_of_its_input(side, padding, crop):
    x, kernel, bias = floats(1, side, side, 3), floats(2, 3, 3, 3), floats(2)
    full = np.zeros((1, 2 * side + 1, 2 * side + 1, 2), F32) + bias.fed
    for y, column in np.ndindex(side, side):
        full[0, 2 * y : 2 * y + 3, 2 * column : 2 * column + 3] += (kernel.fed @ x.fed[0, y, column]).transpose(1, 2, 0)
    kept = slice(crop[0], 2 * side + 1 - crop[1])
    (found,) = run(Op("Convolution2DTransposeBias", [x, kernel, bias], [Tensor()], struct.pack("3i", padding, 2, 2)))
    assert_close(found, full[:, kept, kept])


def test_mediapipe_pooling_counts_within_windows_and_unpooling_puts_back():
    x = floats(2, 4, 6, 3)
    table = struct.pack("10i", 1, 3, 2, 3, 2, 0, 0, 0, 0, 0)
    windows = x.fed.reshape(2, 2, 2, 2, 3, 3).transpose(0, 1, 3, 5, 2, 4).reshape(2, 2, 2, 3, 6)
    peaks, indices = run(Op("MaxPoolingWithArgmax2D", [x], [Tensor(), Tensor()], table))
    assert_close(peaks, windows.max(-1))
    assert_close(indices, F32(windows.argmax(-1) + 0.1))
    (unpooled,) = run(Op("MaxUnpooling2D", [fed(peaks), fed(indices)], [Tensor()], table))
    assert_close(unpooled, np.where(x.fed == peaks.repeat(2, 1).repeat(3, 2), x.fed, 0))


def test_mediapipe_pooling_counts_the_padding_too():
    x = fed(np.arange(9, dtype=F32).reshape(1, 3, 3, 1))
    _, indices = run(
        Op("MaxPoolingWithArgmax2D", [x], [Tensor(), Tensor()], struct.pack("10i", 1, 2, 2, 3, 3, *[0] * 5))
    )
    assert indices.astype(int).ravel().tolist() == [8, 7, 5, 4]


@pytest.mark.parametrize(("dtype", "scale"), [(np.uint8, 0.1), (np.int8, 0.1), (np.uint8, None)])
def test_average_pools_round_halves_as_litert_does(dtype, scale, device):
    x = fed(np.random.default_rng(0).integers(0, 256, (1, 9, 9, 8)).astype(dtype), scale, 3)
    table = options("Pool2D", stride_h=1, stride_w=1, filter_height=2, filter_width=3)
    content = write(Graph([Op("AVERAGE_POOL_2D", [x], [Tensor(dtype, scale, 3, name="y")], table)]))
    assert_close(runnel.load(content, device=device).run(x.fed)["y"], LiteRt(content)([x.fed])[0])


def test_a_fused_tanh_is_applied():
    """LiteRT's kernels skip it; the format and Arm NN do not."""
    a, b = floats(9), floats(9)
    (found,) = run(Op("ADD", [a, b], [Tensor()], options("Add", fused_activation_function=4)))
    assert_close(found, np.tanh(a.fed + b.fed))


def test_a_quantized_product_is_rounded_once():
    x = fed(np.int8([1, 5, 9]).reshape(1, 1, 3, 1), 1)
    layer = [stored(np.ones((1, 1, 1, 1), np.int8), 1), stored(I32([0]), 1)]
    (found,) = run(Op("CONV_2D", [x, *layer], [Tensor(np.int8, 4)], options("Conv2D", stride_w=1, stride_h=1)))
    assert found.ravel().tolist() == [0, 1, 2]


def test_a_result_far_past_its_range_saturates():
    a, b = fed(np.uint8([0, 1, 1, 200]), 2**-8), fed(np.uint8([200, 100, 125, 255]), 5e-6, 124)
    (found,) = run(Op("MUL", [a, b], [Tensor(np.uint8, 1e-35)], options("Mul")))
    assert found.tolist() == [0, 0, 255, 255]


def test_random_operators_draw_from_their_distributions():
    table = options("Random", seed=1, seed2=2)
    (uniform,) = run(Op("RANDOM_UNIFORM", [ints(100, 100)], [Tensor()], table))
    (gaussian,) = run(Op("RANDOM_STANDARD_NORMAL", [ints(100, 100)], [Tensor()], table))
    (classes,) = run(Op("MULTINOMIAL", [fed(np.log(F32([[0.2, 0.8]]))), scalar(10000)], [Tensor(I32)], table))
    assert uniform.shape == gaussian.shape == (100, 100)
    moments = [uniform.mean(), uniform.var(), gaussian.mean(), gaussian.var(), classes.mean()]
    assert moments == pytest.approx([0.5, 1 / 12, 0, 1, 0.8], abs=0.05)


@pytest.mark.any_isa
def test_every_operator_in_the_tables_is_tested():
    sources = "".join(path.read_text() for path in (ROOT / "src" / "tflite" / "operators").glob("*.cc"))
    known = set(re.findall(r'^      \{"(?:CUSTOM )?(\w+)",', sources, re.MULTILINE))
    tests = "".join(path.read_text() for path in (ROOT / "tests" / "python").glob("test_tflite_*.py"))
    tested = {name.partition("-")[0] for name in CASES} | set(re.findall(r'Op\(\s*"(\w+)"', tests))
    assert len(known) > 150
    assert known - tested == set()
