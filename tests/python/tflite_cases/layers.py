"""Convolutions, pools, products and detectors."""

import itertools
import struct

import numpy as np
from flatbuffers import flexbuffers

from tflite_cases.making import (
    F32,
    HYBRIDS,
    I8,
    I16,
    I32,
    LAYERS,
    RELU,
    RELU6,
    SAME,
    U8,
    VALID,
    add,
    between,
    floats,
    int8_weights,
    layer,
    like,
    numbers,
    random,
    result,
    weights,
)
from tflite_models import (
    OPTIMIZED,
    XNNPACK,
    Tensor,
    fed,
    ints,
    options,
    scalar,
    stored,
)


def add_convolutions():
    windows = [
        {"padding": SAME, "stride_h": 2, "stride_w": 1, "fused_activation_function": RELU6},
        {"padding": VALID, "stride_h": 1, "stride_w": 2},
    ]
    dilated = {"padding": SAME, "stride_h": 1, "stride_w": 1, "dilation_h_factor": 2, "dilation_w_factor": 3}
    for (dtype, form), window in itertools.product(LAYERS + HYBRIDS, [*windows, dilated]):
        x, y = numbers(dtype, 2, 8, 7, 4), result(dtype, 9, -5)
        add("CONV_2D", [x, *layer(x, (5, 3, 2, 4), 0, form)], y, options("Conv2D", **window), tag=form)
        if (dtype, form) != (F32, "per_tensor"):
            table = options("DepthwiseConv2D", depth_multiplier=2, **window)
            add("DEPTHWISE_CONV_2D", [x, *layer(x, (1, 3, 2, 8), 3, form)], y, table, tag=form)
    for dtype, form in [(F32, "float"), (I8, "per_channel")]:
        x = numbers(dtype, 1, 5, 5, 6)
        add(
            "CONV_2D",
            [x, *layer(x, (4, 3, 3, 3), 0, form)],
            result(dtype, 9),
            options("Conv2D", **windows[0]),
            tag="groups",
        )
    add("CONV_2D", [floats(1, 5, 5, 3), floats(4, 3, 3, 3), floats(4)], F32, options("Conv2D", **windows[0]), tag="fed")

    for (dtype, form), given in itertools.product([*LAYERS[:4], HYBRIDS[1]], [stored, fed]):
        for window, shape in zip(windows, [(2, 7, 5, 3), (2, 6, 11, 3)], strict=True):
            x = numbers(dtype, 2, 4, 5, 4)
            kernel, bias = layer(x, (3, 3, 2, 4), 0, form)
            add(
                "TRANSPOSE_CONV",
                [given(I32(shape)), kernel, x, bias],
                result(dtype, 9),
                options("TransposeConv", **window),
                tag=form,
            )
    for window in [*windows, dilated]:
        table = options("Conv3D", stride_d=2, **window)
        add("CONV_3D", [floats(1, 5, 6, 7, 2), weights(2, 3, 2, 2, 4), weights(4)], F32, table, resolver=OPTIMIZED)
    for window, shape in zip([*windows, dilated], [(1, 6, 8, 5, 3), (1, 6, 6, 10, 3), (1, 5, 4, 5, 3)], strict=True):
        inputs = [ints(*shape), weights(2, 3, 2, 3, 2), floats(1, 3, 4, 5, 2), weights(3)]
        add("CONV_3D_TRANSPOSE", inputs, F32, options("Conv3D", stride_d=2, **window), resolver=OPTIMIZED)

    for window in windows:
        table = options("Pool2D", filter_height=3, filter_width=2, **window)
        for name, dtype in itertools.product(["AVERAGE_POOL_2D", "MAX_POOL_2D"], [F32, U8, I8, I16]):
            x = numbers(dtype, 2, 8, 7, 3, reach=9)
            add(name, [x], like(x), table)
        add("L2_POOL_2D", [floats(2, 8, 7, 3)], F32, table)


def add_resizing():
    mappings = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
    for mapping, dtype, size in itertools.product(mappings, [F32, U8], [(10, 14), (3, 1), (41, 23)]):
        x = numbers(dtype, 2, 5, 14, 3)
        add("RESIZE_BILINEAR", [x, ints(*size)], like(x), options("ResizeBilinear", **mapping))
        add("RESIZE_NEAREST_NEIGHBOR", [x, ints(*size)], like(x), options("ResizeNearestNeighbor", **mapping))
    add("RESIZE_BILINEAR", [floats(1, 3, 3, 2), fed(I32([5, 4]))], F32, options("ResizeBilinear"), tag="computed")


def add_products():
    for (dtype, form), keep in itertools.product([*LAYERS, (I8, "per_tensor"), *HYBRIDS], [False, True]):
        x = numbers(dtype, 2, 3, 16)
        table = options(
            "FullyConnected", keep_num_dims=keep, asymmetric_quantize_inputs=keep, fused_activation_function=RELU * keep
        )
        add("FULLY_CONNECTED", [x, *layer(x, (5, 16), 0, form)], result(dtype, 9), table, tag=form)
    add("FULLY_CONNECTED", [floats(2, 2, 3), weights(5, 6), None], F32, options("FullyConnected"), tag="flattening")
    silent = fed(np.zeros((2, 16), F32))
    add(
        "FULLY_CONNECTED",
        [silent, *layer(silent, (5, 16), 0, "per_tensor")],
        F32,
        options("FullyConnected"),
        tag="zeros",
    )
    for adj_x, adj_y in itertools.product([False, True], repeat=2):
        table = options("BatchMatMul", adj_x=adj_x, adj_y=adj_y, asymmetric_quantize_inputs=adj_x)
        left, right = (2, 1, *(3, 8)[:: -1 if adj_x else 1]), (4, *(8, 5)[:: -1 if adj_y else 1])
        for dtype in [F32, I8, I16]:
            add("BATCH_MATMUL", [numbers(dtype, *left), numbers(dtype, *right)], result(dtype, 40), table)
        add("BATCH_MATMUL", [floats(*left), int8_weights(*right)], F32, table)
    add("BATCH_MATMUL", [numbers(I8, 3, 8), numbers(I8, 8, 5)], I32, options("BatchMatMul"), resolver=OPTIMIZED)


def add_detection():
    corners = between(0, 1, 30, 2)
    boxes = np.hstack([corners, corners + between(0.2, 0.5, 30, 2)])
    for most in [5, 40]:
        inputs = [fed(boxes), fed(between(0, 1, 30)), scalar(most), scalar(0.3, F32), scalar(0.2, F32)]
        add("NON_MAX_SUPPRESSION_V4", inputs, [I32, I32])
        for sigma in [0, 0.1]:
            add("NON_MAX_SUPPRESSION_V5", [*inputs, scalar(sigma, F32)], [I32, F32, I32])
    for dtype, (regular, per_box) in itertools.product([F32, U8], [(False, 1), (False, 2), (True, 1)]):
        settings = {
            "max_detections": 6,
            "max_classes_per_detection": per_box,
            "num_classes": 3,
            "use_regular_nms": regular,
        }
        settings |= {"detections_per_class": 3, "nms_score_threshold": 0.25, "nms_iou_threshold": 0.4}
        settings |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
        anchors, scores = between(0.3, 0.9, 30, 4), random.permutation(120).reshape(1, 30, 4)
        if dtype is F32:
            inputs = [floats(1, 30, 4), fed(F32(scores / 120)), stored(anchors)]
        else:
            inputs = [numbers(U8, 1, 30, 4), fed(U8(scores), 1 / 120), stored(U8(anchors * 255), 1 / 255)]
        add("TFLite_Detection_PostProcess", inputs, [F32] * 4, bytes(flexbuffers.Dumps(settings)))


def add_mediapipe():
    """Only XNNPACK has these, and it needs every shape stated."""
    for padding, side in [(1, 8), (2, 8)]:
        inputs = [floats(1, 4, 4, 3), weights(5, 2, 2, 3), weights(5)]
        add(
            "Convolution2DTransposeBias",
            inputs,
            Tensor(shape=(1, side, side, 5)),
            struct.pack("3i", padding, 2, 2),
            resolver=XNNPACK,
        )


FAMILIES = [add_convolutions, add_resizing, add_products, add_detection, add_mediapipe]
