#include "runtime/schedule.h"

#include <algorithm>

#include "base/growing.h"
#include "graph/infer.h"
#include "ops/movement.h"
#include "ops/views.h"
#include "runtime/memory_planner.h"

namespace runnel {
namespace {

struct Storage {
  enum class Kind : uint8_t { kArena, kInput, kOutput, kConstant };

  Kind kind;
  int index = 0;  // Of the input or output.
  Lifetime lifetime{0, INT32_MAX, -1};
  Tensor constant{};
  /// The storage that this one may continue, if that ends just where this begins.
  std::optional<int> predecessor{};
};

struct Placement {
  int storage;
  Layout layout;
};

/// For two placements of one shape. The stride of an axis of size 1 means nothing.
bool is_same_place(const Placement& a, const Placement& b) {
  const Shape& shape = a.layout.shape;
  return a.storage == b.storage && a.layout.offset == b.layout.offset &&
         a.layout.broadcast(shape).strides == b.layout.broadcast(shape).strides;
}

bool has_empty_tensor(const EvalContext& c) {
  const auto is_empty = [](const Value& value) { return !value.is_tensor() || value.tensor().size() == 0; };
  for (int i = 0; i < c.size(); ++i) {
    if (c.has(i) && is_empty(c.value(i))) return true;
  }
  for (int i = 0; i < c.output_count(); ++i) {
    if (is_empty(c.output_value(i))) return true;
  }
  return false;
}

std::vector<Type> input_types_for(const Graph& graph, const InputShapes& shapes) {
  std::vector<Type> types;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Type& declared = graph.inputs()[i].type();
    Dims sizes = dims_of(shapes[i]);
    std::ranges::replace(sizes, Dim(kOpenSize), Dim::unknown());
    types.push_back(declared.is_tensor() ? Type::tensor(declared.dtype, std::move(sizes)) : declared);
  }
  return types;
}

class Specializer {
 public:
  Specializer(const Plan& plan, const InputShapes& inputs, RunContext& run)
      : plan_(plan),
        graph_(*plan.graph),
        run_(run),
        types_(infer_edges(graph_, input_types_for(graph_, inputs))),
        placements_(graph_.edge_count()),
        counted_(graph_.edge_count()) {
    schedule_->input_shapes = inputs;
  }

  bool is_mostly_placed() const {
    const std::vector<const Node*> nodes = nodes_to_run();
    const auto is_inferred = [&](const Node* node) { return !is_static(*node) && !node->op.traits().self_sizing; };
    return 2 * std::ranges::count_if(nodes, is_inferred) <= std::ssize(nodes);
  }

  std::unique_ptr<Schedule> build() {
    const std::vector<const Node*> nodes = nodes_to_run();
    if (run_.threads() > 1 && is_light(nodes)) schedule_->sharing.emplace();
    place_inputs();
    place_destinations(nodes);
    for (const Node* node : nodes) add_node(*node);
    add_outputs();
    release_counted_values();
    lay_out_arena();
    return std::move(schedule_);
  }

 private:
  const Type& type(Wire wire) const { return types_[wire.id()]; }
  Shape shape(Wire wire) const { return shape_of(type(wire).shape); }
  bool is_known(Wire wire) const { return wire.is_constant() || type(wire).value; }
  bool is_placed(Wire wire) const { return type(wire).is_concrete() && type(wire).dtype != DType::kString; }

  bool is_static(const Node& node) const {
    const auto placed = [&](Wire wire) { return !wire || is_placed(wire); };
    return std::ranges::all_of(node.inputs, placed) && std::ranges::all_of(node.outputs, placed);
  }

  bool is_light(const std::vector<const Node*>& nodes) const {
    constexpr double kFlopsPerElement = 8;  // Moving one takes about as long.
    double flops = 0;
    for (const Node* node : nodes) {
      if (!is_static(*node) || node->op.traits().self_sizing || flops >= run_.least_shared_flops) return false;
      flops += count_flops(*node, types_);
      for (const Wire& input : node->inputs) {
        if (input && !node->op.is_view()) flops += kFlopsPerElement * static_cast<double>(shape(input).count());
      }
    }
    return flops < run_.least_shared_flops && nodes.size() > 1;
  }

  /// The step that will run a node: none where plain evaluation does, which takes dense operands.
  const Step* tuned_step(const Node& node) const {
    const auto has_elements = [&](Wire wire) { return !wire || (is_placed(wire) && shape(wire).count() > 0); };
    const bool qualifies =
        std::ranges::all_of(node.inputs, has_elements) && std::ranges::all_of(node.outputs, has_elements);
    return qualifies ? plan_.steps[node.id].get() : nullptr;
  }

  /// Shape arithmetic drops out here, now that its results are known.
  std::vector<const Node*> nodes_to_run() const {
    std::vector<bool> needed(graph_.edge_count());
    for (const Wire& output : graph_.outputs()) needed[output.id()] = true;
    std::vector<const Node*> nodes = graph_.nodes();
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      const auto must_compute = [&](Wire wire) { return needed[wire.id()] && !is_known(wire); };
      if (!(*node)->is_impure && !std::ranges::any_of((*node)->outputs, must_compute)) {
        *node = nullptr;
        continue;
      }
      for (const Wire& input : (*node)->inputs) {
        if (input) needed[input.id()] = true;
      }
    }
    std::erase(nodes, nullptr);
    return nodes;
  }

  Placement new_placement(Storage storage, Wire wire) {
    const Shape sizes = shape(wire);
    storage.lifetime.bytes = checked_multiply(sizes.count(), static_cast<int64_t>(element_size(type(wire).dtype)));
    storages_.push_back(std::move(storage));
    return {static_cast<int>(storages_.size()) - 1, Layout::dense(sizes)};
  }

  Value known_value(Wire wire) const {
    return type(wire).value ? Value(*type(wire).value) : plan_.constants[wire.id()];
  }

  const Placement& placement(Wire wire) {
    std::optional<Placement>& found = placements_[wire.id()];
    if (found) return *found;
    if (!is_known(wire)) return *(found = new_placement({Storage::Kind::kArena}, wire));
    return *(found = new_placement({.kind = Storage::Kind::kConstant, .constant = known_value(wire).tensor()}, wire));
  }

  void place_inputs() {
    for (int i = 0; i < std::ssize(graph_.inputs()); ++i) {
      const Wire input = graph_.inputs()[i];
      if (is_placed(input)) {
        placements_[input.id()] = new_placement({Storage::Kind::kInput, i}, input);
      } else {
        schedule_->counted_inputs.emplace_back(i, counted_slot(input));
      }
    }
  }

  /// Has producers write straight into the graph's outputs and into their parts of concatenations.
  void place_destinations(const std::vector<const Node*>& nodes) {
    for (int i = 0; i < std::ssize(graph_.outputs()); ++i) {
      const Wire output = graph_.outputs()[i];
      destinations_.emplace_back();
      if (!is_placed(output)) continue;
      destinations_.back() = new_placement({Storage::Kind::kOutput, i}, output);
      try_to_place(output, *destinations_.back());
    }
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      if ((*node)->op.as<Concat>() == nullptr || !is_static(**node)) continue;
      for_each_part(**node, [&](Wire part, const Placement& window) { try_to_place(part, window); });
    }
  }

  void for_each_part(const Node& node, FunctionRef<void(Wire part, const Placement& window)> visit) {
    const int axis = node.op.as<Concat>()->axis;
    const Placement whole = placement(node.output());
    int64_t position = 0;
    for (const Wire& part : node.inputs) {
      const int64_t size = shape(part)[axis];
      visit(part, {whole.storage, whole.layout.sliced(axis, position, size)});
      position += size;
    }
  }

  bool is_free_to_place(Wire wire) const {
    return !placements_[wire.id()] && !is_known(wire) && is_static(*wire.producer()) && shape(wire).count() > 0;
  }

  void try_to_place(Wire wire, Placement wanted) {
    for (; is_free_to_place(wire) && wire.op<Reshape>() != nullptr; wire = wire.operand(0)) {
      const std::optional<Layout> before = wanted.layout.reshaped(shape(wire.operand(0)));
      if (!before) return;
      wanted.layout = *before;
    }
    const Node* producer = wire.producer();
    if (!is_free_to_place(wire)) return;
    if (producer->op.is_view()) {
      if (wanted.layout.is_dense()) homes_.try_emplace(wire.id(), wanted);
      return;
    }
    const Step* step = tuned_step(*producer);
    Access access = step != nullptr ? step->writes() : Access::kDense;
    if (producer->op.as<Concat>() != nullptr) access = Access::kAny;
    if (wire.uses() > 1) access = std::min(access, Access::kRows);  // Which most other readers take without a copy.
    if (allows(access, wanted.layout)) placements_[wire.id()] = wanted;
  }

  Value* counted_slot(Wire wire) {
    Value*& slot = counted_[wire.id()];
    if (slot != nullptr) return slot;
    slot = &schedule_->slots.emplace_back();
    if (is_known(wire)) {
      *slot = known_value(wire);
    } else {
      schedule_->counted_slots.push_back(slot);
    }
    return slot;
  }

  /// A slot for the entry that is added next.
  Value* placed_slot(DType dtype, const Placement& place) {
    Storage& storage = storages_[place.storage];
    if (storage.kind == Storage::Kind::kConstant) {
      return &schedule_->slots.emplace_back(view_of(storage.constant, place.layout));
    }
    const auto now = static_cast<int>(schedule_->entries.size());
    storage.lifetime.first = std::min(storage.lifetime.first, now);
    storage.lifetime.last = now;
    Value& slot = schedule_->slots.emplace_back(Tensor::wrap(dtype, nullptr, place.layout.shape, place.layout.strides));
    // Until the arena is laid out, an arena view's index is that of its storage.
    const bool in_arena = storage.kind == Storage::Kind::kArena;
    auto& views = in_arena ? schedule_->arena_views
                           : (storage.kind == Storage::Kind::kInput ? schedule_->input_views : schedule_->output_views);
    views.push_back({&slot.tensor(), in_arena ? place.storage : storage.index,
                     place.layout.offset * static_cast<int64_t>(element_size(dtype))});
    return &slot;
  }

  void add_copy(const Node* node, DType dtype, const Placement& from, const Placement& to) {
    if (from.layout.shape.count() == 0 || is_same_place(from, to)) return;
    Schedule::Entry entry{.node = node, .inputs = {placed_slot(dtype, from)}, .outputs = {placed_slot(dtype, to)}};
    entry.is_copy = true;
    entry.task = plan_.source.copy->prepare(EvalContext(entry.inputs, entry.outputs, run_));
    schedule_->entries.push_back(std::move(entry));
  }

  /// Later readers get the dense copy too.
  void ensure_access(Wire wire, Access access) {
    const Placement current = placement(wire);
    if (allows(access, current.layout)) return;
    const auto home = homes_.find(wire.id());
    placements_[wire.id()] = home != homes_.end() ? home->second : new_placement({Storage::Kind::kArena}, wire);
    add_copy(wire.producer(), type(wire).dtype, current, placement(wire));
  }

  bool try_to_view(const Node& node) {
    const InputTypes inputs = input_types(node, types_);
    for (const Access access : {Access::kAny, Access::kDense}) {
      ensure_access(node.input(0), access);
      const Placement& from = placement(node.input(0));
      if (const auto layout = node.op.view(InferContext(inputs), from.layout, shape(node.output()))) {
        placements_[node.output().id()] = Placement{from.storage, *layout};
        return true;
      }
    }
    return false;
  }

  void add_node(const Node& node) {
    const bool is_fixed = is_static(node);
    if (is_fixed && node.op.is_view() && try_to_view(node)) return;
    if (is_fixed && node.op.as<Concat>() != nullptr) {
      return for_each_part(node, [&](Wire part, const Placement& window) {
        add_copy(&node, type(part).dtype, placement(part), window);
      });
    }

    const Step* step = tuned_step(node);
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      const Wire input = node.input(i);
      if (input && is_placed(input)) ensure_access(input, step != nullptr ? step->reads(i) : Access::kDense);
    }
    const auto slot = [&](Wire wire) -> Value* {
      if (!wire) return nullptr;
      return is_placed(wire) ? placed_slot(type(wire).dtype, placement(wire)) : counted_slot(wire);
    };
    Schedule::Entry entry{.node = &node, .has_counted_source = node.input(0) && !is_placed(node.input(0))};
    for (const Wire& input : node.inputs) entry.inputs.push_back(slot(input));
    for (const Wire& output : node.outputs) {
      // One of several results may be known already, and its constant must not be written to.
      if (is_placed(output) && is_known(output)) {
        placements_[output.id()] = new_placement({Storage::Kind::kArena}, output);
      }
      entry.outputs.push_back(slot(output));
    }
    if (is_fixed) {
      entry.task = prepare_task(plan_, node, EvalContext(entry.inputs, entry.outputs, run_));
      entry.flops = count_flops(node, types_);
    }
    if (step != nullptr && step->overwrites()) offer_overwrite(node, *step->overwrites());
    schedule_->entries.push_back(std::move(entry));
  }

  void offer_overwrite(const Node& node, int input) {
    const Placement from = placement(node.input(input));
    const Placement to = placement(node.output());
    const auto fills_arena_block = [&](const Placement& place, Wire wire) {
      const Storage& storage = storages_[place.storage];
      return storage.kind == Storage::Kind::kArena && place.layout.is_dense() &&
             storage.lifetime.bytes == shape(wire).count() * static_cast<int64_t>(element_size(type(wire).dtype));
    };
    const auto reads_it = [&](Wire other) { return other && placement(other).storage == from.storage; };
    if (fills_arena_block(from, node.input(input)) && fills_arena_block(to, node.output()) &&
        storages_[from.storage].lifetime.bytes == storages_[to.storage].lifetime.bytes &&
        std::ranges::count_if(node.inputs, reads_it) == 1) {
      storages_[to.storage].predecessor = from.storage;
    }
  }

  void add_outputs() {
    for (size_t i = 0; i < graph_.outputs().size(); ++i) {
      const Wire output = graph_.outputs()[i];
      const std::optional<Placement>& destination = destinations_[i];
      schedule_->outputs.push_back(destination ? Schedule::Output{type(output).dtype, shape(output)}
                                               : Schedule::Output{.counted = counted_slot(output)});
      if (destination) add_copy(output.producer(), type(output).dtype, placement(output), *destination);
    }
  }

  void release_counted_values() {
    std::unordered_map<const Value*, Value*> pending;
    for (Value* slot : schedule_->counted_slots) pending[slot] = slot;
    for (const Schedule::Output& output : schedule_->outputs) pending.erase(output.counted);
    for (auto entry = schedule_->entries.rbegin(); entry != schedule_->entries.rend(); ++entry) {
      for (const Value* input : entry->inputs) {
        if (auto found = pending.extract(input)) entry->last_uses.push_back(found.mapped());
      }
    }
  }

  void lay_out_arena() {
    std::vector<int> order;
    for (int i = 0; i < std::ssize(storages_); ++i) {
      if (storages_[i].kind == Storage::Kind::kArena && storages_[i].lifetime.last >= 0) order.push_back(i);
    }
    std::ranges::sort(order, {}, [&](int i) { return storages_[i].lifetime.first; });

    std::vector<Lifetime> blocks;
    std::vector<size_t> block_of(storages_.size());
    for (const int i : order) {
      const Storage& storage = storages_[i];
      if (storage.predecessor && storages_[*storage.predecessor].lifetime.last == storage.lifetime.first) {
        block_of[i] = block_of[*storage.predecessor];
        blocks[block_of[i]].last = storage.lifetime.last;
      } else {
        block_of[i] = blocks.size();
        blocks.push_back(storage.lifetime);
      }
    }
    const MemoryPlan memory = (run_.threads() > 1 ? plan_shared_memory : plan_memory)(blocks, kCacheLine);
    for (Schedule::View& view : schedule_->arena_views) view.byte_offset += memory.offsets[block_of[view.index]];
    schedule_->arena_bytes = memory.bytes;
  }

  const Plan& plan_;
  const Graph& graph_;
  RunContext& run_;
  std::unique_ptr<Schedule> schedule_ = std::make_unique<Schedule>();
  std::vector<Type> types_;                             // By edge id.
  std::vector<std::optional<Placement>> placements_;    // By edge id.
  std::vector<Value*> counted_;                         // By edge id.
  std::vector<std::optional<Placement>> destinations_;  // By output.
  std::unordered_map<int, Placement> homes_;  // By edge id: where a view is bound for, should it need a dense copy.
  std::deque<Storage> storages_;
};

}  // namespace

void note_shapes(const Plan& plan, std::span<const Value> inputs, InputShapes& shapes) {
  shapes.resize(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Type& declared = plan.graph->inputs()[i].type();
    if (!declared.is_tensor()) continue;
    shapes[i] = inputs[i].shape();
    const std::optional<int> axis = growth_axis(inputs[i]);
    if (axis && !(declared.dim(*axis).is_constant() && inputs[i].tensor().is_dense())) shapes[i][*axis] = kOpenSize;
  }
}

bool is_mostly_placed(const Plan& plan, const InputShapes& inputs, RunContext& run) try {
  return Specializer(plan, inputs, run).is_mostly_placed();
} catch (const Error&) {
  return false;  // The real sizes make for the better message.
}

std::unique_ptr<Schedule> specialize(const Plan& plan, const InputShapes& inputs, RunContext& run) {
  return Specializer(plan, inputs, run).build();
}

const Step* step_for(const Plan& plan, const Node& node, const EvalContext& operands) {
  const Step* step = plan.steps[node.id].get();
  return step != nullptr && !has_empty_tensor(operands) ? step : nullptr;
}

Task prepare_task(const Plan& plan, const Node& node, const EvalContext& operands) {
  if (const Step* step = step_for(plan, node, operands)) return step->prepare(operands);
  return {to_string(node.op), [&node](const EvalContext& c) { node.op.eval(c); }};
}

}  // namespace runnel
