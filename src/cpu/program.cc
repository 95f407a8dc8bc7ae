#include "cpu/program.h"

#include <algorithm>

#include "ops/elementwise.h"

namespace runnel::cpu {
namespace {

// In the order of Opcode.
constexpr std::array kUnaryKinds = {
    UnaryKind::kAbs,        UnaryKind::kNegate, UnaryKind::kClamp, UnaryKind::kHardSigmoid, UnaryKind::kHardSwish,
    UnaryKind::kSwish,      UnaryKind::kElu,    UnaryKind::kGelu,  UnaryKind::kGeluTanh,    UnaryKind::kSigmoid,
    UnaryKind::kTanh,       UnaryKind::kErf,    UnaryKind::kExp,   UnaryKind::kFloor,       UnaryKind::kCeil,
    UnaryKind::kReciprocal, UnaryKind::kSqrt,   UnaryKind::kRound, UnaryKind::kSign,        UnaryKind::kLog,
    UnaryKind::kSoftplus,   UnaryKind::kSin,    UnaryKind::kCos,   UnaryKind::kAtan,        UnaryKind::kIsNan,
};
constexpr std::array kBinaryKinds = {
    BinaryKind::kAdd,   BinaryKind::kSubtract, BinaryKind::kMultiply,    BinaryKind::kDivide,
    BinaryKind::kMin,   BinaryKind::kMax,      BinaryKind::kLeaky,       BinaryKind::kPower,
    BinaryKind::kEqual, BinaryKind::kLess,     BinaryKind::kLessOrEqual,
};
static_assert(kUnaryKinds.size() == static_cast<size_t>(Opcode::kAdd));
static_assert(kUnaryKinds.size() + kBinaryKinds.size() == static_cast<size_t>(Opcode::kSelect));

template <class Kinds>
std::optional<Opcode> opcode_of(const Kinds& kinds, typename Kinds::value_type kind, Opcode first) {
  const auto found = std::ranges::find(kinds, kind);
  if (found == kinds.end()) return std::nullopt;
  return static_cast<Opcode>(static_cast<int>(first) + (found - kinds.begin()));
}

/// The floats in one block: small enough that all of a program's temporaries stay in the first-level cache.
constexpr int64_t kBlock = 512;

}  // namespace

std::optional<Program> Program::of(const Op& op) {
  if (op.as<Select>() != nullptr) return Program{3, {{Opcode::kSelect, {0, 1, 2}}}};
  if (const auto* unary = op.as<Unary>()) {
    if (unary->kind == UnaryKind::kNot) return of(Unary{UnaryKind::kHardSigmoid, -1, 1});
    if (const std::optional<Opcode> opcode = opcode_of(kUnaryKinds, unary->kind, Opcode::kAbs)) {
      return Program{1, {{*opcode, {0, 0, 0}, static_cast<float>(unary->alpha), static_cast<float>(unary->beta)}}};
    }
  } else if (const auto* binary = op.as<Binary>()) {
    if (binary->kind == BinaryKind::kAnd) return of(Binary{BinaryKind::kMultiply});
    if (binary->kind == BinaryKind::kOr) return of(Binary{BinaryKind::kMax});
    if (const std::optional<Opcode> opcode = opcode_of(kBinaryKinds, binary->kind, Opcode::kAdd)) {
      return Program{2, {{*opcode, {0, 1, 0}}}};
    }
  }
  return std::nullopt;
}

void Program::run(const Kernels& kernels, std::span<const Operand> operands, Rows result, Extent extent) const {
  const auto is_flat = [&](const Operand& x) { return x.is_splat ? x.stride == 0 : x.stride == extent.columns; };
  if (result.stride == extent.columns && std::all_of(operands.begin(), operands.begin() + inputs, is_flat)) {
    extent = {1, extent.rows * extent.columns};
  }
  const auto apply = [&](const Instruction& step, const auto& value, Rows to, Extent block) {
    const auto [a, b, c] = step.operands;
    kernels.apply(step.opcode, {value(a), value(b), to, block, step.alpha, step.beta, value(c)});
  };
  if (instructions.size() == 1) return apply(instructions[0], [&](int id) { return operands[id]; }, result, extent);

  alignas(kCacheLine) std::array<std::array<float, kBlock>, kMostInstructions - 1> temporaries;
  const int64_t width = std::min(round_up(extent.columns, kernels.lanes), kBlock);
  const int64_t height = kBlock / width;
  for (int64_t row = 0; row < extent.rows; row += height) {
    for (int64_t column = 0; column < extent.columns; column += width) {
      const Extent block{std::min(height, extent.rows - row), std::min(width, extent.columns - column)};
      const auto value = [&](int id) {
        return id < inputs ? operands[id].from(row, column) : Operand{{temporaries[id - inputs].data(), width}};
      };
      for (size_t i = 0; i < instructions.size(); ++i) {
        const Rows to = i + 1 < instructions.size() ? Rows{temporaries[i].data(), width} : result.from(row, column);
        apply(instructions[i], value, to, block);
      }
    }
  }
}

std::string to_string(const Program& program) {
  return join(program.instructions, ", ", [](const Program::Instruction& instruction) {
    if (instruction.opcode == Opcode::kSelect) return std::string("select");
    const auto index = static_cast<size_t>(instruction.opcode);
    return index < kUnaryKinds.size() ? to_string(kUnaryKinds.at(index))
                                      : to_string(kBinaryKinds.at(index - kUnaryKinds.size()));
  });
}

}  // namespace runnel::cpu
