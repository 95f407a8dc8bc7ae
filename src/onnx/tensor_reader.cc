#include "onnx/tensor_reader.h"

#include <cstring>

#include "base/dtype.h"
#include "base/elements.h"
#include "base/error.h"
#include "base/strided.h"
#include "onnx/fields.h"
#include "onnx/protobuf.h"

namespace runnel::onnx {
namespace {

struct TensorFields {
  std::string name;
  std::vector<int64_t> dims;
  int64_t data_type = 0;
  std::optional<Bytes> raw;
  std::vector<Field> reals;
  std::vector<int64_t> integers;
  std::vector<std::string> strings;
  std::map<std::string, std::string> external;
  bool is_external = false;
};

using enum TensorProto::Field;

TensorFields read_fields(const Bytes& message) {
  TensorFields fields;
  for_each_field(message, [&](const Field& field) {
    switch (field.number) {
      case kDims: field.append_to(fields.dims); break;
      case kDataType: fields.data_type = field.integer(); break;
      case kFloatData:
      case kDoubleData: fields.reals.push_back(field); break;
      case kInt32Data:
      case kInt64Data:
      case kUint64Data: field.append_to(fields.integers); break;
      case kStringData: fields.strings.push_back(field.text()); break;
      case kName: fields.name = field.text(); break;
      case kRawData: fields.raw = field.bytes(); break;
      case kExternalData: fields.external.insert(read_entry(field.bytes())); break;
      case kDataLocation: fields.is_external = field.integer() == 1; break;
      default: break;
    }
  });
  return fields;
}

Bytes bytes_of(const Tensor& tensor) { return Bytes({tensor.data(), tensor.byte_size()}, tensor.owner()); }

/// Packed floats are laid out just as raw data is.
Bytes bytes_of_reals(const std::vector<Field>& fields) {
  if (fields.size() == 1 && fields[0].encoding == Field::Encoding::kBytes) return fields[0].payload;
  const bool is_double = fields[0].number == kDoubleData;
  std::vector<double> reals;
  for (const Field& field : fields) {
    is_double ? field.append_reals_to<double>(reals) : field.append_reals_to<float>(reals);
  }
  return bytes_of(tensor_of(is_double ? DType::kFloat64 : DType::kFloat32, {std::ssize(reals)}, reals));
}

/// Each integer holds the bits of one element, or of one byte of packed elements.
Bytes bytes_of_integers(const std::vector<int64_t>& integers, DType dtype) {
  const size_t width = element_size(dtype);
  require(width <= sizeof(int64_t), "{} cannot be stored as integers", dtype);
  const Tensor bytes = Tensor::empty(DType::kUint8, {static_cast<int64_t>(integers.size() * width)});
  for (size_t i = 0; i < integers.size(); ++i) std::memcpy(bytes.data() + i * width, &integers[i], width);
  return bytes_of(bytes);
}

StoredTensor stored_tensor(const TensorFields& fields, ExternalData& external) {
  const DType dtype = checked_dtype(fields.data_type);
  const Shape shape(fields.dims);
  if (fields.is_external) {
    return {dtype, shape, external.read(fields.external, StoredTensor::packed_size(dtype, shape))};
  }
  if (dtype == DType::kString) {
    return StoredTensor(Tensor::of(fields.strings, Shape{std::ssize(fields.strings)}).reshaped(shape));
  }
  if (fields.raw && fields.raw->size() > 0) return {dtype, shape, *fields.raw};
  if (!fields.reals.empty()) return {dtype, shape, bytes_of_reals(fields.reals)};

  const Bytes bytes = bytes_of_integers(fields.integers, fields.integers.empty() ? DType::kUint8 : dtype);
  if (bit_width(dtype) != 6) return {dtype, shape, bytes};
  // Six-bit floats alone are not packed in this form.
  return StoredTensor(Tensor::wrap(dtype, bytes.data(), {std::ssize(fields.integers)}).clone().reshaped(shape));
}

/// Each value has either one index into the flattened tensor, or one for each axis.
Tensor densified(const Tensor& values, const std::vector<int64_t>& indices, const Shape& shape) {
  const Shape indexed = std::ssize(indices) == values.size() ? Shape{shape.count()} : shape;
  require(std::ssize(indices) == values.size() * indexed.rank(), "{} indices do not suit {} values", indices.size(),
          values.size());
  Tensor dense = Tensor::zeros(values.dtype(), shape);
  const size_t width = element_size(values.dtype());
  auto index = indices.begin();
  for (int64_t i = 0; i < values.size(); ++i) {
    int64_t place = 0;
    for (const int64_t size : indexed) {
      require(*index >= 0 && *index < size, "the index {} is outside an axis of size {}", *index, size);
      place = place * size + *index++;
    }
    copy_run(values.dtype(), values.data() + i * width, 1, dense.data() + place * width, 1, 1);
  }
  return dense;
}

/// Puts the tensor's name in any error.
NamedTensor named(const std::string& name, FunctionRef<StoredTensor()> make) {
  try {
    return {name, std::make_shared<StoredTensor>(make())};
  } catch (const Error& error) {
    const ErrorCode code = error.code() == ErrorCode::kInvalidArgument ? ErrorCode::kParse : error.code();
    fail(code, "tensor \"{}\": {}", name, error.what());
  }
}

}  // namespace

DType checked_dtype(int64_t number) {
  const std::optional<DType> dtype = dtype_numbered(number);
  if (!dtype) fail(ErrorCode::kUnsupported, "the element type {} is unknown", number);
  return *dtype;
}

std::pair<std::string, std::string> read_entry(const Bytes& message) {
  using enum StringStringEntryProto::Field;
  std::pair<std::string, std::string> entry;
  for_each_field(message, [&](const Field& field) {
    if (field.number == kKey) entry.first = field.text();
    if (field.number == kValue) entry.second = field.text();
  });
  return entry;
}

NamedTensor read_tensor(const Bytes& message, ExternalData& external) {
  const TensorFields fields = read_fields(message);
  return named(fields.name, [&] { return stored_tensor(fields, external); });
}

NamedTensor read_sparse_tensor(const Bytes& message, ExternalData& external) {
  using enum SparseTensorProto::Field;
  NamedTensor values;
  NamedTensor indices;
  std::vector<int64_t> shape;
  for_each_field(message, [&](const Field& field) {
    if (field.number == kValues) values = read_tensor(field.bytes(), external);
    if (field.number == kIndices) indices = read_tensor(field.bytes(), external);
    if (field.number == kShape) field.append_to(shape);
  });
  return named(values.name, [&] {
    require(values.tensor != nullptr, "it has no values");
    const std::vector<int64_t> places =
        indices.tensor ? widen<int64_t>(indices.tensor->tensor()) : std::vector<int64_t>();
    return StoredTensor(densified(values.tensor->tensor(), places, Shape(shape)));
  });
}

}  // namespace runnel::onnx
