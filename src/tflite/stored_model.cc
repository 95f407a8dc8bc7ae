#include "tflite/stored_model.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/memory.h"
#include "tflite/translate.h"

namespace runnel::tflite {
namespace {

DType dtype_of(schema::TensorType type) {
  using enum DType;
  constexpr std::array kTypes = {kFloat32,  kFloat16,   kInt32,     kUint8,        kInt64,     kString,
                                 kBool,     kInt16,     kComplex64, kInt8,         kFloat64,   kComplex128,
                                 kUint64,   kUndefined, kUndefined, kUint32,       kUint16,    kInt4,
                                 kBfloat16, kInt2,      kUint4,     kFloat8E4M3Fn, kFloat8E5M2};
  const auto number = static_cast<size_t>(type);
  return number < kTypes.size() ? kTypes[number] : kUndefined;
}

/// For a number that is newer than the schema, `name` is empty.
std::string name_or_number(std::string_view name, std::string_view kind, int number) {
  return name.empty() ? fmt::format("{}_{}", kind, number) : std::string(name);
}

Bytes aligned(const Bytes& bytes) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % alignof(uint64_t) == 0) return bytes;
  const std::shared_ptr<std::byte> copy = allocate(bytes.size());
  std::copy_n(bytes.data(), bytes.size(), copy.get());
  return Bytes({copy.get(), bytes.size()}, copy);
}

const schema::Model* verified(const Bytes& bytes) {
  if (bytes.data() == nullptr || bytes.size() == 0) fail(ErrorCode::kParse, "it is empty");
  if (!is_tflite(bytes)) fail(ErrorCode::kParse, "it lacks the mark \"TFL3\" at byte 4");
  const size_t size = std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  flatbuffers::Verifier::Options options;
  options.max_tables = static_cast<uint32_t>(size);
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), size, options);
  if (!schema::VerifyModelBuffer(verifier)) fail(ErrorCode::kParse, "it is cut short or damaged");
  return schema::GetModel(bytes.data());
}

/// Copies tables out of a verified file. Any number of them may share one long vector, so the copies are counted.
class Copier {
 public:
  Copier(const schema::Model& root, size_t file_size) : root_(root), allowance_(kGrowth * file_size) {}

  std::string copy(const flatbuffers::String* text) {
    count(flatbuffers::VectorLength(text));
    return text_of(text);
  }

  template <class T>
    requires std::is_arithmetic_v<T>
  std::vector<T> copy(const flatbuffers::Vector<T>* numbers) {
    count(flatbuffers::VectorLength(numbers));
    return list_of<T>(numbers);
  }

  template <class Table>
  auto copy(const flatbuffers::Vector<flatbuffers::Offset<Table>>* tables) {
    count(flatbuffers::VectorLength(tables));
    std::vector<decltype(copy(*tables->Get(0)))> copies;
    for (const Table* table : list_of<const Table*>(tables)) copies.push_back(copy(*table));
    return copies;
  }

  TensorDef copy(const schema::Tensor& tensor) {
    const schema::QuantizationParameters* codes = tensor.quantization();
    return {.name = copy(tensor.name()),
            .type = name_or_number(EnumNameTensorType(tensor.type()), "TYPE", static_cast<int>(tensor.type())),
            .dtype = dtype_of(tensor.type()),
            .shape = copy(tensor.shape()),
            .shape_signature = copy(tensor.shape_signature()),
            .quantization = codes == nullptr ? Quantization()
                                             : Quantization{copy(codes->scale()), copy(codes->zero_point()),
                                                            codes->quantized_dimension()},
            .buffer = tensor.buffer(),
            .data_size = data_size(tensor.buffer()),
            .is_variable = tensor.is_variable(),
            .is_sparse = tensor.sparsity() != nullptr};
  }

  OperatorDef copy(const schema::Operator& op) {
    OperatorDef def{
        .inputs = copy(op.inputs()), .outputs = copy(op.outputs()), .intermediates = copy(op.intermediates())};
    if (op.opcode_index() >= flatbuffers::VectorLength(root_.operator_codes())) return def;
    const schema::OperatorCode& code = *root_.operator_codes()->Get(op.opcode_index());
    const auto builtin = std::max(static_cast<schema::Builtin>(code.old_builtin_code()), code.builtin_code());
    def.is_custom = builtin == schema::Builtin::CUSTOM;
    def.name = def.is_custom ? copy(code.custom_code())
                             : name_or_number(EnumNameBuiltin(builtin), "BUILTIN", static_cast<int>(builtin));
    def.version = code.version();
    return def;
  }

  SubgraphDef copy(const schema::Subgraph& graph) {
    return {copy(graph.name()), copy(graph.tensors()), copy(graph.inputs()), copy(graph.outputs()),
            copy(graph.operators())};
  }

  std::pair<std::string, TensorId> copy(const schema::TensorName& entry) {
    return {copy(entry.name()), entry.tensor()};
  }

  SignatureDef copy(const schema::Signature& signature) {
    return {copy(signature.name()), signature.subgraph(), copy(signature.inputs()), copy(signature.outputs())};
  }

  void count(size_t elements) {
    if (elements > allowance_) fail(ErrorCode::kParse, "its tables repeat one another far past the file's size");
    allowance_ -= elements;
  }

 private:
  static constexpr size_t kGrowth = 16;

  uint64_t data_size(uint32_t index) const {
    if (index == 0 || index >= flatbuffers::VectorLength(root_.buffers())) return 0;
    const schema::Buffer& buffer = *root_.buffers()->Get(index);
    return buffer.offset() > 1 ? buffer.size() : flatbuffers::VectorLength(buffer.data());
  }

  const schema::Model& root_;
  size_t allowance_;
};

}  // namespace

bool is_tflite(const Bytes& bytes) { return bytes.size() >= 8 && schema::ModelBufferHasIdentifier(bytes.data()); }

StoredModel::StoredModel(const Bytes& bytes, std::string_view what) try
    : bytes_(aligned(bytes)), root_(verified(bytes_)) {
  Copier copier(*root_, bytes_.size());
  file_.version_ = root_->version();
  file_.description_ = copier.copy(root_->description());
  file_.subgraphs_ = copier.copy(root_->subgraphs());
  file_.signatures_ = copier.copy(root_->signatures());
  for (const auto* entry : list_of<const schema::MetadataEntry*>(root_->metadata())) {
    const Bytes data =
        entry->buffer() < flatbuffers::VectorLength(root_->buffers()) ? buffer(entry->buffer()) : Bytes();
    copier.count(data.size());
    file_.metadata_[copier.copy(entry->name())] = data.text();
  }
} catch (const Error& error) {
  fail(error.code(), "{} is not a valid TFLite model: {}", what, error.what());
}

const schema::Tensor& StoredModel::tensor(int subgraph, TensorId id) const {
  return *root_->subgraphs()->Get(subgraph)->tensors()->Get(id);
}

const schema::Operator& StoredModel::op(int subgraph, int index) const {
  return *root_->subgraphs()->Get(subgraph)->operators()->Get(index);
}

Bytes StoredModel::buffer(uint32_t index) const {
  const size_t count = flatbuffers::VectorLength(root_->buffers());
  require(index < count, "there is no buffer {}, since the file has {}", index, count);
  const schema::Buffer& stored = *root_->buffers()->Get(index);
  return locate(stored.data(), stored.offset(), stored.size());
}

Bytes StoredModel::custom_options(const schema::Operator& op) const {
  return locate(op.custom_options(), op.large_custom_options_offset(), op.large_custom_options_size());
}

Bytes StoredModel::locate(const flatbuffers::Vector<uint8_t>* inside, uint64_t offset, uint64_t size) const {
  if (offset <= 1) {
    return inside != nullptr ? bytes_.part(std::as_bytes(std::span(inside->data(), inside->size()))) : Bytes();
  }
  if (offset > bytes_.size() || size > bytes_.size() - offset) {
    fail(ErrorCode::kParse, "the file is cut short: it has {} bytes, but names {} from byte {} on", bytes_.size(), size,
         offset);
  }
  return bytes_.part({bytes_.data() + offset, size});
}

}  // namespace runnel::tflite
