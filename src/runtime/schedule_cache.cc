#include "runtime/schedule_cache.h"

#include <algorithm>

namespace runnel {
namespace {

bool covers(const InputShapes& general, const InputShapes& particular) {
  const auto covers_size = [](int64_t a, int64_t b) { return a == b || a == kOpenSize; };
  return std::ranges::equal(general, particular,
                            [&](const Shape& a, const Shape& b) { return std::ranges::equal(a, b, covers_size); });
}

InputShapes open_where_they_differ(InputShapes shapes, const InputShapes& others) {
  for (size_t i = 0; i < shapes.size(); ++i) {
    for (int axis = 0; axis < shapes[i].rank(); ++axis) {
      if (shapes[i][axis] != others[i][axis]) shapes[i][axis] = kOpenSize;
    }
  }
  return shapes;
}

}  // namespace

Schedule& ScheduleCache::for_inputs(std::span<const Value> inputs, RunContext& run) {
  note_shapes(plan_, inputs, current_);
  Schedule& schedule = for_current_shapes(run);
  previous_ = current_;
  return schedule;
}

Schedule& ScheduleCache::for_current_shapes(RunContext& run) {
  if (Schedule* exact = find([&](const InputShapes& shapes) { return shapes == current_; })) return *exact;

  // Sizes that have settled get a schedule of their own, which is faster and allocates nothing.
  if (previous_.empty() || previous_ == current_) return add(current_, run);
  if (Schedule* open = find([&](const InputShapes& shapes) { return covers(shapes, current_); })) return *open;

  InputShapes opened = open_where_they_differ(current_, previous_);
  if (opened != refused_ && is_mostly_placed(plan_, opened, run)) return add(opened, run);
  refused_ = std::move(opened);
  return add(current_, run);
}

Schedule* ScheduleCache::find(FunctionRef<bool(const InputShapes&)> suits) {
  const auto found = std::ranges::find_if(schedules_, [&](const auto& each) { return suits(each->input_shapes); });
  if (found == schedules_.end()) return nullptr;
  std::rotate(schedules_.begin(), found, found + 1);
  return schedules_.front().get();
}

Schedule& ScheduleCache::add(const InputShapes& shapes, RunContext& run) {
  constexpr size_t kMostSchedules = 16;
  if (schedules_.size() == kMostSchedules) schedules_.pop_back();
  return **schedules_.insert(schedules_.begin(), specialize(plan_, shapes, run));
}

}  // namespace runnel
