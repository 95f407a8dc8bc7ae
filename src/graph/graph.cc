#include "graph/graph.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "base/elements.h"
#include "graph/infer.h"
#include "graph/sources.h"

namespace runnel {
namespace {

size_t hash_of(const Op& op, const Wires& inputs) {
  size_t hash = std::hash<std::string_view>()(op.name());
  for (const Wire& input : inputs) hash = hash * 1000003 + (input ? input.id() + 1 : 0);
  return hash;
}

/// Equal for dense tensors of one type, shape and content.
std::string identity_of(const Tensor& tensor) {
  std::string bytes = {static_cast<char>(tensor.dtype()), static_cast<char>(tensor.rank())};
  bytes.reserve(bytes.size() + tensor.rank() * sizeof(int64_t) + tensor.byte_size());
  bytes.append(reinterpret_cast<const char*>(tensor.shape().begin()), tensor.rank() * sizeof(int64_t));
  bytes.append(tensor.data<char>(), tensor.byte_size());
  return bytes;
}

/// Applies `change` to a wire, and with a count of 1 to the inputs of each producer for which it returns true.
template <class Change>
void spread(Wire wire, int count, const Change& change) {
  if (!wire || count == 0 || !change(wire, count)) return;
  std::vector<const Node*> todo;
  for (const Node* node = wire.producer();; node = todo.back(), todo.pop_back()) {
    for (const Wire& input : node->inputs) {
      if (input && change(input, 1) && !input.producer()->inputs.empty()) todo.push_back(input.producer());
    }
    if (todo.empty()) return;
  }
}

/// Whether inference cannot tell two inputs apart, though they may be of different graphs.
bool are_typed_alike(Wire a, Wire b) {
  if (!a || !b) return a == b;
  const Type& x = a.type();
  const Type& y = b.type();
  return x.is_tensor() && y.is_tensor() && x.dtype == y.dtype && x.shape == y.shape && x.value == y.value &&
         x.contents == y.contents;
}

bool is_impure_op(const Op& op) { return op.traits().impure || std::ranges::any_of(op.subgraphs(), &Graph::is_impure); }

/// Whether to compute a node once, at load. Not loops, which may never end, and not what would grow much larger.
bool is_foldable(const Node& node) {
  constexpr double kAlwaysFolded = 1 << 22;
  constexpr double kMostGrowth = 64;
  if (node.op.as<Literal>() != nullptr) return true;
  if (node.op.traits().impure || node.op.traits().self_sizing) return false;
  const auto elements = [](Wire wire) { return static_cast<double>(shape_of(wire.shape()).count()); };
  double room = kAlwaysFolded;
  for (const Wire& input : node.inputs) {
    if (input && !input.is_constant()) return false;
    if (input) room += kMostGrowth * elements(input);
  }
  return std::ranges::all_of(node.outputs, [&](Wire out) { return out.type().is_concrete() && elements(out) <= room; });
}

}  // namespace

std::optional<double> Wire::scalar() const {
  const Tensor* value = type().value.get();
  if (value == nullptr || value->size() != 1 || !is_number_or_bool(dtype())) return std::nullopt;
  return only_element<double>(*value);
}

Wire Graph::add_input(const Type& type, std::string_view name) {
  Type local = type.plain();
  if (local.element) local.element = std::make_shared<Type>(without_sizes(*local.element));
  for (Dim& size : local.shape) {
    if (size.is_constant()) continue;
    const auto seen = std::ranges::find(input_symbols_, size, &std::pair<Dim, Dim>::first);
    size = seen != input_symbols_.end() ? seen->second : Dim::unknown();
  }
  const Wire wire = inputs_.emplace_back(add_edge(local, nullptr));
  for (int axis = 0; axis < local.rank(); ++axis) {
    if (local.dim(axis).is_unknown()) input_symbols_.emplace_back(type.dim(axis), wire.dim(axis));
  }
  wire.set_name(name);
  return wire;
}

Wire Graph::add_edge(Type type, Node* producer) {
  Edge& edge = edges_.emplace_back(Edge{.graph = this, .producer = producer, .id = edge_count()});
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (!type.dim(axis).is_unwieldy()) continue;
    type.shape[axis] = Dim::symbol(static_cast<int>(symbols_.size()));
    symbols_.push_back({Wire(&edge), axis});
  }
  if (type.contents) std::ranges::replace_if(*type.contents, &Dim::is_unwieldy, Dim::unknown());
  edge.type = std::move(type);
  return Wire(&edge);
}

Wires Graph::add(const Op& op, Wires inputs) {
  if (const auto* literal = op.as<Literal>()) return {constant(literal->stored)};
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  if (const Node* equal = find_equal(op, inputs)) return equal->outputs;

  std::vector<Type> types = infer_results(op, input_types(inputs));
  if (op.as<Sizes>() == nullptr || types[0].value) {
    Wires known;
    for (const Type& type : types) known.push_back(known_result(type));
    if (!is_impure_op(op) && std::ranges::count(known, Wire()) == 0) return known;
  }
  return add_node(op, std::move(inputs), types);
}

Wires Graph::copy(const Node& foreign, Wires inputs) {
  if (foreign.op.as<Literal>() != nullptr) return {add_literal(foreign.op, foreign.output().type())};
  if (foreign.outputs.size() != 1 || !std::ranges::equal(inputs, foreign.inputs, are_typed_alike) ||
      foreign.output().graph().makes_symbols(foreign)) {
    return add(foreign.op, std::move(inputs));
  }
  if (const Node* equal = find_equal(foreign.op, inputs)) return equal->outputs;
  Type type = foreign.output().type();
  return add_node(foreign.op, std::move(inputs), {&type, 1});
}

bool Graph::makes_symbols(const Node& node) const {
  // Symbols are made in the order of their wires.
  const auto wire_id = [](const auto& symbol) { return symbol.wire.id(); };
  return std::ranges::binary_search(symbols_, node.output().id(), {}, wire_id);
}

const Node* Graph::find_equal(const Op& op, const Wires& inputs) const {
  const auto [first, last] = nodes_by_inputs_.equal_range(hash_of(op, inputs));
  const auto found = std::find_if(
      first, last, [&](const auto& entry) { return entry.second->inputs == inputs && entry.second->op == op; });
  return found != last ? found->second : nullptr;
}

Wire Graph::known_result(const Type& type) {
  if (type.value) return constant(*type.value);
  if (!type.contents || std::ranges::any_of(*type.contents, &Dim::is_unwieldy)) return {};
  return add_sizes(type.dtype, shape_of(type.shape), *type.contents);
}

Wires Graph::add_node(const Op& op, Wires inputs, std::span<Type> types) {
  Node& node = nodes_.emplace_back(Node{.op = op, .inputs = std::move(inputs), .origin = origin_, .id = node_count()});
  for (Type& type : types) node.outputs.push_back(add_edge(std::move(type), &node));
  node.is_constant = is_foldable(node);
  if (is_impure_op(op)) {
    node.is_impure = true;
    impure_ = true;
    node.holds = 1;
    for (const Wire& input : node.inputs) hold(input, 1);
  } else if (!node.inputs.empty()) {
    nodes_by_inputs_.emplace(hash_of(op, node.inputs), &node);
  }
  return node.outputs;
}

Wire Graph::constant(const Tensor& tensor) {
  return constant(std::make_shared<StoredTensor>(retained(tensor).tensor()));
}

Wire Graph::constant(std::shared_ptr<const StoredTensor> stored) {
  const Literal literal{std::move(stored)};
  Type type = literal.infer(InferContext({}));
  // A small one gets elements of its own, so that it never reads its file again.
  const Op op = type.value ? Literal{std::make_shared<StoredTensor>(*type.value)} : literal;
  return add_literal(op, std::move(type));
}

Wire Graph::add_literal(const Op& literal, Type type) {
  if (!type.value || type.dtype == DType::kString) return add_node(literal, {}, {&type, 1})[0];
  Wire& same = small_constants_[identity_of(*type.value)];
  if (!same) same = add_node(literal, {}, {&type, 1})[0];
  return same;
}

Wire Graph::scalar(DType dtype, double value) { return constant(tensor_of<double>(dtype, {}, {value})); }

Wire Graph::sizes(const Dims& dims) { return add_sizes(DType::kInt64, {std::ssize(dims)}, dims); }

Wire Graph::size(const Dim& dim) { return add_sizes(DType::kInt64, {}, {dim}); }

Wire Graph::add_sizes(DType dtype, const Shape& shape, const Dims& elements) {
  if (all_constant(elements) && std::ssize(elements) <= kSmallTensor) {
    std::vector<int64_t> values(elements.size());
    std::ranges::transform(elements, values.begin(), &Dim::value);
    return constant(tensor_of(dtype, shape, values));
  }
  Sizes op{dtype, shape, {}, {}};
  Wires sources;
  std::vector<int> symbols;
  const auto local_symbol = [&](int symbol) {
    const auto input = static_cast<int>(std::ranges::find(symbols, symbol) - symbols.begin());
    if (input == std::ssize(symbols)) {
      symbols.push_back(symbol);
      sources.push_back(symbols_[symbol].wire);
      op.axes.push_back(symbols_[symbol].axis);
    }
    return Dim::symbol(input);
  };
  for (const Dim& element : elements) {
    if (element.is_unknown()) fail(ErrorCode::kUnsupported, "a size is too large or its expression too long");
    op.elements.push_back(element.substitute(local_symbol));
  }
  return add(op, sources)[0];
}

Wire Graph::import_constant(Wire foreign) {
  std::unordered_map<int, Wire> imported;
  const std::shared_ptr<const Origin> own_origin = origin_;
  for (const Node* node : ancestors(foreign)) {
    Wires inputs;
    for (const Wire& input : node->inputs) inputs.push_back(input ? imported[input.id()] : Wire());
    origin_ = node->origin;
    const Wires results = copy(*node, inputs);
    for (size_t i = 0; i < results.size(); ++i) imported[node->outputs[i].id()] = results[i];
  }
  origin_ = own_origin;
  return imported[foreign.id()];
}

void Graph::set_outputs(Wires outputs) {
  outputs_ = std::move(outputs);
  for (const Wire& output : outputs_) hold(output, 1);
}

std::vector<const Node*> Graph::nodes() const {
  std::vector<const Node*> live;
  live.reserve(nodes_.size());
  for (const Node& node : nodes_) {
    if (node.holds > 0) live.push_back(&node);
  }
  return live;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): it changes this graph's nodes.
void Graph::hold(Wire wire, int count) {
  spread(wire, count, [](Wire next, int added) {
    next.edge_->uses += added;
    Node* node = next.edge_->producer;
    return node != nullptr && std::exchange(node->holds, node->holds + added) <= 0;
  });
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): it changes this graph's nodes.
void Graph::release(Wire wire, int count, FunctionRef<void(const Node&)> on_death) {
  spread(wire, count, [&](Wire next, int removed) {
    next.edge_->uses -= removed;
    Node* node = next.edge_->producer;
    if (node == nullptr) return false;
    node->holds -= removed;
    if (node->holds == 0) on_death(*node);
    return node->holds == 0;
  });
}

void Graph::reassign_origins(int first_id, const std::shared_ptr<const Origin>& origin) {
  for (int id = first_id; id < node_count(); ++id) nodes_[id].origin = origin;
}

std::vector<const Node*> ancestors(Wire wire) {
  std::vector<const Node*> found;
  std::unordered_set<const Node*> seen;
  const auto visit = [&](Wire next) {
    if (next && next.producer() != nullptr && seen.insert(next.producer()).second) found.push_back(next.producer());
  };
  visit(wire);
  for (size_t i = 0; i < found.size(); ++i) std::ranges::for_each(found[i]->inputs, visit);
  std::ranges::sort(found, {}, &Node::id);
  return found;
}

}  // namespace runnel
