#include "cli/compare.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/elements.h"
#include "base/text.h"
#include "cli/values.h"

namespace runnel::cli {
namespace {

using Difference = std::optional<std::string>;

Shape position_of(int64_t index, Shape shape) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const int64_t size = shape[axis];
    shape[axis] = index % size;
    index /= size;
  }
  return shape;
}

/// How far beyond the tolerance an element lies; 0 or less if it passes. NaN and each infinity match only themselves.
double excess(double expected, double actual, double allowed) {
  if (std::isfinite(expected) && std::isfinite(actual)) return std::abs(expected - actual) - allowed;
  return expected == actual || (std::isnan(expected) && std::isnan(actual)) ? 0 : HUGE_VAL;
}

Difference compare_floats(const Tensor& expected, const Tensor& actual, const Tolerance& tolerance) {
  const std::vector<double> wanted = widen<double>(expected);
  std::vector<double> found = widen<double>(actual);
  const auto allowed = [&](int64_t i) { return tolerance.absolute + tolerance.relative * std::abs(wanted[i]); };
  int64_t count = 0;
  int64_t worst = 0;
  double worst_excess = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (tolerance.clamp_to_pixels) found[i] = std::clamp(found[i], 0.0, 255.0);
    const double beyond = excess(wanted[i], found[i], allowed(i));
    if (beyond > 0) ++count;
    if (beyond > worst_excess) {
      worst = i;
      worst_excess = beyond;
    }
  }
  if (count == 0) return std::nullopt;
  return fmt::format(
      "{} of {} elements differ; the worst is at {}: expected {:.8g}, got {:.8g} (off by {:.3g}, allowed {:.3g})",
      count, expected.size(), position_of(worst, expected.shape()), wanted[worst], found[worst],
      std::abs(wanted[worst] - found[worst]), allowed(worst));
}

template <class Elements>
Difference compare_exactly(const Tensor& expected, const Tensor& actual, const Elements& wanted,
                           const Elements& found) {
  const auto distance = [&](int64_t i) -> double {
    if constexpr (Wide<typename Elements::value_type>) {
      return std::abs(static_cast<double>(wanted[i]) - static_cast<double>(found[i]));
    }
    return 0;
  };
  int64_t count = 0;
  int64_t worst = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (wanted[i] == found[i]) continue;
    if (++count == 1 || distance(i) > distance(worst)) worst = i;
  }
  if (count == 0) return std::nullopt;
  return fmt::format("{} of {} elements differ; the worst is at {}: expected {}, got {}", count, expected.size(),
                     position_of(worst, expected.shape()), element_text(expected, worst), element_text(actual, worst));
}

/// Both are dense.
Difference compare_tensors(const Tensor& expected, const Tensor& actual, const Tolerance& tolerance) {
  if (expected.dtype() != actual.dtype() || expected.shape() != actual.shape()) {
    return fmt::format("expected {}, got {}", expected, actual);
  }
  switch (family_of(expected.dtype())) {
    case TypeFamily::kFloat:
    case TypeFamily::kComplex: return compare_floats(as_reals(expected), as_reals(actual), tolerance);
    case TypeFamily::kString:
      return compare_exactly(expected, actual, expected.values<std::string>(), actual.values<std::string>());
    default: return compare_exactly(expected, actual, widen<int64_t>(expected), widen<int64_t>(actual));
  }
}

Difference compare_maps(const Map& expected, const Map& actual, const Tolerance& tolerance) {
  if (expected.keys.dtype() != actual.keys.dtype() || expected.keys.size() != actual.keys.size()) {
    return fmt::format("expected the keys {}, got {}", expected.keys, actual.keys);
  }
  std::map<std::string, int64_t> positions;
  for (int64_t i = 0; i < actual.keys.size(); ++i) positions[element_text(actual.keys, i)] = i;
  for (int64_t i = 0; i < expected.keys.size(); ++i) {
    const std::string key = element_text(expected.keys, i);
    if (!positions.contains(key)) return fmt::format("the key {} is missing", key);
    const Tensor found = actual.values.strided({}, {}, positions[key]);
    if (const Difference difference = compare_tensors(expected.values.strided({}, {}, i), found, tolerance)) {
      return fmt::format("key {}: {}", key, *difference);
    }
  }
  return std::nullopt;
}

}  // namespace

Difference find_difference(const Value& expected, const Value& actual, const Tolerance& tolerance) {
  const bool is_sequence = expected.kind() == Value::Kind::kSequence;
  if (expected.kind() != actual.kind() || (is_sequence && expected.sequence().size() != actual.sequence().size())) {
    return fmt::format("expected {}, got {}", expected, actual);
  }
  if (expected.is_tensor()) return compare_tensors(expected.tensor().dense(), actual.tensor().dense(), tolerance);
  if (expected.kind() == Value::Kind::kMap) return compare_maps(expected.map(), actual.map(), tolerance);
  for (size_t i = 0; is_sequence && i < expected.sequence().size(); ++i) {
    if (const Difference difference = find_difference(expected.sequence()[i], actual.sequence()[i], tolerance)) {
      return fmt::format("item {}: {}", i, *difference);
    }
  }
  return std::nullopt;
}

}  // namespace runnel::cli
