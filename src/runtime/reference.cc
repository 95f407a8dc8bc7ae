#include "runtime/reference.h"

#include "graph/evaluate.h"
#include "graph/infer.h"
#include "graph/rewrite.h"
#include "runtime/profile.h"
#include "runtime/subgraphs.h"

namespace runnel {
namespace {

class InterpretedGraph final : public Executable {
 public:
  InterpretedGraph(const std::shared_ptr<const Device>& device, const Graph& lowered, int threads,
                   NodeWatcher node_watcher)
      : graph(rebuild(lowered, [](const Node& old, const Wires& inputs, Graph& to) { return to.add(old.op, inputs); })),
        constants(evaluate_constants(*graph, threads)),
        subgraphs(device, *graph),
        watcher(std::move(node_watcher)) {}

  std::unique_ptr<Execution> start() const override;

  std::shared_ptr<const Graph> graph;  // A copy, so that a deferred graph's entry can expire.
  std::vector<Value> constants;
  CompiledSubgraphs subgraphs;
  NodeWatcher watcher;
};

class Interpreter final : public Execution {
 public:
  explicit Interpreter(std::shared_ptr<const InterpretedGraph> compiled)
      : compiled_(std::move(compiled)), subgraphs_(compiled_->subgraphs) {}

  void run(std::span<const Value> inputs, std::span<Value> outputs, RunContext& run) override {
    const Graph& graph = *compiled_->graph;
    std::vector<Value> values = compiled_->constants;
    for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs()[i].id()] = inputs[i];
    std::vector<int> reads(values.size());
    for (const Node* node : graph.nodes()) {
      if (node->is_constant) continue;
      run.check_interrupt();
      evaluate_node(*node, values, run, subgraphs_);
      if (compiled_->watcher) compiled_->watcher(*node, values);
      for (const Wire& input : node->inputs) {
        if (input && ++reads[input.id()] == input.uses()) values[input.id()] = {};
      }
    }
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = retained(values[graph.outputs()[i].id()]);
  }

 private:
  std::shared_ptr<const InterpretedGraph> compiled_;
  SubgraphExecutions subgraphs_;
};

std::unique_ptr<Execution> InterpretedGraph::start() const {
  return std::make_unique<Interpreter>(std::static_pointer_cast<const InterpretedGraph>(shared_from_this()));
}

class ReferenceDevice final : public Device {
 public:
  ReferenceDevice(int threads, NodeWatcher watcher) : threads_(threads), watcher_(std::move(watcher)) {}

  std::shared_ptr<const Executable> compile(std::shared_ptr<const Graph> graph) const override {
    return std::make_shared<InterpretedGraph>(shared_from_this(), *graph, threads_, watcher_);
  }

 private:
  int threads_;
  NodeWatcher watcher_;
};

}  // namespace

void evaluate_node(const Node& node, std::span<Value> values, RunContext& run, SubgraphRunner& subgraphs) {
  std::vector<const Value*> inputs;
  for (const Wire& input : node.inputs) inputs.push_back(input ? &values[input.id()] : nullptr);
  std::vector<Value*> outputs;
  for (const Wire& output : node.outputs) outputs.push_back(&values[output.id()]);
  std::optional<ProfiledStep> profiled;
  if (run.profile != nullptr) profiled.emplace(run, &node, to_string(node.op), outputs, 0);

  const EvalContext context(inputs, outputs, run, &subgraphs);
  const ActualTypes actual(inputs);
  try {
    if (!node.op.traits().self_sizing) allocate_outputs(node.op.infer(InferContext(actual.types())), context);
    node.op.eval(context);
  } catch (const Error& error) {
    fail_at(node, actual.types(), error);
  }
}

std::shared_ptr<const Device> make_reference_device(int threads, NodeWatcher watcher) {
  return std::make_shared<ReferenceDevice>(threads, std::move(watcher));
}

}  // namespace runnel
