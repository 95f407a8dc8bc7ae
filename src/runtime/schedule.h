// A plan specialized for particular input sizes.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/plan.h"
#include "runtime/sharing_trial.h"

namespace runnel {

/// Stands for a size that only a run knows.
inline constexpr int64_t kOpenSize = -1;

/// For each input of a plan; without axes for one that is not a tensor.
using InputShapes = std::vector<Shape>;

/// A flat list of tasks over slots.
///
/// A tensor whose shape follows from the inputs' shapes is *placed*: its slot holds a view into the arena, an input, an
/// output or a constant. Every other value is *counted*: its slot is empty until a task fills it with memory of its
/// own, or with a view.
struct Schedule {
  struct Entry {
    const Node* node = nullptr;
    /// Without `run`, the entry has counted operands, and so is inferred and prepared each time.
    Task task{};
    std::vector<const Value*> inputs{};
    std::vector<Value*> outputs{};
    std::vector<Value*> last_uses{};  ///< Counted values that nothing needs afterwards.
    double flops = 0;
    bool has_counted_source = false;  ///< Whether input 0 is counted.
    bool is_copy = false;             ///< It only moves a result of `node`, or a part of one, to another layout.
  };

  /// A slot that views memory whose address only a run knows.
  struct View {
    Tensor* tensor;
    int index;  ///< Of the input or output.
    int64_t byte_offset;
  };

  struct Output {
    DType dtype = DType::kUndefined;
    Shape shape{};
    Value* counted = nullptr;  ///< Null if the output is placed, with that type and shape.
  };

  InputShapes input_shapes;

  std::deque<Value> slots;
  std::vector<Entry> entries;
  std::vector<View> arena_views;
  std::vector<View> input_views;
  std::vector<View> output_views;
  std::vector<std::pair<int, Value*>> counted_inputs;
  std::vector<Value*> counted_slots;
  std::vector<Output> outputs;
  /// Present if there is so little to do that more threads may be slower than one.
  std::optional<SharingTrial> sharing;
  int64_t arena_bytes = 0;
  const std::byte* arena = nullptr;  ///< Where `arena_views` point now.
};

/// Sets `shapes` to those of the inputs. The axis along which a tensor grows is open.
void note_shapes(const Plan& plan, std::span<const Value> inputs, InputShapes& shapes);

/// Whether at most half of the nodes would have to be inferred on each run, for want of the open sizes.
bool is_mostly_placed(const Plan& plan, const InputShapes& inputs, RunContext& run);

/// Checks every node on the inputs' sizes, turns views into strides, places tensors and prepares the steps.
std::unique_ptr<Schedule> specialize(const Plan& plan, const InputShapes& inputs, RunContext& run);

/// Null where the operator's plain evaluation is to run on these operands.
const Step* step_for(const Plan& plan, const Node& node, const EvalContext& operands);

/// The tuned task if there is one for these operands, else the operator's plain evaluation.
Task prepare_task(const Plan& plan, const Node& node, const EvalContext& operands);

}  // namespace runnel
