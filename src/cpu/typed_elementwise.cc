// The elementwise operations that are no part of a program: those on float64, integers and booleans, and lone
// comparisons.
#include <algorithm>
#include <atomic>

#include "cpu/broadcast_loop.h"
#include "cpu/typed_steps.h"

namespace runnel::cpu {
namespace {

using typed::Operation;

constexpr std::pair<UnaryKind, Operation> kUnaryOperations[] = {
    {UnaryKind::kAbs, Operation::kAbs},     {UnaryKind::kNegate, Operation::kNegate},
    {UnaryKind::kNot, Operation::kNot},     {UnaryKind::kClamp, Operation::kClamp},
    {UnaryKind::kFloor, Operation::kFloor}, {UnaryKind::kCeil, Operation::kCeil},
    {UnaryKind::kRound, Operation::kRound}, {UnaryKind::kReciprocal, Operation::kReciprocal},
    {UnaryKind::kSqrt, Operation::kSqrt},   {UnaryKind::kExp, Operation::kExp},
    {UnaryKind::kLog, Operation::kLog},     {UnaryKind::kSigmoid, Operation::kSigmoid},
    {UnaryKind::kTanh, Operation::kTanh},
};

constexpr std::pair<BinaryKind, Operation> kBinaryOperations[] = {
    {BinaryKind::kAdd, Operation::kAdd},
    {BinaryKind::kSubtract, Operation::kSubtract},
    {BinaryKind::kMultiply, Operation::kMultiply},
    {BinaryKind::kDivide, Operation::kDivide},
    {BinaryKind::kFloorDivide, Operation::kFloorDivide},
    {BinaryKind::kModulo, Operation::kModulo},
    {BinaryKind::kRemainder, Operation::kRemainder},
    {BinaryKind::kMin, Operation::kMin},
    {BinaryKind::kMax, Operation::kMax},
    {BinaryKind::kEqual, Operation::kEqual},
    {BinaryKind::kLess, Operation::kLess},
    {BinaryKind::kLessOrEqual, Operation::kLessOrEqual},
    {BinaryKind::kAnd, Operation::kAnd},
    {BinaryKind::kOr, Operation::kOr},
    {BinaryKind::kXor, Operation::kXor},
};

constexpr int kMostOperands = 3;
constexpr int64_t kBlockBytes = 8192;

bool is_consecutive(const AnyOperand& operand, Extent extent) {
  return !operand.is_splat && (extent.rows == 1 || operand.rows.stride == extent.columns);
}

/// Gives blocks of an operand as consecutive elements, so that no kernel needs a version for broadcasting.
class BlockReader {
 public:
  const std::byte* read(const AnyOperand& operand, Extent block, typed::Copy copy) {
    const auto& [rows, is_splat] = operand;
    if (is_consecutive(operand, block)) return rows.data;
    // A scalar, or a short row that repeats, is spread out once.
    if (rows.data != held_ || block.rows * block.columns > held_count_) {
      copy({rows.data, rows.stride, is_splat ? 0 : 1}, {storage_.data(), block.columns, 1}, block);
      held_ = rows.data;
      held_count_ = block.rows * block.columns;
    }
    return storage_.data();
  }

 private:
  alignas(kCacheLine) std::array<std::byte, kBlockBytes> storage_;
  const std::byte* held_ = nullptr;
  int64_t held_count_ = 0;
};

class MapStep final : public Step {
 public:
  /// The `parameters` follow the inputs as operands.
  MapStep(const Target& target, const Node& node, typed::Map map, double passes, std::vector<double> parameters)
      : target_(target), op_(node.op), map_(map), passes_(passes), parameters_(std::move(parameters)) {
    const typed::Kernels& kernels = typed::kernels_beside(target.kernels);
    for (const Wire& input : node.inputs) copies_.push_back(kernels.copy(input.dtype()));
    copies_.resize(copies_.size() + parameters_.size(), kernels.copy(DType::kFloat64));
  }

  Access reads(int /*input*/) const override { return Access::kUnitStride; }

  Task prepare(const EvalContext& operands) const override {
    const Tensor& last = operands.input(operands.size() - 1);
    const double floats = static_cast<double>(width_of(last)) / sizeof(float);
    const auto run = [this, block = kBlockBytes / width_of(last),
                      loop =
                          BroadcastLoop(operands, target_.pass_nanoseconds(passes_ * floats))](const EvalContext& c) {
      std::atomic<bool> is_covered = true;
      loop.run(c, [&](std::span<const AnyOperand> inputs, AnyRows output, Extent extent) {
        if (!map_blocks(inputs, output, extent, block)) is_covered = false;
      });
      if (!is_covered) op_.eval(c);  // Which also reports a division by zero.
    };
    const std::string name = op_.as<Select>() != nullptr ? "select" : op_.describe();
    return {fmt::format("{} on {}", name, last.dtype()), run};
  }

 private:
  bool map_blocks(std::span<const AnyOperand> inputs, AnyRows output, Extent extent, int64_t block_size) const {
    std::array<AnyOperand, kMostOperands> operands;
    std::ranges::transform(parameters_, std::ranges::copy(inputs, operands.begin()).out,
                           [](const double& parameter) { return AnyOperand{RowsOf{&parameter, 0}, true}; });
    const auto needs_no_copy = [&](const AnyOperand& operand) { return is_consecutive(operand, extent); };
    if (std::ranges::all_of(std::span(operands).first(copies_.size()), needs_no_copy)) {
      block_size = extent.rows * extent.columns;
    }

    std::array<BlockReader, kMostOperands> readers;
    const int64_t width = std::min(extent.columns, block_size);
    const int64_t height = output.stride == width ? block_size / width : 1;
    for (int64_t row = 0; row < extent.rows; row += height) {
      for (int64_t column = 0; column < extent.columns; column += width) {
        const Extent block{std::min(height, extent.rows - row), std::min(width, extent.columns - column)};
        std::array<const std::byte*, kMostOperands> parts{};
        for (size_t i = 0; i < parts.size(); ++i) {
          parts[i] = i < copies_.size() ? readers[i].read(operands[i].from(row, column), block, copies_[i]) : parts[0];
        }
        if (!map_(parts[0], parts[1], parts[2], output.from(row, column).data, block.rows * block.columns)) {
          return false;
        }
      }
    }
    return true;
  }

  const Target& target_;
  const Op& op_;
  typed::Map map_;
  double passes_;
  std::vector<double> parameters_;
  std::vector<typed::Copy> copies_;  // By operand.
};

StepPtr map_step(const Target& target, const Node& node, Operation operation, std::vector<double> parameters = {}) {
  const typed::Kernels& kernels = typed::kernels_beside(target.kernels);
  const DType dtype = node.inputs.back().dtype();
  const bool is_function = dtype == DType::kFloat64 && operation >= Operation::kFloor;
  const bool divides = operation >= Operation::kDivide && operation <= Operation::kRemainder;
  const typed::Map map = is_function ? kernels.float64_function(operation) : kernels.arithmetic(operation, dtype);
  if (map == nullptr) return nullptr;
  return std::make_unique<MapStep>(target, node, map, is_function || divides ? 4 : 1.5, std::move(parameters));
}

template <class Kind>
std::optional<Operation> operation_of(std::span<const std::pair<Kind, Operation>> table, Kind kind) {
  const auto found = std::ranges::find(table, kind, &std::pair<Kind, Operation>::first);
  return found != table.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace

StepPtr make_step(const Target& target, const Unary& op, const Node& node) {
  const std::optional<Operation> operation = operation_of<UnaryKind>(kUnaryOperations, op.kind);
  if (!operation) return nullptr;
  if (op.kind != UnaryKind::kClamp) return map_step(target, node, *operation);
  return op.alpha <= op.beta ? map_step(target, node, *operation, {op.alpha, op.beta}) : nullptr;
}

StepPtr make_step(const Target& target, const Binary& op, const Node& node) {
  const std::optional<Operation> operation = operation_of<BinaryKind>(kBinaryOperations, op.kind);
  return operation ? map_step(target, node, *operation) : nullptr;
}

StepPtr make_step(const Target& target, const Select& /*op*/, const Node& node) {
  return map_step(target, node, Operation::kSelect);
}

}  // namespace runnel::cpu
