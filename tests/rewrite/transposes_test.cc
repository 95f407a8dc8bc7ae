#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/normalize.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "rewrite/outcome.h"

namespace runnel::test {
namespace {

/// A channels-last image, seen as [2, 5, 3, 4].
Wire first(Example& e) { return move_axis(e.input({2, 3, 4, 5}), -1, 1); }
Wire last(Wire x) { return move_axis(x, 1, -1); }
Wire swapped(Wire x) { return transpose(x, {1, 0}); }

TEST(SinkTranspose, CancelsAcrossOperators) {
  expect_outcomes({
      {"unary and cast", [](Example& e) { return last(cast(-first(e), DType::kFloat64)); }, "negate Cast"},
      {"two images", [](Example& e) { return last(first(e) + first(e)); }, "add"},
      {"constant for each channel", [](Example& e) { return last(first(e) * e.weights({5, 1, 1})); }, "multiply"},
      {"select", [](Example& e) { return last(select(e.input({}, 1, DType::kBool), first(e), first(e))); }, "Select"},
      {"concat", [](Example& e) { return last(concat({first(e), first(e)}, 1)); }, "Concat"},
      {"slice", [](Example& e) { return last(slice(first(e), 1, 1, 4, 2)); }, "Slice"},
      {"softmax", [](Example& e) { return last(softmax(first(e), 1)); }, "Softmax"},
      {"reduce", [](Example& e) { return last(reduce(ReduceKind::kMax, first(e), {1, 3})); }, "Reduce"},
      {"resize", [](Example& e) { return last(emit(Resize{.axes = {1, 3}}, {first(e), e.graph->sizes({7, 9})})); },
       "Resize"},
      {"gather", [](Example& e) { return last(gather(first(e), e.graph->sizes({4, 0}), 1)); }, "Gather"},
      {"pad",
       [](Example& e) {
         return last(emit(Pad{}, {first(e), e.graph->sizes({0, 1, 2, 3, 4, 5, 6, 7}), e.weights({})}));
       },
       "Pad"},
      {"reshape that joins pixels", [](Example& e) { return last(reshape(first(e), {2, 5, 12})); }, "Reshape"},
      {"reshape that splits channels",
       [](Example& e) { return transpose(reshape(move_axis(e.input({2, 3, 6}), -1, 1), {2, 2, 3, 3}), {0, 3, 1, 2}); },
       "Reshape"},
      {"reshape that adds an axis", [](Example& e) { return last(unsqueeze(first(e), {2})); }, "Reshape"},
  });
}

TEST(SinkTranspose, StopsWhereItWouldBeWrongOrCostMore) {
  expect_outcomes({
      {"reshape that mixes channels with pixels", [](Example& e) { return reshape(first(e), {2, 60}); },
       "Transpose Reshape"},
      {"reshape of equal sizes", [](Example& e) { return reshape(swapped(e.input({4, 4})), {2, 8}); },
       "Transpose Reshape"},
      {"gather that adds an axis", [](Example& e) { return gather(first(e), e.weights({2, 2}, 4, DType::kInt64), 1); },
       "Transpose Gather"},
      {"partner in the other order", [](Example& e) { return swapped(e.input({3, 3})) + e.input({3, 3}); },
       "Transpose add"},
  });
}

TEST(SinkTranspose, BecomesAReshapeIfItMovesNothing) {
  expect_outcomes({
      {"one pixel", [](Example& e) { return move_axis(e.input({2, 1, 1, 5}), -1, 1); }, "Reshape"},
      {"pixels that may be many", [](Example& e) { return move_axis(e.free_input({2, 1, 1, 5}), -1, 1); }, "Transpose"},
  });
}

}  // namespace
}  // namespace runnel::test
