#include "support/random_graph.h"

#include "support/code_grower.h"
#include "support/graph_grower.h"

namespace runnel::test {
namespace {

constexpr int kSymbols = 3;

Dims random_dims(Random& random, double chance_of_symbol) {
  Dims shape(random.pick({0, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4}));
  for (Dim& size : shape) {
    size = random.chance(0.02) ? 0 : random.size(shape.size() == 4 ? 9 : 20);
    if (random.chance(chance_of_symbol)) size = Dim::symbol(random.index(kSymbols));
  }
  return shape;
}

/// The same nodes on inputs of which only the ranks are known.
std::shared_ptr<const Graph> without_input_sizes(const Graph& old) {
  const auto graph = std::make_shared<Graph>();
  Wires wires(old.edge_count());
  const auto translated = [&](const Wires& from) {
    Wires to;
    for (const Wire& wire : from) to.push_back(wire ? wires[wire.id()] : Wire());
    return to;
  };
  for (const Wire& input : old.inputs()) wires[input.id()] = graph->add_input(without_sizes(input.type()));
  for (const Node* node : old.nodes()) {
    const Wires results = graph->add(node->op, translated(node->inputs));
    for (size_t i = 0; i < results.size(); ++i) wires[node->outputs[i].id()] = results[i];
  }
  graph->set_outputs(translated(old.outputs()));
  return graph;
}

}  // namespace

RandomGraph::RandomGraph(uint64_t seed)
    : random_(seed), dtype_(random_.chance(0.15) ? DType::kFloat16 : DType::kFloat32) {
  const auto graph = std::make_shared<Graph>();
  const Wire knob = graph->add_input(Type::tensor(DType::kInt64, {}));
  const double chance_of_symbol = random_.pick({0.0, 0.3, 0.6});
  Wires inputs;
  for (int64_t left = random_.integer(1, 3); left > 0; --left) {
    const bool repeats_shape = !inputs.empty() && random_.chance(0.5);
    input_shapes_.push_back(repeats_shape ? input_shapes_[0] : random_dims(random_, chance_of_symbol));
    inputs.push_back(graph->add_input(Type::tensor(dtype_, input_shapes_.back())));
  }

  Wires outputs;
  if (dtype_ == DType::kFloat32 && random_.chance(0.35)) {
    const Wires decoded = grow_codes(random_, inputs, static_cast<int>(random_.integer(1, 10)));
    outputs.push_back(decoded.back().operand(0));
    if (random_.chance(0.3)) outputs.push_back(random_.pick(decoded).operand(0));
    inputs.push_back(decoded.back());
  }
  const Wires values = grow_graph(random_, inputs, knob, static_cast<int>(random_.integer(2, 16)));
  outputs.push_back(values.back());
  while (random_.chance(0.6)) outputs.push_back(random_.pick(values));
  graph->set_outputs(outputs);
  graph_ = random_.chance(0.15) ? without_input_sizes(*graph) : graph;
}

std::vector<Value> RandomGraph::draw_inputs() {
  std::array<Dim, kSymbols> sizes;
  for (Dim& size : sizes) size = random_.chance(0.1) ? 0 : random_.size(kLargestFreeSize);
  std::vector<Value> inputs = {Tensor::scalar(random_.integer(0, kLargestKnob))};
  for (Dims shape : input_shapes_) {
    for (Dim& size : shape) size = size.substitute([&](int symbol) { return sizes.at(symbol); });
    inputs.emplace_back(random_.tensor(shape_of(shape), 1, dtype_));
  }
  return inputs;
}

Tolerance RandomGraph::tolerance() const {
  // The reference rounds to 16 bits after each operator, and other devices need not.
  return dtype_ == DType::kFloat16 ? Tolerance{1e-2, 1e-2} : Tolerance{1e-4, 1e-5};
}

}  // namespace runnel::test
