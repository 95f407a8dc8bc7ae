// AVX2 without VNNI multiplies bytes into 16 bits, which saturate unless the weights are small. The steps of a panel of
// codes are therefore sorted into grades when it is packed, and each takes the cheapest way that is exact.
#pragma once

#include <cstdint>

#include "base/range.h"

namespace runnel::cpu {

/// A vector of weights is large if some codes would saturate its sums. Steps without one come in groups, whose products
/// can be added up in 16 bits.
enum Grade : uint8_t { kFirstLarge, kBothLarge, kSecondLarge, kAlone, kInTwos, kInFours, kInEights, kGradeCount };

constexpr int64_t group_size(int grade) { return grade <= kAlone ? 1 : 1 << (grade - kAlone); }

/// How one panel was sorted.
template <class Word>
struct GradesOf {
  static constexpr int64_t kColumns = 16;

  static constexpr int64_t size(int64_t steps) { return kColumns + kGradeCount + steps; }

  Word* words = nullptr;

  /// For each column, what `FlippedDot` leaves out where its vector is large.
  Word* shortfalls() const { return words; }
  /// The steps of each grade.
  Word* counts() const { return words + kColumns; }
  /// Which word of a row of `a` each step takes.
  Word* places() const { return words + kColumns + kGradeCount; }
};

using Grades = GradesOf<const uint32_t>;

/// What a product works out once for all the tiles that go through a graded panel. It lies in scratch memory.
struct GradePlan {
  static constexpr int64_t kEndSlots = 8;
  static constexpr int64_t kReadiedFloats = 2 * Grades::kColumns;

  static constexpr int64_t head_floats(int64_t steps) { return round_up(2 * (kEndSlots + steps), Grades::kColumns); }
  static constexpr int64_t floats(int64_t steps) { return head_floats(steps) + steps * kReadiedFloats; }

  float* memory = nullptr;

  /// The step that follows each grade.
  int64_t* ends() const { return reinterpret_cast<int64_t*>(memory); }
  /// Where in a row of `a` each step's word lies.
  int64_t* starts() const { return ends() + kEndSlots; }
  /// The steps with a large vector, as `FlippedDot` takes them.
  float* readied(int64_t steps) const { return memory + head_floats(steps); }
};

}  // namespace runnel::cpu
