#pragma once

#include <string>
#include <utility>

#include "onnx/external_data.h"
#include "onnx/source.h"

namespace runnel::onnx {

struct NamedTensor {
  std::string name;
  TensorPtr tensor;
};

/// Reads a TensorProto. Raw data stays where it is.
NamedTensor read_tensor(const Bytes& message, ExternalData& external);

/// Reads a SparseTensorProto as the dense tensor that it stands for.
NamedTensor read_sparse_tensor(const Bytes& message, ExternalData& external);

/// Reads a StringStringEntryProto.
std::pair<std::string, std::string> read_entry(const Bytes& message);

/// The element type with that ONNX number; an error if Runnel knows none.
DType checked_dtype(int64_t number);

}  // namespace runnel::onnx
