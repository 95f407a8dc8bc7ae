// Tensors during planning. Most are formulas that become part of whichever kernel uses them, which is how operators
// fuse.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cuda/program.h"

namespace runnel::cuda {

class Builder;
class KernelWriter;
struct Formula;

/// The most consecutive elements that a thread handles at once.
inline constexpr int kWidest = 8;

/// A strided view of memory, or of a formula's elements in row-major order.
struct Term {
  DType dtype = DType::kUndefined;
  Layout layout{};
  std::shared_ptr<const Formula> formula{};
  // Without a formula.
  Address address{};
  DType stored_as = DType::kUndefined;
  /// Whether float16 is precise enough, should this have to be stored.
  bool may_be_half = false;

  const Shape& shape() const { return layout.shape; }
  int64_t size() const { return layout.shape.count(); }
  int64_t dim(int axis) const { return layout.shape[axis < 0 ? axis + layout.shape.rank() : axis]; }
  bool is_in_memory() const { return !formula; }
  bool is_in_order() const { return layout.offset == 0 && layout.is_dense(); }
  /// The address of the first element, if it is in memory.
  Address first() const;
  /// The type to store it as.
  DType storage_type() const { return may_be_half ? DType::kFloat16 : dtype; }
  Term with_layout(const Layout& view) const;
};

using Terms = std::vector<Term>;

/// A kernel that is not written yet, because the elementwise operators after it are to become its last steps.
struct Producer {
  /// Launches the kernel so that it stores `value`, a formula over its result, in `to`.
  std::function<void(Builder&, const Term& value, const Term& to)> launch;
  bool has_weights = false;
};

struct Formula {
  /// Source for the `width` elements from position `i` on.
  std::function<std::string(KernelWriter&, const Formula&, int width)> write;
  Terms operands{};
  int widest = kWidest;
  const Node* node = nullptr;
  double flops = 0;
  /// Only elementwise operators and reshapes come between a producer and a formula that has it.
  std::shared_ptr<const Producer> producer{};
  int parts = 1;  ///< Counting those of its operands.
};

/// Fills in what follows from the operands.
Term term_of(DType dtype, const Shape& shape, Formula formula);

const Producer* producer_of(const Term& term);

/// The largest width that divides `size`.
int width_dividing(int64_t size);
/// The largest width at which `term` can be read or written. Every smaller power of two works too.
int widest(const Term& term);

/// With as few axes as can describe it.
Layout merged(const Layout& layout);

Term reshaped(const Term& term, const Shape& shape);
Term permuted(const Term& term, const std::vector<int>& order);
/// A number that is passed to the kernel. `value` has one element.
Term immediate(const Tensor& value, const Shape& shape);
/// What a kernel hands to its `Output`.
Term kernel_result(const Shape& shape);
Term zeros(DType dtype, const Shape& shape);
/// Concatenates two terms that have no producer.
Term joined(const Term& first, const Term& second, int axis);

}  // namespace runnel::cuda
