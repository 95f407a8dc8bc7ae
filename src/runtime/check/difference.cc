#include "runtime/check/difference.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <random>

#include "base/elements.h"
#include "base/text.h"

namespace runnel::check {
namespace {

/// The gap between 1 and the next number of a floating-point type.
double epsilon_of(DType dtype) {
  double gap = 1;
  while (only_element<double>(tensor_of<double>(dtype, {}, {1 + gap / 2})) == 1 + gap / 2 && gap > DBL_EPSILON) {
    gap /= 2;
  }
  return gap;
}

void add_error(double expected, double error, Difference& total) {
  total.squared_expected += expected * expected;
  total.squared_error += error * error;
  total.largest = std::max(total.largest, error);
  total.unequal += error != 0 ? 1 : 0;
}

void add_floats(const std::vector<double>& expected, const std::vector<double>& actual, Difference& total) {
  for (size_t i = 0; i < expected.size(); ++i) {
    total.expected_not_finite += std::isfinite(expected[i]) ? 0 : 1;
    total.actual_not_finite += std::isfinite(actual[i]) ? 0 : 1;
    const double error = std::abs(actual[i] - expected[i]);
    if (std::isfinite(error)) add_error(expected[i], error < FLT_MIN ? 0 : error, total);  // Runs flush denormals.
  }
}

void add_integers(const std::vector<int64_t>& expected, const std::vector<int64_t>& actual, Difference& total) {
  for (size_t i = 0; i < expected.size(); ++i) {
    const auto [low, high] = std::minmax(expected[i], actual[i]);
    const uint64_t error = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
    add_error(static_cast<double>(expected[i]), static_cast<double>(error), total);
  }
}

/// Strings and complex numbers are only ever equal or not.
bool is_same_element(const Tensor& a, const Tensor& b, int64_t index) {
  if (a.dtype() == DType::kString) return a.data<std::string>()[index] == b.data<std::string>()[index];
  const size_t size = element_size(a.dtype());
  return std::memcmp(a.data() + index * size, b.data() + index * size, size) == 0;
}

void add_tensors(const Tensor& expected, const Tensor& actual, Difference& total) {
  total.has_same_form &= expected.dtype() == actual.dtype() && expected.shape() == actual.shape();
  if (!total.has_same_form) return;
  total.dtype = expected.dtype();
  total.elements += expected.size();
  if (is_float(total.dtype)) return add_floats(widen<double>(expected), widen<double>(actual), total);
  if (is_number_or_bool(total.dtype)) return add_integers(widen<int64_t>(expected), widen<int64_t>(actual), total);
  for (int64_t i = 0; i < expected.size(); ++i) add_error(1, is_same_element(expected, actual, i) ? 0 : 1, total);
}

void add_values(const Value& expected, const Value& actual, Difference& total) {
  total.has_same_form &= expected.kind() == actual.kind();
  if (!total.has_same_form) return;
  switch (expected.kind()) {
    case Value::Kind::kTensor: return add_tensors(expected.tensor().dense(), actual.tensor().dense(), total);
    case Value::Kind::kMap:
      total.has_same_form &= measure(expected.map().keys, actual.map().keys).unequal == 0;
      return add_values(expected.map().values, actual.map().values, total);
    case Value::Kind::kSequence:
      total.has_same_form &= expected.sequence().size() == actual.sequence().size();
      for (size_t i = 0; total.has_same_form && i < expected.sequence().size(); ++i) {
        add_values(expected.sequence()[i], actual.sequence()[i], total);
      }
      return;
    case Value::Kind::kNone: return;
  }
}

/// A value that lies on the boundary between two codes may round to either. Few values lie there.
bool is_rounding_of_codes(const Difference& difference) {
  constexpr int64_t kElementsForEachMiss = 50;
  return difference.largest <= 1 && difference.unequal <= 1 + difference.elements / kElementsForEachMiss;
}

}  // namespace

double Difference::relative() const { return squared_error == 0 ? 0 : std::sqrt(squared_error / squared_expected); }

Difference measure(const Value& expected, const Value& actual) {
  Difference total;
  add_values(expected, actual, total);
  return total;
}

bool is_rounding(const Difference& difference, Precision precision) {
  constexpr double kFullTolerance = 1e-4;
  constexpr double kFastTolerance = 1e-2;
  constexpr int kWidestCode = 16;
  if (!difference.is_measurable()) return false;
  if (difference.unequal == 0) return true;
  if (is_integer(difference.dtype)) {
    return bit_width(difference.dtype) <= kWidestCode && is_rounding_of_codes(difference);
  }
  const double tolerance = precision == Precision::kFull ? kFullTolerance : kFastTolerance;
  return is_float(difference.dtype) && difference.relative() <= std::max(tolerance, epsilon_of(difference.dtype));
}

Value disturbed(const Value& value, int sign) {
  constexpr double kLeastShare = 4 * FLT_EPSILON;
  if (!value.is_tensor() || !is_float(value.dtype())) return value;
  const double share = sign * std::max(kLeastShare, epsilon_of(value.dtype()));
  std::vector<double> elements = widen<double>(value.tensor());
  std::minstd_rand random;
  std::bernoulli_distribution grows;
  for (double& element : elements) element *= grows(random) ? 1 + share : 1 - share;
  return tensor_of(value.dtype(), value.shape(), elements);
}

std::string to_string(const Difference& difference) {
  if (!difference.has_same_form) return "another type or shape";
  if (!difference.is_measurable()) return fmt::format("NaN or infinity in {} elements", difference.actual_not_finite);
  if (difference.unequal == 0) return "equal";
  if (is_float(difference.dtype)) {
    return fmt::format("relative error {:.1e}, largest {:.1e}", difference.relative(), difference.largest);
  }
  const std::string size = is_integer(difference.dtype) ? fmt::format(", by up to {}", difference.largest) : "";
  return fmt::format("{} of {} elements differ{}", difference.unequal, difference.elements, size);
}

}  // namespace runnel::check
