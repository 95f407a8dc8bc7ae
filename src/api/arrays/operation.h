// One use of an operator, on its way to being computed or recorded.
#pragma once

#include <string_view>
#include <vector>

#include "api/arrays/state.h"
#include "onnx/schema.h"
#include "runnel/operations.hpp"

namespace runnel {

class Operation {
 public:
  /// Gives each plain input its type. The other arguments must outlive this.
  Operation(std::string_view name, std::vector<Operand> inputs, const Attributes& attributes, int output_count,
            const GraphAttributes& graphs);

  std::string_view name() const { return name_; }
  const Attributes& attributes() const { return attributes_; }
  const GraphAttributes& graphs() const { return graphs_; }
  /// As the caller gave it, so perhaps 0.
  int asked_outputs() const { return output_count_; }

  size_t input_count() const { return inputs_.size(); }
  /// Null for one that is left out.
  const Array* input(size_t position) const { return std::get_if<Array>(&inputs_[position].value); }
  /// Whether an input holds a few axes, sizes or bounds, whose values a compiler should know.
  bool is_structural(size_t position) const;

  /// The innermost builder among those of the inputs and around the graphs; null if all is eager.
  Recording* recording() const;

  /// A checked node, whose inputs have their formal names and whose outputs have no names yet. `opsets` are raised to
  /// what it needs.
  onnx::SourceNode to_node(onnx::Opsets& opsets) const;

  /// Records into a builder, or computes if that is null.
  std::vector<Array> apply(Recording* into) const;

 private:
  const onnx::Schema::Part* formal(size_t position) const;
  DType type_for_plain(size_t position) const;
  int output_count() const;

  std::string_view name_;
  const onnx::Schema* schema_;
  std::vector<Operand> inputs_;
  uint64_t plain_inputs_ = 0;  // A bit for each of the first 64.
  const Attributes& attributes_;
  int output_count_;
  const GraphAttributes& graphs_;
};

/// Computes at once, with a plan that this thread keeps for the next operation of the same form.
std::vector<Array> compute(const Operation& operation);

}  // namespace runnel
