#include <array>
#include <cmath>
#include <numbers>

#include "base/narrow_float.h"
#include "ops/blocks.h"
#include "ops/elementwise.h"

namespace runnel {
namespace {

using enum UnaryKind;

double clamp(double x, double low, double high) { return std::min(std::max(x, low), high); }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double gelu_tanh(double x) {
  return x * sigmoid(2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x));  // (1 + tanh(u)) / 2
}

struct Definition {
  std::string_view name;
  double (*on_floats)(double x, const Unary& op);
};

#define RUNNEL_FORMULA(expression) \
  []([[maybe_unused]] double x, [[maybe_unused]] const Unary& op) -> double { return expression; }

// In the order of UnaryKind.
constexpr auto kDefinitions = std::to_array<Definition>({
    {"abs", RUNNEL_FORMULA(std::abs(x))},
    {"negate", RUNNEL_FORMULA(-x)},
    {"sign", RUNNEL_FORMULA(x == 0 || std::isnan(x) ? x : std::copysign(1, x))},
    {"not", nullptr},
    {"is_nan", RUNNEL_FORMULA(std::isnan(x))},
    {"clamp", RUNNEL_FORMULA(clamp(x, op.alpha, op.beta))},
    {"hard_sigmoid", RUNNEL_FORMULA(clamp(x* op.alpha + op.beta, 0, 1))},
    {"hard_swish", RUNNEL_FORMULA(clamp(x* op.alpha + op.beta, 0, 1) * x)},
    {"swish", RUNNEL_FORMULA(sigmoid(x* op.alpha) * x)},
    {"elu", RUNNEL_FORMULA(x > 0 ? x : op.alpha * std::expm1(x))},
    {"gelu", RUNNEL_FORMULA(std::erfc(-x / std::numbers::sqrt2) * x / 2)},
    {"gelu_tanh", RUNNEL_FORMULA(gelu_tanh(x))},
    {"sigmoid", RUNNEL_FORMULA(sigmoid(x))},
    {"softplus", RUNNEL_FORMULA(std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))))},
    {"floor", RUNNEL_FORMULA(std::floor(x))},
    {"ceil", RUNNEL_FORMULA(std::ceil(x))},
    {"round", RUNNEL_FORMULA(std::nearbyint(x))},
    {"reciprocal", RUNNEL_FORMULA(1 / x)},
    {"sqrt", RUNNEL_FORMULA(std::sqrt(x))},
    {"exp", RUNNEL_FORMULA(std::exp(x))},
    {"log", RUNNEL_FORMULA(std::log(x))},
    {"erf", RUNNEL_FORMULA(std::erf(x))},
    {"sin", RUNNEL_FORMULA(std::sin(x))},
    {"cos", RUNNEL_FORMULA(std::cos(x))},
    {"tan", RUNNEL_FORMULA(std::tan(x))},
    {"asin", RUNNEL_FORMULA(std::asin(x))},
    {"acos", RUNNEL_FORMULA(std::acos(x))},
    {"atan", RUNNEL_FORMULA(std::atan(x))},
    {"sinh", RUNNEL_FORMULA(std::sinh(x))},
    {"cosh", RUNNEL_FORMULA(std::cosh(x))},
    {"tanh", RUNNEL_FORMULA(std::tanh(x))},
    {"asinh", RUNNEL_FORMULA(std::asinh(x))},
    {"acosh", RUNNEL_FORMULA(std::acosh(x))},
    {"atanh", RUNNEL_FORMULA(std::atanh(x))},
});
#undef RUNNEL_FORMULA

static_assert(kDefinitions.size() == static_cast<size_t>(kAtanh) + 1);

const Definition& definition(UnaryKind kind) { return kDefinitions.at(static_cast<size_t>(kind)); }

template <class T>
T on_integer(UnaryKind kind, T x, DType dtype) {
  const auto negated = static_cast<T>(0 - static_cast<uint64_t>(x));
  switch (kind) {
    case kAbs: return x > 0 ? x : negated;
    case kNegate: return negated;
    case kSign: return x > 0 ? 1 : static_cast<T>(x == 0 ? 0 : -1);
    default: return dtype == DType::kBool ? x ^ 1 : ~x;
  }
}

/// Keeps values within what a narrow float can hold.
void saturate_to(DType dtype, std::span<double> values) {
  const double largest = largest_narrow_float(dtype);
  for (double& value : values) value = clamp(value, -largest, largest);
}

}  // namespace

std::string to_string(UnaryKind kind) { return std::string(definition(kind).name); }

std::string Unary::describe() const {
  return alpha == 0 && beta == 0 ? to_string(kind) : fmt::format("{} {:g} {:g}", kind, alpha, beta);
}

Type Unary::infer(const InferContext& c) const {
  const Type& x = c.tensor(0, kind == kNot ? kIntegersOrBools : (kind <= kSign ? kNumbers : kFloats));
  Type result = Type::tensor(kind == kIsNan ? DType::kBool : x.dtype, x.shape);
  if (x.contents && (kind == kNegate || x.dtype == DType::kBool)) {
    result.contents = x.contents;
    for (Dim& element : *result.contents) element = Dim(kind == kNot ? 1 : 0) - element;
  }
  return result;
}

void Unary::eval(const EvalContext& c) const {
  const DType dtype = c.input(0).dtype();
  with_wide_type(dtype, [&]<class T>() {
    map_blocks<T>(c, [&](std::span<T> values, std::span<const T> /*none*/) {
      for (T& x : values) {
        if constexpr (std::is_integral_v<T>) {
          x = on_integer(kind, x, dtype);
        } else {
          x = definition(kind).on_floats(x, *this);
        }
      }
    });
  });
}

Type Cast::infer(const InferContext& c) const {
  const Type& x = c.tensor(0, kNumbersOrBools);
  require(is_number_or_bool(to), "cannot cast to {}", to);
  Type result = Type::tensor(to, x.shape);
  if (is_index(to)) result.contents = x.contents;
  return result;
}

void Cast::eval(const EvalContext& c) const {
  if (saturate && is_float(to) && bit_width(to) <= 16) {
    map_blocks<double>(c, [&](std::span<double> values, std::span<const double> /*none*/) { saturate_to(to, values); });
    return;
  }
  with_wide_type(c.input(0).dtype(), [&]<class T>() { map_blocks<T>(c, [](std::span<T>, std::span<const T>) {}); });
}

bool is_result_of(Wire wire, UnaryKind kind) { return wire.op<Unary>() != nullptr && wire.op<Unary>()->kind == kind; }

}  // namespace runnel
