#include "base/error.h"
#include "runnel/tflite.hpp"
#include "tflite/stored_model.h"

namespace runnel::tflite {

File::File(const std::filesystem::path& path)
    : File(StoredModel(Bytes::map_file(path), fmt::format("\"{}\"", path.string())).file()) {}

File::File(std::span<const std::byte> bytes) : File(StoredModel(Bytes(bytes), "the data").file()) {}

const SubgraphDef& File::subgraph(int64_t index) const {
  if (index >= 0 && index < std::ssize(subgraphs_)) return subgraphs_[index];
  fail(ErrorCode::kParse, "the subgraph index {} is out of range: the model has {}", index, subgraphs_.size());
}

const OperatorDef& File::operator_at(int64_t subgraph_index, int64_t operator_index) const {
  const std::vector<OperatorDef>& operators = subgraph(subgraph_index).operators;
  if (operator_index >= 0 && operator_index < std::ssize(operators)) return operators[operator_index];
  fail(ErrorCode::kParse, "the operator index {} is out of range: subgraph {} has {}", operator_index, subgraph_index,
       operators.size());
}

const std::vector<TensorId>& File::operator_inputs(int64_t subgraph_index, int64_t operator_index) const {
  return operator_at(subgraph_index, operator_index).inputs;
}

const std::vector<TensorId>& File::operator_outputs(int64_t subgraph_index, int64_t operator_index) const {
  return operator_at(subgraph_index, operator_index).outputs;
}

}  // namespace runnel::tflite
