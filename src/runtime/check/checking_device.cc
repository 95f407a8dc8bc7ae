#include "runtime/check/checking_device.h"

#include <algorithm>

#include "graph/rewrite_log.h"
#include "runtime/check/edge_values.h"
#include "runtime/plan.h"

namespace runnel::check {
namespace {

/// A loop's body is checked on its first turns only.
constexpr int kCheckedRuns = 4;

struct WatchedStep {
  const Node* node;
  std::string kernel;
  std::vector<Value> results;
};

struct Context {
  std::shared_ptr<const Device> tuned;
  CheckOptions options;
  Findings& findings;
  int depth = 0;  ///< The graphs that are being checked, one within the other.
};

bool have_common_item(const auto& a, const auto& b) { return std::ranges::find_first_of(a, b) != a.end(); }

/// The checks on one run of one graph.
class Inspection {
 public:
  Inspection(Context& context, std::span<const Value> inputs, RunContext& run, SubgraphRunner& subgraphs,
             std::span<const WatchedStep> steps)
      : context_(context), inputs_(inputs), run_(run), subgraphs_(subgraphs), steps_(steps), fault_step_(steps.size()) {
    ++context_.depth;
  }
  Inspection(const Inspection&) = delete;
  Inspection& operator=(const Inspection&) = delete;
  ~Inspection() { --context_.depth; }

  /// Views and copies are no steps of their own. A fault in one shows in the step or the output that reads it.
  void check_steps(const Graph& graph, std::span<const Value> outputs) {
    EdgeValues values(graph, inputs_, run_, subgraphs_);
    for (size_t position = 0; position < steps_.size(); ++position) {
      const WatchedStep& step = steps_[position];
      ++context_.findings.steps;
      for (size_t i = 0; i < step.results.size(); ++i) {
        check_result(values, step.node->outputs[i], step.results[i], position);
      }
      for (size_t i = 0; i < step.results.size(); ++i) values.replace(step.node->outputs[i], step.results[i]);
    }
    for (size_t i = 0; i < outputs.size(); ++i) check_result(values, graph.outputs()[i], outputs[i], steps_.size());
  }

  void check_rules(const RewritePass& pass) {
    EdgeValues values(*pass.to, inputs_, run_, subgraphs_);
    for (const Rewrite& rewrite : pass.rewrites) {
      ++context_.findings.rewrites;
      const Value expected = values[rewrite.before];
      const Difference difference = measure(expected, values[rewrite.after]);
      const auto sensitivity = [&] {
        return std::max(values.sensitivity(rewrite.before, rewrite.before.producer()->id),
                        values.sensitivity(rewrite.after, rewrite.first_new_node));
      };
      if (!is_fair(difference, sensitivity)) blame_rule(rewrite, expected, difference);
    }
  }

  void report_progress(size_t done, size_t total) const {
    if (context_.depth == 1) context_.options.on_progress(static_cast<double>(done) / static_cast<double>(total));
  }

  const std::optional<Fault>& fault() const { return fault_; }

 private:
  /// Cancellation, ties and rounding boundaries magnify any rounding, the reference's too.
  bool is_fair(const Difference& difference, FunctionRef<double()> sensitivity) const {
    constexpr double kSquaredMargin = 16;
    if (is_rounding(difference, context_.options.precision)) return true;
    return difference.is_measurable() && difference.squared_error <= kSquaredMargin * sensitivity();
  }

  void check_result(EdgeValues& values, Wire wire, const Value& actual, size_t position) {
    const Node* node = wire.producer();
    if (node == nullptr || node->is_impure) return;
    const Value expected = values[wire];
    const Difference difference = measure(expected, actual);
    if (is_fair(difference, [&] { return values.sensitivity(wire, node->id); })) return;
    blame({Fault::Cause::kKernel, "", to_string(node->op), "", *node->origin, to_string(expected), difference},
          position);
  }

  void blame_rule(const Rewrite& rewrite, const Value& expected, const Difference& difference) {
    const Node* made = rewrite.after.producer();
    const bool is_new = made != nullptr && made->id >= rewrite.first_new_node;
    Origin origin{.rules = {rewrite.rule}};
    origin.absorb(*(is_new ? made : rewrite.before.producer())->origin);
    const auto holds_it = [&](const WatchedStep& step) {
      return have_common_item(step.node->origin->nodes, origin.nodes);
    };
    const auto names_it = [&](const WatchedStep& step) {
      return holds_it(step) && std::ranges::count(step.node->origin->rules, rewrite.rule) != 0;
    };
    auto step = std::ranges::find_if(steps_, names_it);
    if (step == steps_.end()) step = std::ranges::find_if(steps_, holds_it);
    const std::string op = made != nullptr ? to_string(made->op) : "an input";
    const bool is_fusion = is_new && made->op.traits().evaluated_by_kernel;
    const Fault::Cause cause = is_fusion ? Fault::Cause::kFusion : Fault::Cause::kRule;
    blame({cause, std::string(rewrite.rule), op, "", origin, to_string(expected), difference}, step - steps_.begin());
  }

  /// `position` is past the last step for a fault that lies in none.
  void blame(Fault fault, size_t position) {
    if (fault_ && fault_step_ <= position) return;
    if (position < steps_.size()) {
      const WatchedStep& step = steps_[position];
      fault.kernel = step.kernel.empty() ? to_string(step.node->op) : step.kernel;
      fault.origin.absorb(*step.node->origin);
    }
    fault_ = std::move(fault);
    fault_step_ = position;
  }

  Context& context_;
  std::span<const Value> inputs_;
  RunContext& run_;
  SubgraphRunner& subgraphs_;
  std::span<const WatchedStep> steps_;
  std::optional<Fault> fault_;
  size_t fault_step_;
};

class CheckedGraph final : public Executable {
 public:
  CheckedGraph(const std::shared_ptr<const Device>& device, Context& shared, const std::shared_ptr<const Graph>& graph)
      : context(shared), subgraphs(device, *graph) {
    const RewriteLog log;
    tuned = context.tuned->compile(graph);
    passes = log.passes_from(*graph);
  }

  std::unique_ptr<Execution> start() const override;

  Context& context;
  CompiledSubgraphs subgraphs;  ///< On the checking device, which the context belongs to.
  std::shared_ptr<const Executable> tuned;
  std::vector<RewritePass> passes;
};

class CheckedExecution final : public Execution {
 public:
  explicit CheckedExecution(std::shared_ptr<const CheckedGraph> checked)
      : checked_(std::move(checked)),
        plan_(dynamic_cast<const Plan*>(checked_->tuned.get())),
        subgraphs_(checked_->subgraphs) {
    const auto watch = [this](const Node& node, std::string_view kernel, std::span<Value* const> results) {
      if (runs_ > kCheckedRuns) return;
      WatchedStep& step = steps_.emplace_back(WatchedStep{&node, std::string(kernel), {}});
      for (const Value* result : results) step.results.push_back(result->clone());
    };
    tuned_ = plan_ != nullptr ? plan_->start_watched(watch) : checked_->tuned->start();
  }

  void run(std::span<const Value> inputs, std::span<Value> outputs, RunContext& run) override {
    ++runs_;
    steps_.clear();
    tuned_->run(inputs, outputs, run);
    if (runs_ <= kCheckedRuns) inspect(inputs, outputs, run);
  }

 private:
  void inspect(std::span<const Value> inputs, std::span<const Value> outputs, RunContext& run) {
    Findings& findings = checked_->context.findings;
    Inspection inspection(checked_->context, inputs, run, subgraphs_, steps_);
    findings.sees_steps &= plan_ != nullptr;
    if (plan_ != nullptr) inspection.check_steps(*plan_->graph, outputs);
    const std::vector<RewritePass>& passes = checked_->passes;
    for (size_t i = 0; i < passes.size(); ++i) {
      inspection.report_progress(i + 1, passes.size() + 1);
      inspection.check_rules(passes[i]);
    }
    if (!findings.fault) findings.fault = inspection.fault();
  }

  std::shared_ptr<const CheckedGraph> checked_;
  const Plan* plan_;
  SubgraphExecutions subgraphs_;
  std::unique_ptr<Execution> tuned_;
  std::vector<WatchedStep> steps_;
  int64_t runs_ = 0;
};

std::unique_ptr<Execution> CheckedGraph::start() const {
  return std::make_unique<CheckedExecution>(std::static_pointer_cast<const CheckedGraph>(shared_from_this()));
}

class CheckingDevice final : public Device {
 public:
  explicit CheckingDevice(Context context) : context_(std::move(context)) {}

  std::shared_ptr<const Executable> compile(std::shared_ptr<const Graph> graph) const override {
    return std::make_shared<CheckedGraph>(shared_from_this(), context_, graph);
  }

 private:
  mutable Context context_;
};

}  // namespace

std::shared_ptr<const Device> make_checking_device(std::shared_ptr<const Device> tuned, CheckOptions options,
                                                   Findings& findings) {
  return std::make_shared<CheckingDevice>(Context{std::move(tuned), std::move(options), findings});
}

}  // namespace runnel::check
