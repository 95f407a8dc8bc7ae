#include "runtime/open_entry.h"

#include <array>
#include <forward_list>

#include "base/growing.h"
#include "graph/evaluate.h"
#include "graph/sources.h"
#include "ops/control.h"
#include "ops/movement.h"
#include "ops/splice.h"

namespace runnel {
namespace {

class OpenEntry {
 public:
  OpenEntry(const Plan& plan, const Schedule::Entry& entry, RunContext& run, SubgraphRunner& subgraphs)
      : plan_(plan),
        entry_(entry),
        op_(entry.node->op),
        subgraphs_(subgraphs),
        c_(entry.inputs, entry.outputs, run, &subgraphs) {}

  void run() {
    if (op_.traits().self_sizing) return op_.eval(in_layouts_for(nullptr));
    const ActualTypes actual(entry_.inputs);
    const InferContext inputs(actual.types());
    const std::vector<Type> results = op_.infer(inputs);
    if (results.size() == 1 && results[0].is_concrete() && results[0].dtype != DType::kString) {
      const Shape shape = shape_of(results[0].shape);
      if (shape.count() > 0 && try_to_move(inputs, shape)) return;
    }
    allocate_outputs(results, c_);
    const EvalContext operands = in_layouts_for(step_for(plan_, *entry_.node, c_));
    prepare_task(plan_, *entry_.node, operands).run(operands);
  }

 private:
  /// For the operators that the schedule would have turned into strides and copies, had it known the sizes.
  bool try_to_move(const InferContext& inputs, const Shape& shape) const {
    if (op_.is_view()) return try_to_view(inputs, shape);
    if (const auto* concat = op_.as<Concat>()) {
      concatenate(c_.size(), concat->axis, shape);
      return true;
    }
    if (op_.as<Splice>() == nullptr || !Splice::only_appends(c_)) return false;
    concatenate(2, Splice::kAxis, shape);
    return true;
  }

  bool try_to_view(const InferContext& inputs, const Shape& shape) const {
    const Tensor& x = c_.input(0);
    const std::optional<Layout> layout = op_.view(inputs, Layout::of(x), shape);
    if (!layout) return false;
    const bool source_lasts = entry_.has_counted_source || x.owner();
    // Otherwise each reader might have to make a copy of its own.
    const bool suits_readers = entry_.node->output().uses() == 1 || allows(Access::kUnitStride, *layout);
    if (source_lasts && suits_readers && !c_.output_value(0).is_tensor()) {
      c_.output_value(0) = view_of(x, *layout);
    } else {
      copy(view_of(x, *layout), c_.allocate(0, x.dtype(), shape));
    }
    return true;
  }

  /// Of the first `parts` inputs.
  void concatenate(int parts, int axis, const Shape& shape) const {
    const bool grows = growth_axis(c_.value(0)) == axis && !c_.output_value(0).is_tensor();
    if (grows) c_.output_value(0) = lengthened(c_.input(0), shape[axis]);
    const Tensor& whole = c_.allocate(0, c_.input(0).dtype(), shape);
    int64_t position = 0;
    for (int i = 0; i < parts; position += c_.input(i++).dim(axis)) {
      if (i == 0 && grows) continue;
      copy(c_.input(i), view_of(whole, Layout::of(whole).sliced(axis, position, c_.input(i).dim(axis))));
    }
  }

  void copy(const Value& from, Value to) const {
    constexpr int64_t kWorthTuning = 1024;
    if (from.tensor().size() < kWorthTuning) return copy_elements(from.tensor(), to.tensor());
    const std::array inputs = {&from};
    const std::array outputs = {&to};
    const EvalContext operands(inputs, outputs, c_.run());
    plan_.source.copy->prepare(operands).run(operands);
  }

  bool takes_as_it_is(const Step* step, int input) const {
    const Value& value = c_.value(input);
    if (!value.is_tensor() || value.tensor().is_dense() || op_.as<Sizes>() != nullptr) return true;
    if (op_.as<If>() != nullptr) return growth_axis(value).has_value();
    return step != nullptr && allows(step->reads(input), Layout::of(value.tensor()));
  }

  /// The operands, with a dense copy in place of each view that the step, or else plain evaluation, cannot take.
  EvalContext in_layouts_for(const Step* step) {
    for (int i = 0; i < c_.size(); ++i) {
      if (!c_.has(i) || takes_as_it_is(step, i)) continue;
      if (inputs_.empty()) inputs_ = entry_.inputs;
      inputs_[i] = &copies_.emplace_front(Tensor::empty(c_.input(i).dtype(), c_.input(i).shape()));
      copy(c_.value(i), *inputs_[i]);
    }
    return {inputs_.empty() ? entry_.inputs : inputs_, entry_.outputs, c_.run(), &subgraphs_};
  }

  const Plan& plan_;
  const Schedule::Entry& entry_;
  const Op& op_;
  SubgraphRunner& subgraphs_;
  EvalContext c_;
  std::forward_list<Value> copies_;
  std::vector<const Value*> inputs_;  // Empty while there are no copies.
};

}  // namespace

void run_open_entry(const Plan& plan, const Schedule::Entry& entry, RunContext& run, SubgraphRunner& subgraphs) {
  OpenEntry(plan, entry, run, subgraphs).run();
}

}  // namespace runnel
