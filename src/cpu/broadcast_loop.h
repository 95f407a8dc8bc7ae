// The loop of every elementwise step.
#pragma once

#include <span>
#include <vector>

#include "base/range.h"
#include "base/strided.h"
#include "cpu/kernels/operands.h"
#include "graph/context.h"

namespace runnel::cpu {

/// An `Operand` of any element type.
struct AnyOperand {
  AnyRows rows;
  bool is_splat = false;

  AnyOperand from(int64_t row, int64_t column) const { return {rows.from(row, is_splat ? 0 : column), is_splat}; }
};

/// The operands as a stack of matrices, with as few and as long axes as their strides allow.
class BroadcastLoop {
 public:
  static constexpr int kMostInputs = 8;
  using Visit = FunctionRef<void(std::span<const AnyOperand> inputs, AnyRows output, Extent extent)>;

  /// `nanoseconds` is about what one element takes.
  BroadcastLoop(const EvalContext& operands, double nanoseconds);

  /// Visits parts of the matrices, from several threads.
  void run(const EvalContext& c, Visit visit) const;

 private:
  void insert_axis(int position);
  void run_part(const EvalContext& c, Range rows, Range columns, Visit visit) const;

  /// `offset(operand)` is where its matrix starts, in elements.
  template <class Offset>
  void visit_matrix(const EvalContext& c, const Offset& offset, Extent extent, Visit visit) const;

  double nanoseconds_;
  bool is_one_small_matrix_;
  std::vector<AnyOperand> matrices_;  // Without their addresses, and the output's last.
  Shape shape_;
  Shape rows_;
  std::vector<Strides> strides_;  // The output's last.
};

}  // namespace runnel::cpu
