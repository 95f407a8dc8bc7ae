#include "cpu/formats/grading.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "base/range.h"

namespace runnel::cpu {
namespace {

constexpr int64_t kWord = 4;
constexpr int64_t kLanes = Grades::kColumns / 2;

std::span<const int8_t> weights_of(ConstRows panel, int64_t step) {
  return {reinterpret_cast<const int8_t*>(panel.row(step)), static_cast<size_t>(panel.stride * kWord)};
}

/// For each 16-bit sum, the total of its positive weights and that of its negative ones.
class Load {
 public:
  explicit Load(std::span<const int8_t> weights) {
    std::array<int16_t, kSums> pairs{};
    std::memcpy(pairs.data(), weights.data(), weights.size());
    for (int64_t i = 0; i < kSums; ++i) {
      const int16_t first = static_cast<int8_t>(pairs[i]);
      const auto second = static_cast<int16_t>(pairs[i] >> 8);
      const auto positive = static_cast<int16_t>(std::max<int16_t>(first, 0) + std::max<int16_t>(second, 0));
      totals_[i] = positive;
      totals_[kSums + i] = static_cast<int16_t>(positive - first - second);
    }
  }

  Load operator+(const Load& other) const {
    Load sum = *this;
    for (int64_t i = 0; i < 2 * kSums; ++i) sum.totals_[i] = static_cast<int16_t>(totals_[i] + other.totals_[i]);
    return sum;
  }

  /// Whether no codes can overflow the sums.
  bool is_safe() const { return is_safe_among(0, kSums); }
  bool is_safe_in(int64_t vector) const { return is_safe_among(vector * kSums / 2, kSums / 2); }

 private:
  static constexpr int64_t kSums = 2 * Grades::kColumns;

  bool is_safe_among(int64_t first, int64_t count) const {
    int16_t most = 0;
    for (int64_t i = first; i < first + count; ++i) most = std::max(most, std::max(totals_[i], totals_[kSums + i]));
    return most <= INT16_MAX / UINT8_MAX;
  }

  std::array<int16_t, 2 * kSums> totals_;
};

struct Group {
  Load load;
  std::array<uint32_t, group_size(kInEights)> steps;
};

/// Takes out the groups of that size that are safe with a near neighbour, and returns them joined.
std::vector<Group> join_pairs(std::vector<Group>& groups, int64_t size) {
  constexpr int64_t kReach = 8;
  std::vector<Group> joined;
  joined.reserve(groups.size() / 2);
  auto unmatched_end = groups.begin();
  for (const Group& group : groups) {
    const auto nearest = unmatched_end - std::min<int64_t>(kReach, unmatched_end - groups.begin());
    const auto match =
        std::find_if(nearest, unmatched_end, [&](const Group& other) { return (other.load + group.load).is_safe(); });
    if (match == unmatched_end) {
      *unmatched_end++ = group;
      continue;
    }
    joined.push_back({match->load + group.load, match->steps});
    std::copy_n(group.steps.begin(), size, joined.back().steps.begin() + size);
    unmatched_end = std::copy(match + 1, unmatched_end, match);
  }
  groups.erase(unmatched_end, groups.end());
  return joined;
}

void sort_places(ConstRows panel, int64_t steps, GradesOf<uint32_t> grades) {
  std::array<std::vector<uint32_t>, kGradeCount> places;
  std::vector<Group> groups;
  groups.reserve(steps);
  for (uint32_t step = 0; step < steps; ++step) {
    const Load load(weights_of(panel, step));
    if (load.is_safe()) {
      groups.push_back({load, {step}});
    } else {
      places[load.is_safe_in(1) ? kFirstLarge : load.is_safe_in(0) ? kSecondLarge : kBothLarge].push_back(step);
    }
  }
  for (int grade = kAlone; grade < kGradeCount; ++grade) {
    const int64_t size = group_size(grade);
    std::vector<Group> joined = grade < kInEights ? join_pairs(groups, size) : std::vector<Group>();
    for (const Group& group : groups) std::copy_n(group.steps.begin(), size, std::back_inserter(places[grade]));
    groups = std::move(joined);
  }
  std::ranges::transform(places, grades.counts(), &std::vector<uint32_t>::size);
  uint32_t* next = grades.places();
  for (const std::vector<uint32_t>& of_grade : places) next = std::ranges::copy(of_grade, next).out;
}

void add_shortfalls(ConstRows panel, Range steps, int64_t vector, GradesOf<uint32_t> grades) {
  if (vector * kLanes >= panel.stride) return;
  std::array<uint32_t, kLanes * kWord> by_byte{};
  for (int64_t step = steps.begin; step < steps.end; ++step) {
    const int8_t* weights = &weights_of(panel, step)[vector * by_byte.size()];
    for (size_t i = 0; i < by_byte.size(); ++i) by_byte[i] += weights[i] * (weights[i] < 0 ? 127 : 128);
  }
  for (size_t i = 0; i < by_byte.size(); ++i) grades.shortfalls()[vector * kLanes + i / kWord] += by_byte[i];
}

}  // namespace

void grade_as_large(ConstRows panel, int64_t steps, GradesOf<uint32_t> grades) {
  for (const int64_t vector : {0, 1}) add_shortfalls(panel, {0, steps}, vector, grades);
}

void grade_steps(Rows panel, int64_t steps, GradesOf<uint32_t> grades) {
  sort_places(panel, steps, grades);
  const std::vector<float> unsorted(panel.data, panel.row(steps));
  for (int64_t step = 0; step < steps; ++step) {
    std::memcpy(panel.row(step), &unsorted[grades.places()[step] * panel.stride], panel.stride * kWord);
  }
  const uint32_t* counts = grades.counts();
  const Range both_large{counts[kFirstLarge], counts[kFirstLarge] + counts[kBothLarge]};
  add_shortfalls(panel, {0, both_large.end}, 0, grades);
  add_shortfalls(panel, {both_large.begin, both_large.end + counts[kSecondLarge]}, 1, grades);
}

}  // namespace runnel::cpu
