#include "support/compare.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "base/text.h"

namespace runnel::test {
namespace {

/// Sums of squares over one part of a tensor, in a type that holds the square of any float64.
struct Deviation {
  long double error = 0;
  long double norm = 0;
  double count = 0;
  size_t worst = 0;  // The element that is furthest off.
  double worst_error = 0;
};

size_t part_of(size_t element, size_t columns, Tolerance::Parts parts) {
  switch (parts) {
    case Tolerance::Parts::kRows: return element / columns;
    case Tolerance::Parts::kColumns: return element % columns;
    case Tolerance::Parts::kElements: return element;
    case Tolerance::Parts::kWhole: break;
  }
  return 0;
}

}  // namespace

testing::AssertionResult is_close(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return testing::AssertionFailure() << fmt::format("got {}, expected {}", actual, expected);
  }
  const std::vector<double> got = widen<double>(actual);
  const std::vector<double> wanted = widen<double>(expected);
  const auto failure_at = [&](size_t i) {
    return testing::AssertionFailure() << fmt::format("element {} of {} is {}, expected {}", i, actual, got[i],
                                                      wanted[i]);
  };

  if (is_integer(actual.dtype()) && tolerance.relative == 0 && tolerance.absolute == 0) {
    const std::vector<int64_t> bits = widen<int64_t>(actual);  // Of which a float64 holds only 53.
    const auto differing = std::ranges::mismatch(bits, widen<int64_t>(expected)).in1;
    if (differing != bits.end()) return failure_at(differing - bits.begin());
  }

  const size_t columns = expected.rank() == 0 ? 1 : expected.dim(-1);
  std::vector<Deviation> parts;
  for (size_t i = 0; i < got.size(); ++i) {
    const double difference = std::abs(got[i] - wanted[i]);
    if (!std::isfinite(difference)) {
      if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
      return failure_at(i);
    }
    const size_t index = part_of(i, columns, tolerance.parts);
    if (index >= parts.size()) parts.resize(index + 1);
    Deviation& part = parts[index];
    part.error += static_cast<long double>(difference) * difference;
    part.norm += static_cast<long double>(wanted[i]) * wanted[i];
    ++part.count;
    if (difference > part.worst_error) {
      part.worst = i;
      part.worst_error = difference;
    }
  }
  for (const Deviation& part : parts) {
    const long double allowed = tolerance.relative * std::sqrt(part.norm) + tolerance.absolute * std::sqrt(part.count);
    if (std::sqrt(part.error) <= allowed) continue;
    return failure_at(part.worst) << fmt::format("; the relative error is {:.2g}", std::sqrt(part.error / part.norm));
  }
  return testing::AssertionSuccess();
}

}  // namespace runnel::test
