// AVX2 without VNNI multiplies bytes into 16 bits, which saturate unless the weights are small. The steps of a panel of
// codes are therefore sorted into grades when it is packed, and each takes the cheapest way that is exact.
#pragma once

#include <cstdint>

namespace runnel::cpu {

/// How one panel was sorted. The steps of grade 0 are large: some codes would saturate them. Those of a higher grade
/// come in groups of 1, 2, 4 or 8, whose products can be added up in 16 bits.
template <class Word>
struct GradesOf {
  static constexpr int64_t kColumns = 16;
  static constexpr int kCount = 5;

  static constexpr int64_t group_size(int grade) { return (1 << grade) / 2; }
  static constexpr int64_t size(int64_t steps) { return kColumns + kCount + steps; }

  Word* words = nullptr;

  /// For each column, what `FlippedDot` leaves out of the large steps.
  Word* shortfalls() const { return words; }
  /// The steps of each grade.
  Word* counts() const { return words + kColumns; }
  /// Which word of a row of `a` each step takes.
  Word* places() const { return words + kColumns + kCount; }
};

using Grades = GradesOf<const uint32_t>;

}  // namespace runnel::cpu
