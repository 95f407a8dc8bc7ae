// A TFLite file as it is stored. To run one, use `runnel::load`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "runnel/export.hpp"
#include "runnel/info.hpp"

namespace runnel::tflite {

/// A tensor's place among those of its subgraph. -1 stands for an optional input that is left out.
using TensorId = int32_t;

struct TensorDef {
  std::string name{};
  std::string type{};               ///< As the format names it, such as "FLOAT32" or "RESOURCE".
  DType dtype = DType::kUndefined;  ///< Undefined for what has no elements, such as a resource.
  std::vector<int32_t> shape{};
  std::vector<int32_t> shape_signature{};  ///< -1 for each free size. Empty if none is free.
  Quantization quantization{};
  uint32_t buffer = 0;
  uint64_t data_size = 0;  ///< The bytes that a constant takes in the file; 0 for any other tensor.
  bool is_variable = false;
  bool is_sparse = false;
};

struct OperatorDef {
  std::string name{};  ///< Such as "CONV_2D", or a custom operator's own.
  bool is_custom = false;
  int version = 1;
  std::vector<TensorId> inputs{};
  std::vector<TensorId> outputs{};
  std::vector<TensorId> intermediates{};
};

struct SubgraphDef {
  std::string name{};
  std::vector<TensorDef> tensors{};
  std::vector<TensorId> inputs{};
  std::vector<TensorId> outputs{};
  std::vector<OperatorDef> operators{};  ///< In the order in which they run.
};

/// An entry point: a subgraph, with names for its inputs and outputs.
struct SignatureDef {
  std::string name{};
  uint32_t subgraph = 0;
  std::vector<std::pair<std::string, TensorId>> inputs{};
  std::vector<std::pair<std::string, TensorId>> outputs{};
};

/// Opening checks the file's structure and nothing else, so ids may name tensors that do not exist. Malformed data and
/// an index out of range are errors with the code `kParse`. It does not depend on the file or the bytes afterwards.
class RUNNEL_API File {
 public:
  explicit File(const std::filesystem::path& path);
  explicit File(std::span<const std::byte> bytes);

  uint32_t version() const { return version_; }
  const std::string& description() const { return description_; }
  const std::vector<SubgraphDef>& subgraphs() const { return subgraphs_; }
  const std::vector<SignatureDef>& signatures() const { return signatures_; }
  /// The bytes of each entry, which need not be text.
  const Metadata& metadata() const { return metadata_; }

  const SubgraphDef& subgraph(int64_t index) const;
  const std::vector<TensorId>& operator_inputs(int64_t subgraph_index, int64_t operator_index) const;
  const std::vector<TensorId>& operator_outputs(int64_t subgraph_index, int64_t operator_index) const;

 private:
  friend class StoredModel;
  File() = default;

  const OperatorDef& operator_at(int64_t subgraph_index, int64_t operator_index) const;

  uint32_t version_ = 0;
  std::string description_;
  std::vector<SubgraphDef> subgraphs_;
  std::vector<SignatureDef> signatures_;
  Metadata metadata_;
};

}  // namespace runnel::tflite
