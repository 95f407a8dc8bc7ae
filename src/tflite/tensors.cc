#include "tflite/tensors.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/dtype.h"
#include "base/elements.h"
#include "base/error.h"
#include "tflite/sparse.h"

namespace runnel::tflite {
namespace {

/// A count, an offset for each string and one for the end, and then the text.
Tensor read_strings(const Bytes& data, const Shape& shape) {
  const auto number = [&](size_t index) {
    uint32_t value = 0;
    require(index < data.size() / sizeof(value), "its strings are cut short");
    std::memcpy(&value, data.data() + index * sizeof(value), sizeof(value));
    return value;
  };
  require(number(0) == shape.count(), "it has {} strings, but the shape {}", number(0), shape);
  require(number(shape.count() + 1) <= data.size(), "its strings are cut short");
  Tensor strings = Tensor::empty(DType::kString, shape);
  for (int64_t i = 0; i < strings.size(); ++i) {
    const size_t begin = number(i + 1);
    const size_t end = number(i + 2);
    require(begin <= end && end <= data.size(), "string {} lies outside its buffer", i);
    strings.data<std::string>()[i] = data.text().substr(begin, end - begin);
  }
  return strings;
}

onnx::TensorPtr read_data(const TensorDef& tensor, const schema::Sparsity* sparsity, const Bytes& data) {
  const DType dtype = element_type(tensor);
  const Shape shape = stored_shape(tensor);
  if (dtype == DType::kString) return std::make_shared<StoredTensor>(read_strings(data, shape));
  // Writers may pad a buffer.
  const auto leading = [&](const Shape& elements) {
    const size_t size = std::min<size_t>(data.size(), StoredTensor::packed_size(dtype, elements));
    return StoredTensor(dtype, elements, data.part({data.data(), size}));
  };
  if (sparsity == nullptr) return std::make_shared<StoredTensor>(leading(shape));
  const auto count = static_cast<int64_t>(data.size() * 8 / bit_width(dtype));
  return std::make_shared<StoredTensor>(densify(leading({count}).tensor(), *sparsity, shape));
}

}  // namespace

const SubgraphDef& subgraph_at(const File& file, int64_t index) {
  require(index >= 0 && index < std::ssize(file.subgraphs()), "there is no subgraph {}, since the model has {}", index,
          file.subgraphs().size());
  return file.subgraphs()[index];
}

const TensorDef& tensor_at(const SubgraphDef& graph, TensorId id) {
  require(id >= 0 && id < std::ssize(graph.tensors), "there is no tensor {}, since the subgraph has {}", id,
          graph.tensors.size());
  return graph.tensors[id];
}

DType element_type(const TensorDef& tensor) {
  if (tensor.dtype != DType::kUndefined) return tensor.dtype;
  fail(ErrorCode::kUnsupported, "tensor \"{}\" has the type {}, which is not supported here", tensor.name, tensor.type);
}

Shape stored_shape(const TensorDef& tensor) {
  const Shape shape(std::vector<int64_t>(tensor.shape.begin(), tensor.shape.end()));
  shape.count();  // Checks the sizes.
  return shape;
}

bool has_scale(const TensorDef& tensor) {
  const std::vector<float>& scales = tensor.quantization.scale;
  return is_integer(tensor.dtype) && !scales.empty() && (scales.size() > 1 || scales[0] != 0);
}

bool is_quantized(const TensorDef& tensor) { return has_scale(tensor) && bit_width(tensor.dtype) <= 16; }

Quantization quantization_of(const TensorDef& tensor) {
  if (!has_scale(tensor)) return {};
  Quantization result = tensor.quantization;
  auto& [scales, zero_points, axis] = result;
  if (zero_points.size() <= 1) zero_points.resize(scales.size(), zero_points.empty() ? 0 : int64_t{zero_points[0]});
  require(zero_points.size() == scales.size(), "tensor \"{}\" has {} scales but {} zero points", tensor.name,
          scales.size(), zero_points.size());
  const auto [lowest, highest] = limits_of(tensor.dtype);
  for (const double zero_point : zero_points) {
    require(zero_point >= lowest && zero_point <= highest, "tensor \"{}\" is {}, so its zero point cannot be {}",
            tensor.name, tensor.dtype, zero_point);
  }
  // An old converter gave a bias the axis of its filters.
  if (scales.size() == 1 || tensor.shape.size() == 1) axis = 0;
  require(
      scales.size() == 1 || (axis >= 0 && axis < std::ssize(tensor.shape) && tensor.shape[axis] == std::ssize(scales)),
      "tensor \"{}\" has {} scales along axis {}, but the shape [{}]", tensor.name, scales.size(), axis,
      join(tensor.shape));
  return result;
}

bool same_codes(const TensorDef& a, const TensorDef& b) {
  const Quantization first = quantization_of(a);
  const Quantization second = quantization_of(b);
  return a.dtype == b.dtype && first.scale == second.scale && first.zero_point == second.zero_point;
}

TensorInfo describe(const TensorDef& tensor) {
  std::vector<AxisInfo> axes;
  for (const int32_t size : tensor.shape_signature.empty() ? tensor.shape : tensor.shape_signature) {
    axes.push_back({size >= 0 ? std::optional<int64_t>(size) : std::nullopt});
  }
  return {.name = tensor.name, .dtype = tensor.dtype, .shape = axes, .quantization = quantization_of(tensor)};
}

onnx::TensorPtr read_constant(const StoredModel& model, int subgraph, TensorId id) {
  const TensorDef& tensor = model.file().subgraphs()[subgraph].tensors[id];
  const schema::Tensor& stored = model.tensor(subgraph, id);
  if (stored.external_buffer() != 0) {
    fail(ErrorCode::kUnsupported, "the data of tensor \"{}\" is in another file; convert the model as one file",
         tensor.name);
  }
  try {
    const Bytes data = tensor.buffer != 0 ? model.buffer(tensor.buffer) : Bytes();
    if (data.size() != 0 || tensor.is_sparse) return read_data(tensor, stored.sparsity(), data);
    return std::ranges::count(tensor.shape, 0) != 0 ? zeros_for(tensor) : nullptr;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kParse) throw;
    fail(error.code(), "tensor \"{}\": {}", tensor.name, error.what());
  }
}

onnx::TensorPtr zeros_for(const TensorDef& tensor) {
  const Shape shape = stored_shape(tensor);
  if (!is_quantized(tensor)) return std::make_shared<StoredTensor>(Tensor::zeros(element_type(tensor), shape));
  const Tensor zero = tensor_of<int64_t>(tensor.dtype, {}, {quantization_of(tensor).zero_point[0]});
  return std::make_shared<StoredTensor>(zero.strided(shape, Shape::filled(shape.rank(), 0)).clone());
}

}  // namespace runnel::tflite
