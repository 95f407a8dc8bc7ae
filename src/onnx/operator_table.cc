#include "onnx/operator_table.h"

namespace runnel::onnx {

const OperatorTable& operator_table() {
  static const OperatorTable kTable = [] {
    OperatorTable all;
    for (const auto family : {control_operators, elementwise_operators}) all.merge(family());
    return all;
  }();
  return kTable;
}

const Lowering& lowering_of(const SourceNode& node) {
  const auto found = operator_table().find(qualified_type(node));
  if (found == operator_table().end()) fail(ErrorCode::kUnsupported, "the operator is unknown");
  return found->second;
}

}  // namespace runnel::onnx
