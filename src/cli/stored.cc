#include "cli/stored.h"

#include "base/text.h"
#include "cli/describe.h"
#include "cli/numbers.h"
#include "cli/terminal.h"

namespace runnel::cli {
namespace {

Row tensor_row(size_t id, const tflite::TensorDef& tensor) {
  std::vector<std::string> remarks;
  if (tensor.data_size != 0) remarks.push_back(with_prefix(static_cast<double>(tensor.data_size), "B"));
  if (tensor.is_sparse) remarks.emplace_back("sparse");
  if (tensor.is_variable) remarks.emplace_back("variable");
  if (!tensor.quantization.scale.empty()) remarks.push_back(describe_codes(tensor.quantization));
  const std::string shape = join(tensor.shape_signature.empty() ? tensor.shape : tensor.shape_signature);
  return {std::to_string(id), fmt::format("{}[{}]", tensor.type, shape), join(remarks, "; "), tensor.name};
}

void print_subgraph(size_t index, const tflite::SubgraphDef& graph) {
  say("Subgraph {}\n", index);
  print_table("<<", {{"name", graph.name}, {"inputs", join(graph.inputs)}, {"outputs", join(graph.outputs)}});
  std::vector<Row> tensors;
  for (const tflite::TensorDef& tensor : graph.tensors) tensors.push_back(tensor_row(tensors.size(), tensor));
  print_section(fmt::format("Tensors of subgraph {}", index), "><<<", tensors);
  std::vector<Row> operators;
  for (const tflite::OperatorDef& op : graph.operators) {
    operators.push_back({std::to_string(operators.size()), op.name, join(op.inputs) + " -> " + join(op.outputs)});
  }
  print_section(fmt::format("Operators of subgraph {}", index), "><<", operators);
}

}  // namespace

void print_text(const tflite::File& file) {
  for (size_t index = 0; index < file.subgraphs().size(); ++index) print_subgraph(index, file.subgraphs()[index]);
  const auto named = [](const auto& entry) { return fmt::format("{} ({})", entry.first, entry.second); };
  std::vector<Row> signatures;
  for (const tflite::SignatureDef& signature : file.signatures()) {
    signatures.push_back({signature.name, fmt::format("subgraph {}", signature.subgraph),
                          join(signature.inputs, ", ", named) + " -> " + join(signature.outputs, ", ", named)});
  }
  print_section("Signatures", "<<<", signatures);
  std::vector<Row> metadata;
  for (const auto& [name, bytes] : file.metadata()) metadata.push_back({name, counted(std::ssize(bytes), "byte")});
  print_section("Metadata", "<>", metadata);
}

}  // namespace runnel::cli
