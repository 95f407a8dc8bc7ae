// An eager operation is a model of one node, compiled for the sizes at hand.
#include <algorithm>
#include <unordered_map>

#include "api/arrays/operation.h"
#include "api/devices.h"
#include "base/cpu_limits.h"
#include "cpu/device.h"
#include "graph/infer.h"
#include "onnx/operator_table.h"
#include "onnx/scope.h"

namespace runnel {
namespace {

constexpr size_t kMostPlans = 1024;
/// An operation on more elements than this may need large buffers, which are not kept.
constexpr int64_t kMostElementsOfKeptBuffers = 1 << 14;
/// Each thread keeps this much of its freed results for the next ones, since fresh pages cost more than most
/// arithmetic.
constexpr size_t kMostSpareBytes = 64 << 20;

int thread_count() {
  static const int kCount = default_thread_count().count;
  return kCount;
}

const Device& processor() {
  static const std::shared_ptr<const Device> kDevice = open_device({}, thread_count());
  return *kDevice;
}

/// All that a plan depends on, as bytes.
class Key {
 public:
  /// False if the operation has parts that are too large or too intricate to compare.
  bool describe(const Operation& operation) {
    bytes_.clear();
    add(operation.name());
    add(int64_t{operation.asked_outputs()});
    add(static_cast<int64_t>(operation.input_count()));
    is_whole_ = operation.graphs().empty();
    for (size_t i = 0; i < operation.input_count(); ++i) add_input(operation, i);
    for (const auto& [name, value] : operation.attributes()) {
      add(name);
      bytes_ += static_cast<char>(value.index());
      std::visit([this](const auto& held) { add(held); }, value);
    }
    return is_whole_;
  }

  const std::string& bytes() const { return bytes_; }

 private:
  void add_input(const Operation& operation, size_t position) {
    const Array* input = operation.input(position);
    if (input == nullptr) return bytes_.push_back('-');
    is_whole_ &= input->value().is_tensor();
    if (!is_whole_) return;
    const bool by_value = operation.is_structural(position);
    bytes_ += by_value ? 'v' : 't';
    by_value ? add(input->tensor()) : add_type(input->tensor());
  }

  void add_type(const Tensor& tensor) {
    bytes_ += static_cast<char>(tensor.dtype());
    bytes_ += static_cast<char>(tensor.rank());
    add_bytes(tensor.shape().begin(), tensor.shape().size() * sizeof(int64_t));
  }

  void add_bytes(const void* first, size_t count) { bytes_.append(static_cast<const char*>(first), count); }
  void add(int64_t number) { add_bytes(&number, sizeof number); }
  void add(double number) { add_bytes(&number, sizeof number); }

  void add(std::string_view text) {
    add(std::ssize(text));
    bytes_ += text;
  }

  void add(const Tensor& tensor) {
    is_whole_ &= tensor.size() <= kSmallTensor && tensor.dtype() != DType::kString && tensor.space() == MemorySpace{};
    if (!is_whole_) return;
    add_type(tensor);
    add_bytes(tensor.is_dense() ? tensor.data() : tensor.clone().data(), tensor.byte_size());
  }

  template <class T>
  void add(const std::vector<T>& list) {
    add(std::ssize(list));
    for (const T& item : list) add(item);
  }

  std::string bytes_;
  bool is_whole_ = true;
};

/// The nodes from the only input to the only output, if all of them just rearrange it without repeating elements.
std::optional<std::vector<const Node*>> chain_of_views(const Graph& graph) {
  if (graph.inputs().size() != 1 || graph.outputs().size() != 1 || graph.is_impure()) return std::nullopt;
  std::vector<const Node*> chain;
  Wire wire = graph.outputs()[0];
  for (; wire.type().is_concrete() && wire.producer() != nullptr; wire = wire.operand(0)) {
    if (!wire.producer()->op.is_view() || wire.op<Broadcast>() != nullptr) return std::nullopt;
    chain.insert(chain.begin(), wire.producer());
  }
  return wire.type().is_concrete() ? std::optional(chain) : std::nullopt;
}

/// What a large operation counts its memory against. Within a model's run, that remains the model's budget.
const std::shared_ptr<MemoryBudget>* recycling_budget() {
  thread_local const auto kBudget = std::make_shared<MemoryBudget>(0, kMostSpareBytes);
  return BudgetScope::current() != nullptr ? BudgetScope::current() : &kBudget;
}

class EagerPlan {
 public:
  explicit EagerPlan(const Operation& operation) : graph_(lower(operation)), views_(chain_of_views(*graph_)) {}

  /// A random operator would continue its stream in spite of its seed, and a custom one may be replaced.
  bool may_be_reused(const Operation& operation) const {
    return !graph_->is_impure() && !operation.attributes().contains("seed") &&
           onnx::operator_table().contains(operation.name());
  }

  std::vector<Array> run(const Operation& operation, RunContext& context) {
    if (views_) {
      if (std::optional<Tensor> view = try_to_view(operation.input(fed_[0])->tensor())) return {*std::move(view)};
    }
    if (!executable_) executable_ = processor().compile(graph_);
    // Held here for the run, so that one that fails leaves nothing of the operands behind.
    Buffers buffers = std::exchange(buffers_, {});
    std::optional<BudgetScope> recycling;
    if (!buffers.execution) {
      recycling.emplace(recycling_budget());
      buffers.execution = executable_->start();
    }
    for (const size_t position : fed_) buffers.inputs.push_back(as_input(operation.input(position)->value(), context));
    buffers.outputs.resize(graph_->outputs().size());
    buffers.execution->run(buffers.inputs, buffers.outputs, context);

    const bool are_small = element_count(buffers.inputs) + element_count(buffers.outputs) <= kMostElementsOfKeptBuffers;
    std::vector<Array> results;
    for (Value& output : buffers.outputs) {
      results.emplace_back(is_exclusive(output) ? std::move(output) : output.clone());
    }
    buffers.inputs.clear();
    buffers.outputs.clear();
    if (are_small) buffers_ = std::move(buffers);
    return results;
  }

 private:
  struct Buffers {
    std::unique_ptr<Execution> execution;
    std::vector<Value> inputs;
    std::vector<Value> outputs;
  };

  std::shared_ptr<const Graph> lower(const Operation& operation) {
    const auto environment = std::make_shared<onnx::Environment>();
    onnx::SourceNode node = operation.to_node(environment->opsets);
    const auto graph = std::make_shared<Graph>();
    onnx::Bindings bindings;
    for (size_t i = 0; i < operation.input_count(); ++i) {
      const Array* input = operation.input(i);
      if (input == nullptr) continue;
      if (operation.is_structural(i)) {
        bindings.emplace_back(node.inputs[i], graph->constant(input->tensor().clone()));
        continue;
      }
      fed_.push_back(i);
      bindings.emplace_back(node.inputs[i], graph->add_input(type_of_input(input->value()), node.inputs[i]));
    }
    onnx::SourceGraph source;
    for (std::string& name : node.outputs) {
      name = fmt::format("result {}", source.outputs.size());
      source.outputs.push_back({.name = name});
    }
    node.name = "eager";
    source.nodes = {std::make_shared<onnx::SourceNode>(std::move(node))};
    graph->set_outputs(onnx::lower_into(*graph, source, bindings, environment));
    return graph;
  }

  std::optional<Tensor> try_to_view(const Tensor& input) const {
    std::optional<Layout> layout = Layout::of(input);
    for (const Node* node : *views_) {
      layout = node->op.view(InferContext(input_types(node->inputs)), *layout, shape_of(node->output().shape()));
      if (!layout) return std::nullopt;
    }
    return view_of(input, *layout);
  }

  static Type type_of_input(const Value& value) {
    if (!value.is_tensor() || value.tensor().size() <= kSmallTensor) return Type::of(value.clone());
    return Type::tensor(value.dtype(), dims_of(value.shape()));
  }

  static Value as_input(const Value& value, RunContext& context) {
    if (!value.is_tensor()) return value.clone();
    const Tensor& tensor = value.tensor();
    const size_t alignment = std::min<size_t>(element_size(tensor.dtype()), 8);
    const bool is_aligned = (reinterpret_cast<uintptr_t>(tensor.data()) & (alignment - 1)) == 0;
    if (!is_aligned || tensor.space() != MemorySpace{}) return value.clone();
    if (tensor.is_dense()) return value;
    return tensor.size() > kSmallTensor ? cpu::dense_copy(tensor, context) : tensor.clone();
  }

  static int64_t element_count(std::span<const Value> values) {
    int64_t count = 0;
    for (const Value& value : values) count += value.is_tensor() ? value.tensor().size() : kMostElementsOfKeptBuffers;
    return count;
  }

  std::vector<size_t> fed_;  // The positions of the inputs that are not compiled in.
  std::shared_ptr<const Graph> graph_;
  std::optional<std::vector<const Node*>> views_;
  std::shared_ptr<const Executable> executable_;  // Made on first need.
  Buffers buffers_;
};

/// What one thread keeps between operations.
struct Workshop {
  Key key;
  std::unordered_map<std::string, std::unique_ptr<EagerPlan>> plans;
  RunContext context{thread_count()};
};

}  // namespace

std::vector<Array> compute(const Operation& operation) {
  thread_local Workshop workshop;
  auto& [key, plans, context] = workshop;
  const bool has_key = key.describe(operation);
  if (const auto found = has_key ? plans.find(key.bytes()) : plans.end(); found != plans.end()) {
    return found->second->run(operation, context);
  }

  // A custom operator may compute eagerly itself, so a plan that could hold one shares nothing with the workshop.
  auto plan = std::make_unique<EagerPlan>(operation);
  if (!has_key || !plan->may_be_reused(operation)) {
    RunContext own(thread_count());
    return plan->run(operation, own);
  }
  if (plans.size() == kMostPlans) plans.clear();
  return plans.emplace(key.bytes(), std::move(plan)).first->second->run(operation, context);
}

}  // namespace runnel
