// NNRt's ways to describe a tensor, and Runnel's for the same.
#pragma once

#include <string>
#include <vector>

#include "neural_network_runtime/operation_builder.hpp"
#include "runnel/info.hpp"
#include "runnel/tensor.hpp"

// NOLINTBEGIN(readability-identifier-naming): NNRt's names.
struct NN_TensorDesc {
  OH_NN_DataType data_type = OH_NN_UNKNOWN;
  std::vector<int32_t> shape{};
  OH_NN_Format format = OH_NN_FORMAT_NONE;
  std::string name{};
};

struct NN_Tensor {
  NN_TensorDesc desc;
  runnel::Tensor bytes;
};
// NOLINTEND(readability-identifier-naming)

namespace runnel::nnrt {

inline constexpr size_t kMostAxes = 10;

/// Each is a failure for a type that the other side lacks.
DType to_dtype(OH_NN_DataType type);
OH_NN_DataType to_data_type(DType dtype);

bool is_dynamic(std::span<const int32_t> shape);
/// Of a shape that is not dynamic.
Shape to_shape(std::span<const int32_t> shape);
/// With dynamic sizes taken as 1. A size of 0 or below -1, or more bytes than NNRt can count, is a failure.
size_t checked_byte_size(OH_NN_DataType type, std::span<const int32_t> shape);

TensorInfo to_info(const ModelTensor& tensor);
/// A scalar gets the shape [1], since a description cannot have rank 0.
NN_TensorDesc to_desc(const TensorInfo& info);

/// Borrows a constant's data.
Tensor view_of(const ModelTensor& constant);

}  // namespace runnel::nnrt
