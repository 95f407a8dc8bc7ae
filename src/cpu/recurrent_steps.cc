// LSTM and GRU with the usual gate functions and constant weights.
#include <algorithm>

#include "cpu/layer.h"
#include "cpu/steps.h"
#include "ops/movement.h"

namespace runnel::cpu {
namespace {

/// The operations of one time step, on [batch, hidden] matrices.
struct Cell {
  const Target& target;
  Extent extent;
  int threads;  ///< That may share one product.
  int64_t turn = 0;

  void apply(Opcode opcode, ConstRows a, ConstRows b, Rows result) const {
    target.kernels.apply(opcode, {{a}, {b}, result, extent});
  }

  /// In place, on several gates that lie side by side.
  void activate(Opcode opcode, Rows gates, int64_t count = 1) const {
    target.kernels.apply(opcode, {{gates}, {gates}, gates, {extent.rows, count * extent.columns}});
  }

  Rows gate(Rows gates, int64_t index) const { return gates.from(0, index * extent.columns); }
};

/// Some gates' rows of the recurrent weights, packed.
struct GateWeights {
  const float* packed;
  Panels panels;

  void multiply(const Cell& cell, ConstRows state, const TileSteps& steps, Rows result) const {
    const Product product{state, cell.extent.rows, packed, panels, result};
    if (panels.size() <= cell.target.cache_floats / 2) return cpu::multiply(cell.target, product, panels.all(), steps);
    // Each core keeps to its own panels, and starts with those that the step before left in its cache.
    const int64_t parts = std::min<int64_t>(cell.threads, ceil_div(2 * panels.size(), cell.target.cache_floats));
    parallel_for(parts, cell.threads, [&](int64_t part, int /*seat*/) {
      const Range own = part_of(panels.count(), parts, part);
      const int64_t together = cell.target.kernels.takes_twin_panels ? 2 : 1;
      const int64_t pieces = ceil_div(own.size(), together);
      for (int64_t i = 0; i < pieces; ++i) {
        const int64_t first = own.begin + together * (cell.turn % 2 == 0 ? i : pieces - 1 - i);
        cpu::multiply(cell.target, product, {first, std::min(first + together, own.end)}, steps);
      }
    });
  }
};

/// Batch items never meet, so each thread takes some of them through all the steps.
class RecurrentStep : public Step {
 public:
  RecurrentStep(const Target& target, const Recurrence& op, std::string name)
      : target_(target), op_(op), name_(std::move(name)) {}

  Task prepare(const EvalContext& operands) const final {
    const Tensor& weights = operands.input(Recurrence::kWeights);
    const int64_t hidden = weights.dim(1);
    std::vector<GateWeights> parts;
    for (const Range gates : gate_groups()) {
      const Panels panels(target_, hidden, gates.size() * hidden);
      const std::string form = fmt::format("gates {} to {} of {}", gates.begin, gates.end, hidden);
      const float* packed = packed_[parts.size()].get(weights.data(), form, panels.size(), [&] {
        Tensor result = Tensor::empty(DType::kFloat32, {panels.size()});
        pack(target_.kernels, {weights.data<float>() + gates.begin * hidden * hidden, 1, hidden}, panels,
             result.data<float>());
        return result;
      });
      parts.push_back({packed, panels});
    }
    return {name_, [this, parts](const EvalContext& c) {
              const Tensor& gates = c.input(Recurrence::kGates);
              const auto work = static_cast<double>(gates.dim(0) * c.input(Recurrence::kWeights).size());
              const int64_t batch = gates.dim(1);
              const int threads =
                  std::min<int>(c.run().threads_for(target_.product_nanoseconds(work * static_cast<double>(batch))),
                                static_cast<int>(std::min<int64_t>(batch, INT32_MAX)));
              parallel_for(threads, threads,
                           [&](int64_t part, int seat) { run_items(c, parts, part_of(batch, threads, part), seat); });
            }};
  }

 protected:
  struct TimeStep {
    const EvalContext& context;
    Cell cell;
    std::span<const GateWeights> weights;
    int64_t first_item;
    ConstRows given;  ///< This step's gates, before the recurrent product.
    ConstRows before;
    Rows after;
    Rows gates;  ///< Scratch.
  };

  /// The gates that are multiplied together.
  virtual std::vector<Range> gate_groups() const = 0;
  virtual void start(const EvalContext& /*c*/, Range /*items*/) const {}
  virtual void advance(const TimeStep& step) const = 0;

  const Target& target_;

 private:
  /// Neighbours of one length go through their steps together.
  void run_items(const EvalContext& c, std::span<const GateWeights> weights, Range items, int seat) const {
    const int64_t steps = c.input(Recurrence::kGates).dim(0);
    const auto length = [&](int64_t item) {
      return c.has(Recurrence::kLengths) ? index_at(c.input(Recurrence::kLengths), item) : steps;
    };
    for (int64_t first = items.begin, end = first; first < items.end; first = end) {
      require(length(first) >= 0 && length(first) <= steps, "a sequence of {} steps cannot have the length {}", steps,
              length(first));
      while (end < items.end && length(end) == length(first)) ++end;
      run_sequences(c, weights, {first, end}, length(first), seat);
    }
  }

  void run_sequences(const EvalContext& c, std::span<const GateWeights> weights, Range items, int64_t length,
                     int seat) const {
    const Tensor& gates = c.input(Recurrence::kGates);
    Cell cell{target_, {items.size(), c.output().dim(-1)}, items.size() == gates.dim(1) ? c.run().threads() : 1};
    const Rows scratch{c.run().scratch<float>(seat, items.size() * gates.dim(2)), gates.dim(2)};
    const auto clear = [&](int output, int64_t row) {
      std::fill_n(rows_of(c.output(output)).row(row), items.size() * cell.extent.columns, 0);
    };
    ConstRows state = rows_of(c.input(Recurrence::kHidden)).from(items.begin);
    start(c, items);
    for (; cell.turn < length; ++cell.turn) {
      const int64_t row = (op_.reverse ? length - 1 - cell.turn : cell.turn) * gates.dim(1) + items.begin;
      const Rows next = rows_of(c.output()).from(row);
      advance({c, cell, weights, items.begin, rows_of(gates).from(row), state, next, scratch});
      state = next;
    }
    target_.kernels.copy(state, rows_of(c.output(1)).from(items.begin), cell.extent);
    for (int64_t step = length; step < gates.dim(0); ++step) clear(0, step * gates.dim(1) + items.begin);
    for (int last = 1; length == 0 && last < c.output_count(); ++last) clear(last, items.begin);
  }

  const Recurrence& op_;
  std::string name_;
  std::array<DerivedWeights, 2> packed_;
};

class LstmStep final : public RecurrentStep {
 public:
  LstmStep(const Target& target, const Lstm& op)
      : RecurrentStep(target, op, "lstm"), cell_clip_(static_cast<float>(op.cell_clip)) {}

 private:
  enum Gate : uint8_t { kInput, kOutput, kForget, kCandidate };

  std::vector<Range> gate_groups() const override { return {{0, 4}}; }

  void start(const EvalContext& c, Range items) const override {
    target_.kernels.copy(rows_of(c.input(Lstm::kCell)).from(items.begin), rows_of(c.output(2)).from(items.begin),
                         {items.size(), c.output().dim(-1)});
  }

  void advance(const TimeStep& step) const override {
    const Cell& cell = step.cell;
    const Rows memory = rows_of(step.context.output(2)).from(step.first_item);
    const Rows candidate = cell.gate(step.gates, kCandidate);
    step.weights[0].multiply(cell, step.before, {.addend = step.given}, step.gates);
    cell.activate(Opcode::kSigmoid, step.gates, 3);
    cell.activate(Opcode::kTanh, candidate);
    cell.apply(Opcode::kMultiply, candidate, cell.gate(step.gates, kInput), candidate);
    cell.apply(Opcode::kMultiply, memory, cell.gate(step.gates, kForget), memory);
    cell.apply(Opcode::kAdd, memory, candidate, memory);
    if (cell_clip_ != HUGE_VALF) {
      target_.kernels.apply(Opcode::kClamp, {{memory}, {memory}, memory, cell.extent, -cell_clip_, cell_clip_});
    }
    cell.apply(Opcode::kTanh, memory, memory, candidate);
    cell.apply(Opcode::kMultiply, candidate, cell.gate(step.gates, kOutput), step.after);
  }

  float cell_clip_;
};

class GruStep final : public RecurrentStep {
 public:
  using RecurrentStep::RecurrentStep;

 private:
  enum Gate : uint8_t { kUpdate, kReset, kCandidate };

  std::vector<Range> gate_groups() const override { return {{0, 2}, {2, 3}}; }

  void advance(const TimeStep& step) const override {
    const Cell& cell = step.cell;
    const Rows reset = cell.gate(step.gates, kReset);
    const Rows candidate = cell.gate(step.gates, kCandidate);
    const ConstRows given_candidate = step.given.from(0, kCandidate * cell.extent.columns);
    step.weights[0].multiply(cell, step.before, {.addend = step.given}, step.gates);
    cell.activate(Opcode::kSigmoid, step.gates, 2);
    if (step.context.has(Gru::kCandidateBias)) {
      step.weights[1].multiply(cell, step.before, {.bias = step.context.input(Gru::kCandidateBias).data<float>()},
                               candidate);
      cell.apply(Opcode::kMultiply, candidate, reset, candidate);
      cell.apply(Opcode::kAdd, candidate, given_candidate, candidate);
    } else {
      cell.apply(Opcode::kMultiply, reset, step.before, reset);
      step.weights[1].multiply(cell, reset, {.addend = given_candidate}, candidate);
    }
    cell.activate(Opcode::kTanh, candidate);
    cell.apply(Opcode::kSubtract, step.before, candidate, step.after);
    cell.apply(Opcode::kMultiply, step.after, cell.gate(step.gates, kUpdate), step.after);
    cell.apply(Opcode::kAdd, step.after, candidate, step.after);
  }
};

template <class T>
bool is_usual(const T& op, const Node& node) {
  T usual;
  usual.reverse = op.reverse;
  return op == usual && node.input(Recurrence::kWeights).is_constant();
}

}  // namespace

StepPtr make_step(const Target& target, const Lstm& op, const Node& node) {
  Lstm unclipped = op;
  unclipped.cell_clip = HUGE_VAL;
  return is_usual(unclipped, node) && !node.input(Lstm::kPeepholes) ? std::make_unique<LstmStep>(target, op) : nullptr;
}

StepPtr make_step(const Target& target, const Gru& op, const Node& node) {
  return is_usual(op, node) ? std::make_unique<GruStep>(target, op, "gru") : nullptr;
}

}  // namespace runnel::cpu
