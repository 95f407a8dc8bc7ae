// What a file says of its tensors, checked.
#pragma once

#include "onnx/source.h"
#include "tflite/stored_model.h"

namespace runnel::tflite {

/// Errors if there is no such thing.
const SubgraphDef& subgraph_at(const File& file, int64_t index);
const TensorDef& tensor_at(const SubgraphDef& graph, TensorId id);

/// One with no elements, such as a resource, is unsupported.
DType element_type(const TensorDef& tensor);
/// The stored sizes. Those of a computed tensor are only a hint.
Shape stored_shape(const TensorDef& tensor);

bool has_scale(const TensorDef& tensor);
/// Whether operators see numbers in its codes. Wider integers with a scale are biases, or plain integers.
bool is_quantized(const TensorDef& tensor);
/// With a zero point for each scale, and an axis that suits them. Empty for a tensor with no scale.
Quantization quantization_of(const TensorDef& tensor);
/// Whether equal codes stand for equal numbers in both.
bool same_codes(const TensorDef& a, const TensorDef& b);

/// As an input or output, under its stored name.
TensorInfo describe(const TensorDef& tensor);

/// Dense even if it is stored sparse. Null for a tensor that is computed.
onnx::TensorPtr read_constant(const StoredModel& model, int subgraph, TensorId id);

/// Real zero throughout.
onnx::TensorPtr zeros_for(const TensorDef& tensor);

}  // namespace runnel::tflite
