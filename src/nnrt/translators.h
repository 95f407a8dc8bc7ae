// The translations that take more than a line. operations.cc says which operation each serves.
#pragma once

#include "nnrt/translation.h"

namespace runnel::nnrt {

// arithmetic.cc
/// The first two inputs in the wider of their types.
std::pair<Array, Array> promoted(const Translation& t);
Array assertion(const Translation& t);
Array batch_norm(const Translation& t);
Array eltwise(const Translation& t);
Array exponential(const Translation& t);
Array l2_normalize(const Translation& t);
Array scale(const Translation& t);
Array scaled_power(const Translation& t);
Array select(const Translation& t);
Array reduce(const Translation& t, std::string_view name, const Array& x);
Array arg_max(const Translation& t);
std::vector<Array> top_k(const Translation& t);

// layers.cc
Array channels_first(const Array& x);
Array channels_last(const Array& x);
Array convolution(const Translation& t, int64_t groups);
Array depthwise_convolution(const Translation& t);
Array transposed_convolution(const Translation& t);
Array pool(const Translation& t, std::string_view name);
Array full_connection(const Translation& t);
Array matrix_product(const Translation& t);
Array local_response_norm(const Translation& t);
Array resize_bilinear(const Translation& t);
std::vector<Array> lstm(const Translation& t);

// detection.cc
std::vector<Array> detection_post_process(const Translation& t);

// movement.cc
/// An input as a vector of int64.
Array positions(const Translation& t, int input);
Array batch_to_space(const Translation& t);
Array space_to_batch(const Translation& t);
Array broadcast_to(const Translation& t);
Array crop(const Translation& t);
Array one_hot(const Translation& t);
Array pad(const Translation& t);
Array scatter_into_zeros(const Translation& t);
Array slice(const Translation& t);
Array squeeze(const Translation& t);
Array stack(const Translation& t);
Array strided_slice(const Translation& t);
Array tile(const Translation& t);
std::vector<Array> split(const Translation& t);
std::vector<Array> unstack(const Translation& t);

/// An axis of `x`, counted from 0.
int64_t axis_of(const Array& x, int64_t axis);
/// The sizes of the axes from `first` up to `last`, as a vector.
Array sizes_of(const Array& x, int64_t first, int64_t last);
/// To the shape that these vectors make together.
Array reshape(const Array& x, std::vector<Operand> parts);

}  // namespace runnel::nnrt
