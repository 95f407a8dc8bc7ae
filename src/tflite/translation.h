// The state of one translation. Subgraphs are written out wherever they are called, and variables become plain values.
#pragma once

#include <map>
#include <set>

#include "tflite/stored_model.h"
#include "tflite/writer.h"

namespace runnel::tflite {

/// A resource variable, or a tensor that a recurrent operator updates in place.
struct Variable {
  Expr input;    ///< Its value at the start of a run.
  Expr current;  ///< Its value after the operators translated so far.
  onnx::TensorPtr initial{};
  /// Absent until an operator touches it. A size is free unless all the tensors stored in it agree.
  std::optional<TensorInfo> info{};

  void note(const TensorDef& stored);
};

/// One call of a subgraph.
struct Frame {
  int subgraph;
  const SubgraphDef& graph;
  Exprs values;  ///< By tensor; null until it is computed.
  Exprs names;   ///< By tensor, the name to give it, if any.
};

struct Hashtable {
  onnx::TensorPtr keys;
  onnx::TensorPtr values;
};

class Translation {
 public:
  /// Names the variables, alike for every subgraph and unlike any other tensor.
  Translation(const StoredModel& model, Writer& writer);

  const StoredModel& model() const { return model_; }
  Writer& writer() const { return writer_; }

  Frame open(int64_t subgraph, const Exprs& inputs) const;
  void run(Frame& frame);
  /// Gives the subgraph's outputs.
  Exprs call(int64_t subgraph, const Exprs& inputs);

  /// What a tensor holds now.
  Expr value(Frame& frame, TensorId id);
  /// Null for a tensor that is computed.
  onnx::TensorPtr constant(const Frame& frame, TensorId id);
  /// Stores into a tensor in place.
  void update(Frame& frame, TensorId id, const Expr& value);

  /// In an order that never changes.
  std::vector<Variable>& variables() { return variables_; }
  /// The value of a variable's handle is its `input`.
  Expr handle(const schema::VarHandleOptions& options) const;
  Variable& variable(const Expr& handle);

  /// By the name of the handle.
  std::map<std::string, Hashtable>& hashtables() { return hashtables_; }

  /// A line for each kind of operator that was left out as unsupported.
  std::vector<std::string> obstacles() const;

 private:
  using TensorKey = std::pair<int, TensorId>;

  void declare_variables();
  void translate_operator(Frame& frame, int index);

  const StoredModel& model_;
  Writer& writer_;
  std::map<TensorKey, std::pair<onnx::TensorPtr, Expr>> constants_;
  std::vector<Variable> variables_;
  std::map<std::pair<std::string, std::string>, Expr> handles_;  // By container and name.
  std::map<TensorKey, Expr> variable_tensors_;
  std::map<std::string, Hashtable> hashtables_;
  std::map<std::string, std::set<std::string>> obstacles_;  // The operators that each reason holds for.
  int depth_ = 0;
  size_t allowance_ = 0;  // Of operators, since calls within calls multiply.
};

}  // namespace runnel::tflite
