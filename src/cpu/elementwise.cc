#include "cpu/elementwise.h"

#include <algorithm>

#include "cpu/broadcast_loop.h"
#include "cpu/coding.h"
#include "ops/elementwise.h"

namespace runnel::cpu {
namespace {

static_assert(Program::kMostInputs <= BroadcastLoop::kMostInputs);

void run_on_floats(const Elementwise& op, std::span<const AnyOperand> inputs, AnyRows output, Extent extent) {
  std::array<Operand, Program::kMostInputs> operands;
  std::ranges::transform(inputs, operands.begin(),
                         [](const AnyOperand& input) { return Operand{input.rows.as<float>(), input.is_splat}; });
  op.program.run(op.target->kernels, operands, output.as<float>(), extent);
}

/// What an operand repeats is decoded once.
AnyOperand decoded(const Kernels& kernels, const Coding& coding, const AnyOperand& input, Extent block, float* floats) {
  if (coding.is_plain()) return input;
  const Extent distinct{input.rows.stride == 0 ? 1 : block.rows, input.is_splat ? 1 : block.columns};
  decode(kernels, coding, input.rows, {floats, distinct.columns}, distinct);
  return {Rows{floats, input.rows.stride == 0 ? 0 : distinct.columns}, input.is_splat};
}

void run_on_codes(const Elementwise& op, std::span<const AnyOperand> inputs, AnyRows output, Extent extent) {
  constexpr int64_t kBlock = 1024;
  alignas(kCacheLine) std::array<std::array<float, kBlock>, Program::kMostInputs + 1> floats;
  std::array<AnyOperand, Program::kMostInputs> parts;
  const int64_t width = std::min(extent.columns, kBlock);
  const int64_t height = kBlock / width;
  for (int64_t row = 0; row < extent.rows; row += height) {
    for (int64_t column = 0; column < extent.columns; column += width) {
      const Extent block{std::min(height, extent.rows - row), std::min(width, extent.columns - column)};
      for (size_t i = 0; i < inputs.size(); ++i) {
        parts[i] = decoded(op.target->kernels, op.inputs[i], inputs[i].from(row, column), block, floats[i].data());
      }
      const AnyRows to = output.from(row, column);
      const Rows results{floats.back().data(), block.columns};
      run_on_floats(op, std::span(parts).first(inputs.size()), op.output.is_plain() ? to : results, block);
      if (!op.output.is_plain()) encode(op.target->kernels, op.output, results, to, block);
    }
  }
}

void only_convert(const Elementwise& op, std::span<const AnyOperand> inputs, AnyRows output, Extent extent) {
  if (inputs[0].is_splat) return run_on_codes(op, inputs, output, extent);
  if (op.output.is_plain()) return decode(op.target->kernels, op.inputs[0], inputs[0].rows, output.as<float>(), extent);
  encode(op.target->kernels, op.output, inputs[0].rows.as<float>(), output, extent);
}

class ElementwiseStep final : public Step {
 public:
  ElementwiseStep(const Elementwise& op, std::optional<int> overwritten) : op_(op), overwritten_(overwritten) {}

  Access reads(int /*input*/) const override { return Access::kUnitStride; }
  Access writes() const override { return Access::kUnitStride; }
  std::optional<int> overwrites() const override { return overwritten_; }

  Task prepare(const EvalContext& operands) const override {
    const auto passes = static_cast<double>(op_.program.instructions.size() + operands.size());
    auto* compute = op_.has_codes() ? run_on_codes : run_on_floats;
    if (op_.program == identity_program() && op_.inputs[0].is_plain() != op_.output.is_plain()) compute = only_convert;
    const auto run = [&op = op_, compute,
                      loop = BroadcastLoop(operands, op_.target->pass_nanoseconds(passes / 2))](const EvalContext& c) {
      loop.run(c, [&](std::span<const AnyOperand> inputs, AnyRows output, Extent extent) {
        compute(op, inputs, output, extent);
      });
    };
    return {op_.describe(), run};
  }

 private:
  const Elementwise& op_;
  std::optional<int> overwritten_;
};

/// Collects instructions from several programs into one, with each wire as one input.
class ProgramBuilder {
 public:
  /// Adds a node's program, with the program behind `inlined` in that input's place. Returns its result's number.
  int add(const Node& node, Wire inlined) {
    const Program& program = node.op.as<Elementwise>()->program;
    std::vector<int> ids;
    for (const Wire& input : node.inputs) {
      if (input == inlined && !inlined_id_) inlined_id_ = add(*inlined.producer(), {});
      ids.push_back(input == inlined ? *inlined_id_ : input_id(input));
    }
    for (Program::Instruction instruction : program.instructions) {
      for (int& id : instruction.operands) id = ids[id];
      ids.push_back(-static_cast<int>(instructions_.size()) - 1);  // Negative until the inputs have been counted.
      instructions_.push_back(instruction);
    }
    return ids.back();
  }

  Wire finish(const Target& target) {
    if (inputs_.size() > Program::kMostInputs || instructions_.size() > Program::kMostInstructions) return {};
    const auto count = static_cast<int>(inputs_.size());
    for (Program::Instruction& instruction : instructions_) {
      for (int& id : instruction.operands) id = id < 0 ? count - id - 1 : id;
    }
    return emit(Elementwise{&target, {count, instructions_}}, inputs_);
  }

 private:
  int input_id(Wire wire) {
    if (std::ranges::count(inputs_, wire) == 0) inputs_.push_back(wire);
    return static_cast<int>(std::ranges::find(inputs_, wire) - inputs_.begin());
  }

  Wires inputs_;
  std::vector<Program::Instruction> instructions_;
  std::optional<int> inlined_id_;
};

bool is_float_or_truth(Wire wire) { return wire.dtype() == DType::kFloat32 || wire.dtype() == DType::kBool; }

/// A boolean that a program gave is still there as a float.
bool is_from_program(Wire wire) {
  const auto* narrowing = wire.op<Cast>();
  return narrowing != nullptr && narrowing->to == DType::kBool && narrowing->optional;
}

Wire as_float(Wire wire) { return is_from_program(wire) ? wire.operand(0) : cast(wire, DType::kFloat32); }

Wire as_program(const Target& target, const Node& node) {
  if (node.is_constant || !is_float_or_truth(node.output())) return {};
  if (node.op.as<Cast>() != nullptr && is_float_work(node)) return as_float(node.input(0));
  const std::optional<Program> program = Program::of(node.op);
  if (!program || !std::ranges::all_of(node.inputs, is_float_or_truth)) return {};
  const auto is_only_bytes = [](Wire input) { return input.dtype() == DType::kBool && !is_from_program(input); };
  if (std::ranges::all_of(node.inputs, is_only_bytes)) return {};
  Wires inputs;
  for (const Wire& input : node.inputs) inputs.push_back(as_float(input));
  const Wire result = emit(Elementwise{&target, *program}, inputs);
  return is_float_work(node) ? result : emit(Cast{.to = DType::kBool, .optional = true}, {result});
}

Wire join_programs(const Elementwise& op, const Node& node) {
  for (const Wire& input : node.inputs) {
    // An input that is broadcast would be computed again for each repeat.
    const bool is_private =
        input.op<Elementwise>() != nullptr && input.uses() == std::ranges::count(node.inputs, input);
    if (!is_private || input.shape() != node.output().shape()) continue;
    ProgramBuilder builder;
    builder.add(node, input);
    if (const Wire joined = builder.finish(*op.target)) return joined;
  }
  return {};
}

Wire drop_repeated_inputs(const Elementwise& op, const Node& node) {
  ProgramBuilder builder;
  builder.add(node, {});
  return builder.finish(*op.target);
}

Wire compare_directly(const Cast& /*op*/, const Node& node) {
  constexpr std::pair<Opcode, BinaryKind> kComparisons[] = {{Opcode::kEqual, BinaryKind::kEqual},
                                                            {Opcode::kLess, BinaryKind::kLess},
                                                            {Opcode::kLessOrEqual, BinaryKind::kLessOrEqual}};
  const Wire truths = node.input(0);
  const auto* op = truths.op<Elementwise>();
  if (!is_from_program(node.output()) || op == nullptr || truths.uses() != 1) return {};
  const auto& instructions = op->program.instructions;
  for (const auto& [opcode, kind] : kComparisons) {
    if (instructions.size() != 1 || instructions[0].opcode != opcode) continue;
    return binary(kind, truths.operand(instructions[0].operands[0]), truths.operand(instructions[0].operands[1]));
  }
  return {};
}

}  // namespace

const Program& identity_program() {
  static const Program kIdentity{1, {{Opcode::kClamp, {0, 0, 0}, -HUGE_VALF, HUGE_VALF}}};
  return kIdentity;
}

bool Elementwise::has_codes() const { return !output.is_plain() || !std::ranges::all_of(inputs, &Coding::is_plain); }

std::string Elementwise::describe() const {
  if (!has_codes()) return to_string(program);
  return fmt::format("{} ({})", program, describe_codings(std::span(inputs).first(program.inputs), output));
}

Type Elementwise::infer(const InferContext& c) const {
  Dims shape;
  for (int input = 0; input < c.size(); ++input) shape = broadcast_dims(shape, c.tensor(input).shape);
  return Type::tensor(output.dtype, shape);
}

void Elementwise::eval(const EvalContext& c) const {
  if (c.output().size() > 0) ElementwiseStep(*this, std::nullopt).prepare(c).run(c);
}

std::unique_ptr<const Step> make_step(const Target& /*target*/, const Elementwise& op, const Node& node) {
  const auto is_spent = [&](Wire input) { return input.uses() == 1 && input.shape() == node.output().shape(); };
  const auto found = std::ranges::find_if(node.inputs, is_spent);
  return std::make_unique<ElementwiseStep>(
      op, found != node.inputs.end() ? std::optional(static_cast<int>(found - node.inputs.begin())) : std::nullopt);
}

Rules elementwise_rules(const Target& target) {
  return {rule("elementwise-program", target, as_program), rule("join-programs", join_programs),
          rule("drop-repeated-inputs", drop_repeated_inputs)};
}

Rule lone_comparison_rule() { return rule("compare-directly", compare_directly); }

}  // namespace runnel::cpu
