#include "runtime/plan.h"

#include <algorithm>

#include "base/float_mode.h"
#include "base/growing.h"
#include "graph/evaluate.h"
#include "graph/infer.h"
#include "runtime/open_entry.h"
#include "runtime/profile.h"
#include "runtime/schedule_cache.h"

namespace runnel {
namespace {

void point_views(std::span<const Schedule::View> views, std::span<const Value> values) {
  for (const Schedule::View& view : views) view.tensor->rebind(values[view.index].tensor().data() + view.byte_offset);
}

class PlanExecution final : public Execution {
 public:
  PlanExecution(std::shared_ptr<const Plan> plan, StepWatcher watcher)
      : plan_(std::move(plan)), watcher_(std::move(watcher)), subgraphs_(plan_->subgraphs), schedules_(*plan_) {}

  bool takes_growing_tensors() const override { return true; }

  void run(std::span<const Value> inputs, std::span<Value> outputs, RunContext& run) override {
    const FloatModeScope mode(plan_->source.float_mode);
    Schedule& schedule = schedules_.for_inputs(inputs, run);
    const auto clear_counted = [](Schedule* used) {
      for (Value* slot : used->counted_slots) *slot = {};
    };
    const std::unique_ptr<Schedule, decltype(clear_counted)> clearing(&schedule, clear_counted);

    bind_memory(schedule, inputs, outputs);
    schedule.sharing ? run_on_trial(schedule, *schedule.sharing, run) : run_entries(schedule, run);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (const Value* counted = schedule.outputs[i].counted) outputs[i] = retained(*counted);
    }
  }

 private:
  void run_entries(const Schedule& schedule, RunContext& run) {
    for (const Schedule::Entry& entry : schedule.entries) {
      run.check_interrupt();
      run.profile != nullptr ? run_profiled(entry, run) : run_entry(entry, run);
      if (watcher_ && !entry.is_copy) watcher_(*entry.node, entry.task.kernel, entry.outputs);
      for (Value* slot : entry.last_uses) *slot = {};
    }
  }

  void run_on_trial(const Schedule& schedule, SharingTrial& trial, RunContext& run) {
    const auto now = [is_timed = trial.is_timed()] {
      return is_timed ? RunContext::Clock::now() : RunContext::Clock::time_point();
    };
    const RunContext::Alone alone(run, !trial.shares());
    const auto start = now();
    run_entries(schedule, run);
    trial.finish_run(now() - start);
  }

  void bind_memory(Schedule& schedule, std::span<const Value> inputs, std::span<Value> outputs) {
    const std::byte* arena = arena_.reserve(schedule.arena_bytes);
    if (arena != schedule.arena) {
      for (const Schedule::View& view : schedule.arena_views) view.tensor->rebind(arena + view.byte_offset);
      schedule.arena = arena;
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto& [dtype, shape, counted] = schedule.outputs[i];
      if (counted == nullptr) provide_output(dtype, shape, outputs[i]);
    }
    point_views(schedule.input_views, inputs);
    point_views(schedule.output_views, outputs);
    for (const auto& [input, slot] : schedule.counted_inputs) *slot = inputs[input];
  }

  void run_entry(const Schedule::Entry& entry, RunContext& run) {
    try {
      if (!entry.task.run) return run_open_entry(*plan_, entry, run, subgraphs_);
      entry.task.run(EvalContext(entry.inputs, entry.outputs, run, &subgraphs_));
    } catch (const Error& error) {
      if (entry.node == nullptr || entry.node->inputs.size() != entry.inputs.size()) throw;
      fail_at(*entry.node, ActualTypes(entry.inputs).types(), error);
    }
  }

  void run_profiled(const Schedule::Entry& entry, RunContext& run) {
    const std::string kernel = entry.task.run ? entry.task.kernel : to_string(entry.node->op);
    const ProfiledStep profiled(run, entry.node, kernel, entry.outputs, entry.flops);
    run_entry(entry, run);
  }

  std::shared_ptr<const Plan> plan_;
  StepWatcher watcher_;
  SubgraphExecutions subgraphs_;
  ScheduleCache schedules_;  // They share the arena.
  Buffer arena_;
};

}  // namespace

void provide_output(DType dtype, const Shape& shape, Value& output) {
  if (!output.is_tensor() || output.dtype() != dtype || output.tensor().size() < shape.count() ||
      lies_in_growing_block(output)) {
    output = Tensor::empty(dtype, shape);
  } else if (output.shape() != shape) {
    output = output.tensor().strided(shape);
  }
}

Plan::Plan(const std::shared_ptr<const Device>& device, std::shared_ptr<const Graph> rewritten, StepSource step_source,
           int threads)
    : graph(std::move(rewritten)),
      source(std::move(step_source)),
      constants(evaluate_weights(*graph, threads)),
      steps(graph->node_count()),
      subgraphs(device, *graph) {
  for (const Node* node : graph->nodes()) {
    if (!node->is_constant) steps[node->id] = source.make_step(*node);
  }
}

std::unique_ptr<Execution> Plan::start_watched(StepWatcher watcher) const {
  return std::make_unique<PlanExecution>(std::static_pointer_cast<const Plan>(shared_from_this()), std::move(watcher));
}

void Plan::derive_weights(int threads) const {
  InputShapes inputs;
  for (const Wire& input : graph->inputs()) {
    Type type = input.type();
    if (type.rank() > 0 && !type.dim(0).is_constant()) type.shape[0] = 1;  // A free batch is most often 1.
    if (!type.is_concrete()) return;
    inputs.push_back(shape_of(type.shape));
  }
  const FloatModeScope mode(source.float_mode);
  RunContext run(threads);
  try {
    specialize(*this, inputs, run);
  } catch (const Error&) {
    return;  // The guess was wrong, or memory is short. Runs derive what they need.
  }
}

}  // namespace runnel
