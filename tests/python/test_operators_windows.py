"""Convolutions, pools, resizing and sampling, in the combinations that the back-end suite lacks."""

from itertools import product

import numpy as np
import pytest

import runnel
from operator_cases import Data, by_onnx_evaluator, case, checking, i64
from support import f32, load

data = Data()
normal = data.normal


def convolutions():
    for rank, groups in product([1, 2, 3], [1, 2, 4]):
        x, kernel = normal(2, 4, *[7, 6, 5][:rank]), [3, 2, 3][:rank]
        filters, bias = normal(8, 4 // groups, *kernel), normal(8)
        window = {"strides": [2, 1, 2][:rank], "group": groups}
        yield case("Conv", x, filters, bias, pads=[1, 0, 2, 1, 0, 1][: 2 * rank], dilations=[1, 2, 1][:rank], **window)
        for mode in ["SAME_UPPER", "SAME_LOWER", "VALID"]:
            yield case("Conv", x, filters, auto_pad=mode, **window)
    yield case("Conv", normal(0, 3, 5, 5), normal(2, 3, 3, 3))
    for shape, groups in product([(1, 2, 4, 0), (1, 2, 0, 4)], [1, 2]):  # The padding alone holds windows.
        filters, window = np.ones((2, 2 // groups, 3, 3), np.uint8), {"pads": [2] * 4, "group": groups}
        sums = np.zeros((1, 2, shape[2] + 2, shape[3] + 2), np.int32)
        yield case("Conv", np.ones(shape, np.float32), f32(filters), f32([5, 5]), expect=[f32(sums + 5)], **window)
        yield case("ConvInteger", np.ones(shape, np.uint8), filters, np.uint8(7), expect=[sums], **window)
    yield case(
        "DeformConv",
        normal(2, 4, 6, 5),
        normal(6, 2, 3, 2),
        normal(2, 24, 3, 3),
        normal(6),
        normal(2, 12, 3, 3),
        at=19,
        group=2,
        offset_group=2,
        pads=[1, 0, 1, 0],
        strides=[2, 1],
        dilations=[1, 2],
    )


def transposed_convolutions():
    for rank, groups in product([1, 2, 3], [1, 2, 4]):
        x, filters = normal(2, 4, *[4, 3, 2][:rank]), normal(4, 3, *[3, 4, 3][:rank])
        window = {"strides": [2, 3, 1][:rank], "group": groups}
        yield case(
            "ConvTranspose",
            x,
            filters,
            normal(3 * groups),
            pads=[1, 0, 2, 1, 0, 1][: 2 * rank],
            dilations=[2, 1, 2][:rank],
            output_padding=[1, 2, 0][:rank],
            **window,
        )
        for mode in ["SAME_UPPER", "SAME_LOWER"]:
            yield case("ConvTranspose", x, filters, auto_pad=mode, **window)
        yield case("ConvTranspose", x, filters, output_shape=[8, 7, 3][:rank], **window)


def pools():
    for rank, ceil_mode in product([1, 2, 3], [0, 1]):
        x = normal(2, 3, *[8, 7, 6][:rank])
        window = {"kernel_shape": [3, 2, 3][:rank], "strides": [2, 2, 3][:rank], "pads": [1, 0, 1, 1, 0, 1][: 2 * rank]}
        window["ceil_mode"] = ceil_mode
        for flag in [0, 1]:
            yield case("MaxPool", x, outputs=2, storage_order=flag, dilations=[1, 2, 1][:rank], **window)
            yield case("AveragePool", x, count_include_pad=flag, **window)
        yield case("LpPool", x, p=3, **window)
    for mode in ["SAME_UPPER", "SAME_LOWER", "VALID"]:
        window = {"kernel_shape": [2, 3], "strides": [2, 2], "auto_pad": mode}
        yield case("MaxPool", data.codes(np.int8, 1, 2, 7, 6), **window)
        yield case("AveragePool", normal(1, 2, 7, 6), at=7, **window)
    yield case("LRN", normal(2, 7, 3, 4), size=5, alpha=0.3, beta=0.6, bias=2.0)


def resizes():
    x = normal(1, 2, 7, 10)
    mappings = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
    for mode, mapping in product(["nearest", "linear", "cubic"], mappings):
        how = {"mode": mode, "coordinate_transformation_mode": mapping}
        for scales in [[2, 3], [1.5, 0.5], [0.6, 0.7]]:
            yield case("Resize", x, None, f32([1, 1, *scales]), **how)
        yield case("Resize", x, None, None, i64([1, 2, 11, 7]), **how)
    for rounding in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]:
        for mapping in ["asymmetric", "half_pixel", "tf_half_pixel_for_nn"]:
            yield case(
                "Resize",
                x,
                f32([]),
                f32([1, 1, 2, 0.5]),
                at=11,
                nearest_mode=rounding,
                coordinate_transformation_mode=mapping,
            )
    for mode, scales in product(["nearest", "linear"], [[2, 2], [1.5, 2.7], [0.6, 0.4], [2, 0.6]]):
        yield case("Resize", x, f32([1, 1, *scales]), at=10, mode=mode)
    for mode in ["nearest", "linear"]:
        yield case("Upsample", x, at=7, scales=[1.0, 1.0, 2.0, 1.5], mode=mode)
    yield case("Resize", data.codes(np.uint8, 1, 2, 4, 4), None, f32([1, 1, 2, 2]), mode="linear")
    yield case("Resize", normal(1, 2, 3, 4, 5), None, f32([2, 2, 0.5]), axes=[2, 3, 4], mode="linear")
    yield case("Upsample", x, at=1, height_scale=2.0, width_scale=3.0, expect=[x.repeat(2, 2).repeat(3, 3)])


def samplers():
    for mode, padding, align in product(["linear", "nearest", "cubic"], ["zeros", "border", "reflection"], [0, 1]):
        how = {"mode": mode, "padding_mode": padding, "align_corners": align}
        yield case("GridSample", normal(2, 3, 5, 6), data.uniform(-2.5, 2.5, 2, 4, 3, 2), **how)
        if mode != "cubic":
            yield case("GridSample", normal(1, 2, 3, 4, 5), data.uniform(-2, 2, 1, 2, 3, 2, 3), **how)
    image = normal(2, 3, 12, 14)
    corners = np.hstack([data.uniform(-4, 12, 6, 2), data.uniform(12, 34, 6, 2)])
    items = i64([0, 1, 1, 0, 1, 0])
    bins = {"output_height": 3, "output_width": 2, "spatial_scale": 0.5}
    for opset, mode, samples in product([10, 16], ["avg", "max"], [0, 2]):
        yield case("RoiAlign", image, corners, items, at=opset, mode=mode, sampling_ratio=samples, **bins)
    yield case("RoiAlign", image, corners[:0], items[:0], **bins)
    yield case("MaxRoiPool", image, np.column_stack([f32(items), corners]), pooled_shape=[3, 2], spatial_scale=0.5)
    yield case("AffineGrid", normal(2, 2, 3), i64([2, 1, 4, 5]), expect=by_onnx_evaluator)


def suppressions():
    boxes, scores = data.uniform(0, 1, 2, 60, 4), data.uniform(0, 1, 2, 3, 60)
    for centred, least in product([0, 1], [None, f32([0.5]), f32([2])]):
        yield case("NonMaxSuppression", boxes, scores, i64([10]), f32([0.2]), least, center_point_box=centred)
    yield case("NonMaxSuppression", boxes[:, :0], scores[:, :, :0], i64([10]))


test_convolution = checking(convolutions())
test_transposed_convolution = checking(transposed_convolutions())
test_pool = checking(pools())
test_resize = checking(resizes())
test_sampling = checking(samplers())
test_suppression = checking(suppressions())


def test_transposed_convolution_refuses_an_image_that_its_padding_outweighs():
    model = load("""(float[1, 1, N] x) => (float[1, 1, M] y) <float[1, 1, 3] w = {1, 2, 3}> {
        y = ConvTranspose <pads = [3, 3]> (x, w)
    }""")
    assert model.run(np.ones((1, 1, 6), np.float32))["y"].tolist() == [[[6, 6]]]
    with pytest.raises(runnel.Error, match=r"shape \[1, -3, 1\]"):
        model.run(np.ones((1, 1, 1), np.float32))
