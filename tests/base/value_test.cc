#include "runnel/value.hpp"

#include <gtest/gtest.h>

#include "base/strided.h"

namespace runnel::test {
namespace {

/// As a classifier gives them: the same keys in each, and one row of the scores.
Value maps_sharing_memory() {
  const Tensor keys = Tensor::of<int64_t>({7, 8}, {2});
  const Tensor scores = Tensor::of<float>({1, 2, 3, 4}, {4});
  std::vector<Value> maps;
  for (const int64_t first : {0, 2}) {
    maps.emplace_back(Map{keys, view_of(scores, Layout::of(scores).sliced(0, first, 2))});
  }
  return Value(std::move(maps));
}

TEST(Value, HoldsMapsAloneUntilAnyPartIsShared) {
  const struct {
    const char* name;
    Value (*share)(const Value&);
  } cases[] = {
      {"the sequence", [](const Value& maps) { return maps; }},
      {"a map", [](const Value& maps) { return maps.sequence()[1]; }},
      {"keys", [](const Value& maps) { return Value(maps.sequence()[1].map().keys); }},
      {"values", [](const Value& maps) { return Value(maps.sequence()[0].map().values); }},
  };
  for (const auto& c : cases) {
    const Value maps = maps_sharing_memory();
    EXPECT_TRUE(maps.holds_maps_alone());
    const Value shared = c.share(maps);
    EXPECT_FALSE(maps.holds_maps_alone()) << c.name;
  }
}

}  // namespace
}  // namespace runnel::test
