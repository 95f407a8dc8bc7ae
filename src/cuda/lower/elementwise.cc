// Elementwise operators.
#include "ops/elementwise.h"

#include <array>

#include "cuda/lowering.h"
#include "ops/iota.h"
#include "ops/quantize.h"
#include "rewrite/products.h"

namespace runnel::cuda {
namespace {

/// Expressions in the operands `a` and `b`, whose type is `T`. Empty where there is no GPU form.
template <class Kind>
struct Definition {
  Kind kind;
  std::string_view on_floats;
  std::string_view on_integers{};
};

constexpr auto kUnary = [] {
  using enum UnaryKind;
  return std::to_array<Definition<UnaryKind>>({
      {kAbs, "fabs(a)", "a > 0 ? uint64(a) : 0 - uint64(a)"},
      {kNegate, "-a", "0 - uint64(a)"},
      {kSign, "a == 0 || a != a ? a : copysign(T(1), a)", "a > 0 ? 1 : (a == 0 ? 0 : -1)"},
      {kNot, "", "T(2) == T(1) ? !a : ~int64(a)"},  // Only booleans make 2 into 1.
      {kIsNan, "a != a"},
      {kClamp, "clamp(a, alpha, beta)"},
      {kHardSigmoid, "clamp<T>(alpha * a + beta, 0, 1)"},
      {kHardSwish, "clamp<T>(alpha * a + beta, 0, 1) * a"},
      {kSwish, "sigmoid(alpha * a) * a"},
      {kElu, "a > 0 ? a : alpha * expm1(a)"},
      {kGelu, "gelu(a)"},
      {kGeluTanh, "a * sigmoid(T(1.5957691216057308) * (a + T(0.044715) * a * a * a))"},
      {kSigmoid, "sigmoid(a)"},
      {kSoftplus, "softplus(a)"},
      {kFloor, "floor(a)"},
      {kCeil, "ceil(a)"},
      {kRound, "rint(a)"},
      {kReciprocal, "1 / a"},
      {kSqrt, "sqrt(a)"},
      {kExp, "exp(a)"},
      {kLog, "log(a)"},
      {kErf, "erf(a)"},
      {kSin, "sin(a)"},
      {kCos, "cos(a)"},
      {kTan, "tan(a)"},
      {kAsin, "asin(a)"},
      {kAcos, "acos(a)"},
      {kAtan, "atan(a)"},
      {kSinh, "sinh(a)"},
      {kCosh, "cosh(a)"},
      {kTanh, "tanh(a)"},
      {kAsinh, "asinh(a)"},
      {kAcosh, "acosh(a)"},
      {kAtanh, "atanh(a)"},
  });
}();

constexpr auto kBinary = [] {
  using enum BinaryKind;
  return std::to_array<Definition<BinaryKind>>({
      {kAdd, "a + b", "uint64(a) + uint64(b)"},
      {kSubtract, "a - b", "uint64(a) - uint64(b)"},
      {kMultiply, "a * b", "uint64(a) * uint64(b)"},
      {kDivide, "a / b", "integer_divide(a, b, fault)"},
      {kPower, "pow(a, b)"},
      {kModulo, "with_sign_of_divisor(fmod(a, b), b)", "with_sign_of_divisor(integer_remainder(a, b, fault), b)"},
      {kRemainder, "fmod(a, b)", "integer_remainder(a, b, fault)"},
      {kMin, "lesser(a, b)", "lesser(a, b)"},
      {kMax, "greater(a, b)", "greater(a, b)"},
      {kLeaky, "a > 0 ? a : a * b", "a > 0 ? uint64(a) : uint64(a) * uint64(b)"},
      {kEqual, "a == b", "a == b"},
      {kLess, "a < b", "a < b"},
      {kLessOrEqual, "a <= b", "a <= b"},
      {kAnd, "", "a & b"},
      {kOr, "", "a | b"},
      {kXor, "", "a ^ b"},
  });
}();

template <class Kind, size_t kCount>
std::string_view find_formula(const std::array<Definition<Kind>, kCount>& table, Kind kind, DType dtype) {
  const auto found = std::ranges::find(table, kind, &Definition<Kind>::kind);
  if (found == table.end() || is_half(dtype)) return {};  // Rewriting has widened those.
  return is_float(dtype) ? found->on_floats : found->on_integers;
}

/// Broadcasts the operands, and stores those that are better not computed inside the result's kernel.
Terms fusable_operands(const Call& call) {
  constexpr int kMostParts = 16;
  Terms operands;
  bool has_producer = false;
  for (Term operand : call.operands) {
    if (operand.formula) {
      const bool is_repeated = operand.size() != call.shape.count();
      const bool is_trivial = operand.formula->parts == 1 && producer_of(operand) == nullptr;
      if ((is_repeated && !is_trivial) || operand.formula->parts > kMostParts ||
          (has_producer && producer_of(operand) != nullptr)) {
        operand = call.builder.in_memory(operand);
      }
    }
    has_producer = has_producer || producer_of(operand) != nullptr;
    operands.push_back(operand.with_layout(operand.layout.broadcast(call.shape)));
  }
  return operands;
}

/// `statements` gives the body of a function of one element of each operand: `a`, `b` and `c`.
Term map_elements(const Call& call, std::function<std::string(KernelWriter&)> statements) {
  const auto write = [statements = std::move(statements), dtype = call.dtype](KernelWriter& k, const Formula& self,
                                                                              int width) {
    std::vector<std::string> parameters;
    std::vector<std::string> values;
    for (const Term& operand : self.operands) {
      parameters.push_back(fmt::format("{} {}", compute_type(operand.dtype), "abc"[parameters.size()]));
      values.push_back(k.elements(operand, width));
    }
    const std::string function =
        fmt::format("[&]({}) -> {} {{ {} }}", join(parameters), compute_type(dtype), statements(k));
    return k.call("elementwise", "apply", {function, join(values)});
  };
  Formula formula{write, fusable_operands(call)};
  for (const Term& operand : formula.operands) formula.widest = std::min(formula.widest, widest(operand));
  return call.result(std::move(formula));
}

Term lower_unary(const Unary& op, const Call& call) {
  return map_elements(call, [op, dtype = call.operands[0].dtype](KernelWriter& k) {
    const std::string_view formula = find_formula(kUnary, op.kind, dtype);
    std::string declarations = fmt::format("using T = {}; ", dtype);
    for (const auto& [name, value] : {std::pair("alpha", op.alpha), {"beta", op.beta}}) {
      if (formula.find(name) != std::string_view::npos) {
        declarations += fmt::format("T {} = {}; ", name, k.real(value, dtype));
      }
    }
    return fmt::format("{}return {};", declarations, formula);
  });
}

Term lower_binary(const Binary& op, const Call& call) {
  return map_elements(call, [op, node = &call.node, dtype = call.operands[0].dtype](KernelWriter& k) {
    const std::string formula = binary_formula(op.kind, dtype);
    if (formula.find("fault") == std::string::npos) return fmt::format("return {};", formula);
    return fmt::format("Fault fault = {}; return {};", k.fault(*node, "an integer is divided by zero"), formula);
  });
}

Term lower_select(const Select& /*op*/, const Call& call) {
  return map_elements(call, [](KernelWriter& /*k*/) { return "return a ? b : c;"; });
}

Term lower_cast(const Cast& op, const Call& call) {
  std::string formula = "a";
  if (op.to == DType::kBool) formula = "a != 0";
  if (is_half(op.to)) formula = fmt::format("float({}(float(a)))", op.to);
  if (is_integer(op.to) && is_float(call.operands[0].dtype)) formula = fmt::format("float_to_integer<{}>(a)", op.to);
  return map_elements(call, [formula](KernelWriter& /*k*/) { return fmt::format("return {};", formula); });
}

Term lower_quantize(const Quantize& /*op*/, const Call& call) {
  return map_elements(call, [](KernelWriter& /*k*/) { return "return quantize(a, b, c);"; });
}

Term lower_dequantize(const Dequantize& /*op*/, const Call& call) {
  return map_elements(call, [](KernelWriter& /*k*/) { return "return dequantize(a, b, c);"; });
}

Term lower_iota(const Iota& /*op*/, const Call& call) {
  return call.result(Formula{[](KernelWriter& /*k*/, const Formula& /*self*/, int width) {
    return fmt::format("by_lane<{}>([&](int lane) {{ return int64(i + lane); }})", width);
  }});
}

/// The libraries take a bias only in the type of the product's operands.
std::optional<WeightForm> bias_form(const Node& node, int input, const Target& target) {
  const Wire other = node.input(1 - input);
  const bool is_bias = is_result_of(node.output(), BinaryKind::kAdd) && is_weighted_product(other) &&
                       has_float32_result(node) && is_per_channel(node.input(input), other);
  return target.is_fast && is_bias ? std::optional(WeightForm{DType::kFloat16}) : std::nullopt;
}

bool accepts_unary(const Node& node) {
  return !find_formula(kUnary, node.op.as<Unary>()->kind, node.input(0).dtype()).empty();
}

bool accepts_binary(const Node& node) {
  return !binary_formula(node.op.as<Binary>()->kind, node.input(0).dtype()).empty();
}

/// Wider codes are not all exact in float32.
bool has_short_codes(const Node& node) { return bit_width(node.input(2).dtype()) <= 16; }

bool accepts_cast(const Node& node) { return !(node.op.as<Cast>()->saturate && is_half(node.output().dtype())); }

}  // namespace

std::string binary_formula(BinaryKind kind, DType dtype) { return std::string(find_formula(kBinary, kind, dtype)); }

Lowerings elementwise_lowerings() {
  return {
      {.op = Unary::kName, .lower = lower_with(lower_unary), .accepts = accepts_unary},
      {.op = Binary::kName, .lower = lower_with(lower_binary), .accepts = accepts_binary, .weight_form = bias_form},
      {.op = Select::kName, .lower = lower_with(lower_select)},
      {.op = Cast::kName, .lower = lower_with(lower_cast), .accepts = accepts_cast},
      {.op = Quantize::kName, .lower = lower_with(lower_quantize), .accepts = has_short_codes},
      {.op = Dequantize::kName, .lower = lower_with(lower_dequantize), .accepts = has_short_codes},
      {.op = Iota::kName, .lower = lower_with(lower_iota), .settings = 0b1},
  };
}

}  // namespace runnel::cuda
