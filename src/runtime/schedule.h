// A plan specialized for particular input sizes.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "runtime/plan.h"

namespace runnel {

/// A flat list of tasks over slots.
///
/// A tensor whose shape follows from the inputs' shapes is *placed*: its slot holds a view into the arena, an input, an
/// output or a constant. Every other value is *counted*: its slot is empty until a task fills it with memory of its
/// own.
struct Schedule {
  struct Entry {
    const Node* node = nullptr;
    /// Without `run`, the entry has counted operands, and so is inferred and prepared each time.
    Task task{};
    std::vector<const Value*> inputs{};
    std::vector<Value*> outputs{};
    std::vector<Value*> last_uses{};  ///< Counted values that nothing needs afterwards.
    double flops = 0;
    bool is_copy = false;  ///< It only moves a result of `node`, or a part of one, to another layout.
  };

  /// A slot that views memory whose address only a run knows.
  struct View {
    Tensor* tensor;
    int index;  ///< Of the input or output.
    int64_t byte_offset;
  };

  struct Output {
    Type type;
    Value* counted = nullptr;  ///< Null if the output is placed.
  };

  /// Of a tensor input; undefined for the others.
  std::vector<std::pair<DType, Shape>> input_forms;

  std::deque<Value> slots;
  std::vector<Entry> entries;
  std::vector<View> arena_views;
  std::vector<View> input_views;
  std::vector<View> output_views;
  std::vector<std::pair<int, Value*>> counted_inputs;
  std::vector<Value*> counted_slots;
  std::vector<Output> outputs;
  int64_t arena_bytes = 0;
  const std::byte* arena = nullptr;  ///< Where `arena_views` point now.

  bool suits(std::span<const Value> inputs) const;
};

/// Checks every node on the inputs' real sizes, turns views into strides, places tensors and prepares the steps.
std::unique_ptr<Schedule> specialize(const Plan& plan, std::span<const Value> inputs, RunContext& run);

/// The tuned task if there is one for these operands, else the operator's plain evaluation.
Task prepare_task(const Plan& plan, const Node& node, const EvalContext& operands);

}  // namespace runnel
