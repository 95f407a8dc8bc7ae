// What an operator sees when its result types are inferred, and when it is evaluated.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "base/dtype.h"
#include "base/error.h"
#include "base/run_context.h"
#include "graph/type.h"

namespace runnel {

class Graph;

/// A set of element types, with its name for messages.
struct TypeSet {
  bool (*contains)(DType);
  std::string_view name;
};

inline constexpr TypeSet kAnyType{[](DType) { return true; }, "anything"};
inline constexpr TypeSet kFloats{is_float, "floating-point numbers"};
inline constexpr TypeSet kNumbers{is_number, "numbers"};
inline constexpr TypeSet kNumbersOrBools{is_number_or_bool, "numbers or booleans"};
inline constexpr TypeSet kIntegers{is_integer, "integers"};
inline constexpr TypeSet kIntegersOrBools{[](DType dtype) { return is_integer(dtype) || dtype == DType::kBool; },
                                          "integers or booleans"};
inline constexpr TypeSet kIndices{is_index, "int32 or int64"};
inline constexpr TypeSet kBools{[](DType dtype) { return dtype == DType::kBool; }, "booleans"};
inline constexpr TypeSet kStrings{[](DType dtype) { return dtype == DType::kString; }, "strings"};

/// Inference runs when a node is added, with symbolic sizes, and again whenever its sizes become known. So a check
/// fails only what is *provably* wrong, and evaluation may rely on every check having passed on real numbers.
class InferContext {
 public:
  /// An optional input that is left out is null.
  explicit InferContext(std::span<const Type* const> inputs) : inputs_(inputs) {}

  int size() const { return static_cast<int>(inputs_.size()); }
  bool has(int input) const { return input < size() && inputs_[input] != nullptr; }

  const Type& type(int input) const;
  const Type& tensor(int input, const TypeSet& allowed = kAnyType) const;
  /// A tensor of the same element type as input `model`.
  const Type& tensor_like(int input, int model) const;
  /// The elements of a short integer vector or a scalar; unknown where they are not followed.
  Dims integers(int input) const;

  void expect_rank(int input, int rank) const;
  void expect_rank_at_least(int input, int rank) const;
  void expect_dim(int input, int axis, const Dim& expected) const;
  void expect_one_element(int input) const;

 private:
  std::span<const Type* const> inputs_;
};

/// An axis from `-rank` up to `rank`, as a number from 0.
int checked_axis(int64_t axis, int rank);

/// The shape that two broadcast to, as in NumPy.
Dims broadcast_dims(std::span<const Dim> a, std::span<const Dim> b);

/// Runs subgraphs on the device that runs their parent.
class SubgraphRunner {
 public:
  virtual ~SubgraphRunner() = default;

  /// `outputs` work as in `Execution::run`: a tensor found there is memory on offer.
  virtual void call(const std::shared_ptr<const Graph>& graph, std::span<const Value> inputs, std::span<Value> outputs,
                    RunContext& run) = 0;
};

/// Input tensors are dense unless a step has asked for other layouts. An output whose type inference made concrete is
/// allocated already; the operator makes the others, through `allocate` or `set_output`.
class EvalContext {
 public:
  EvalContext(std::span<const Value* const> inputs, std::span<Value* const> outputs, RunContext& run,
              SubgraphRunner* subgraphs = nullptr)
      : inputs_(inputs), outputs_(outputs), run_(run), subgraphs_(subgraphs) {}

  int size() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(outputs_.size()); }
  bool has(int input) const { return input < size() && inputs_[input] != nullptr; }

  const Value& value(int input) const { return *inputs_[input]; }
  const Tensor& input(int input) const { return value(input).tensor(); }
  Tensor& output(int output = 0) const { return outputs_[output]->tensor(); }
  Value& output_value(int output) const { return *outputs_[output]; }

  /// The output, allocated now if its size depends on data.
  Tensor& allocate(int output, DType dtype, const Shape& shape) const;
  /// Shares `value` where that is safe, and copies it where it is not.
  void set_output(int output, const Value& value) const;

  RunContext& run() const { return run_; }
  void call(const std::shared_ptr<const Graph>& graph, std::span<const Value> inputs, std::span<Value> outputs) const {
    subgraphs_->call(graph, inputs, outputs, run_);
  }

 private:
  std::span<const Value* const> inputs_;
  std::span<Value* const> outputs_;
  RunContext& run_;
  SubgraphRunner* subgraphs_;
};

/// A value that is safe to keep, in a container say: a tensor with no owner lies in an arena, a file or the caller's
/// memory, and is copied.
Value retained(const Value& value);

/// Whether nothing else refers to a value's memory, so that it may be overwritten or given away.
inline bool is_exclusive(const Value& value) { return value.is_tensor() && value.tensor().owner().use_count() == 1; }

}  // namespace runnel
