// What the lowerings of convolutions and pools share.
#pragma once

#include "onnx/call.h"
#include "ops/window.h"

namespace runnel::onnx {

/// The window that the node's strides, dilations, pads, auto_pad and ceil_mode describe.
Window read_window(const Call& call, const std::vector<int64_t>& kernel);

/// The spatial sizes of the filters in that input, which are [M, C, k...].
std::vector<int64_t> kernel_of(const Call& call, int filters);

int64_t group_count(const Call& call);

/// The node's convolution of a channels-first image. The result is channels-last, and has no bias yet.
Wire convolve(const Call& call, Wire image, Wire filters, const std::vector<int64_t>& kernel);

}  // namespace runnel::onnx
