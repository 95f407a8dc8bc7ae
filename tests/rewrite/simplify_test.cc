#include <cmath>

#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "rewrite/outcome.h"
#include "rewrite/rules.h"
#include "support/errors.h"
#include "support/runner.h"

namespace runnel::test {
namespace {

using enum UnaryKind;
using enum BinaryKind;

Wire pad(Wire x, const Dims& amounts) { return emit(Pad{}, {x, x.graph().sizes(amounts), scalar_like(x, 0)}); }
Wire with_number(BinaryKind kind, Wire x, double number) { return binary(kind, x, scalar_like(x, number)); }
Wire integers(Example& e) { return e.input({9}, 5, DType::kInt32); }

TEST(Simplify, DropsOnlyMovesThatChangeNothing) {
  expect_outcomes({
      {"whole slice", [](Example& e) { return slice(e.free_input({4}), 0, 0, INT64_MAX); }, ""},
      {"reversal", [](Example& e) { return slice(e.input({4}), 0, -1, INT64_MIN, -1); }, "Slice"},
      {"slice that may cut", [](Example& e) { return slice(e.free_input({4}), 0, 0, 4); }, "Slice"},
      {"sum of one", [](Example& e) { return reduce(ReduceKind::kSum, e.input({1, 3}), {0}); }, ""},
      {"sum of none", [](Example& e) { return reduce(ReduceKind::kSum, e.input({0, 3}), {0}); }, "Reduce"},
      {"idle broadcast", [](Example& e) { return emit(Broadcast{}, {e.input({3}), e.graph->sizes({1})}); }, ""},
      {"idle pad", [](Example& e) { return pad(e.input({3}), {0, 0}); }, ""},
      {"pad that shifts", [](Example& e) { return pad(e.input({3}), {1, -1}); }, "Pad"},
      {"idle cast", [](Example& e) { return emit(Cast{DType::kFloat32}, {e.input({3})}); }, ""},
      {"cast there and back", [](Example& e) { return cast(cast(e.input({3}), DType::kFloat16), DType::kFloat32); },
       "Cast Cast"},
      {"empty part", [](Example& e) { return concat({e.input({0, 2}), e.input({3, 2})}, 0); }, ""},
      {"part that may be empty", [](Example& e) { return concat({e.free_input({0, 2}), e.input({3, 2})}, 0); },
       "Concat"},
  });
}

TEST(Simplify, MergesRunsOfOneOperator) {
  expect_outcomes({
      {"reshapes", [](Example& e) { return reshape(reshape(e.input({2, 6}), {3, 4}), {12}); }, "Reshape"},
      {"reshape that copies a size",
       [](Example& e) {
         return emit(Reshape{.zero_copies = true}, {reshape(e.input({2, 6}), {3, 4}), e.graph->sizes({0, 2, 2})});
       },
       "Reshape"},
      {"transposes", [](Example& e) { return transpose(transpose(e.input({2, 3, 4}), {1, 2, 0}), {0, 2, 1}); },
       "Transpose"},
      {"transposes that cancel", [](Example& e) { return move_axis(move_axis(e.input({3, 3, 3}), 0, 2), 2, 0); }, ""},
      {"bounds", [](Example& e) { return with_number(kMin, with_number(kMax, e.input({9}), -0.25), 0.5); }, "clamp"},
      {"bounds that cross", [](Example& e) { return unary(kClamp, unary(kClamp, e.input({9}), -1, 0), 0.5, 2); },
       "clamp"},
      {"bound that is no number", [](Example& e) { return with_number(kMax, e.input({9}), NAN); }, "max"},
      {"bound on integers", [](Example& e) { return with_number(kMax, integers(e), 1); }, "max"},
  });
}

TEST(Simplify, TakesOneIndexAsAView) {
  expect_outcomes({
      {"last", [](Example& e) { return gather(e.input({3, 4}), e.graph->size(-1), 1); }, "Slice Reshape"},
      {"first from the end", [](Example& e) { return gather(e.input({3, 4}), e.graph->sizes({-3}), 0); }, "Slice"},
      {"of a free axis", [](Example& e) { return gather(e.free_input({3, 4}), e.graph->size(1), 0); }, "Gather"},
  });
}

TEST(Simplify, StillRefusesAnIndexPastTheEnd) {
  for (const int64_t index : {3, -4}) {
    Example e;
    e.graph->set_outputs({gather(e.input({3}), e.graph->size(index), 0)});
    EXPECT_THAT([&] { Runner(optimize(e.graph, false)).run(e.inputs); }, fails_with("outside an axis of size 3"));
  }
}

TEST(Simplify, RespellsArithmetic) {
  expect_outcomes({
      {"identities", [](Example& e) { return with_number(kPower, (e.input({3}) * 1 + 0) / 1 - 0, 1); }, ""},
      {"nearly one", [](Example& e) { return e.input({3}) * 1.000001; }, "multiply"},
      {"one that adds an axis",
       [](Example& e) { return e.input({3}) * with_rank(e.graph->scalar(DType::kFloat32, 1), 2); }, "multiply"},
      {"from zero", [](Example& e) { return e.graph->scalar(DType::kFloat32, 0) - e.input({3}); }, "subtract"},
      {"square", [](Example& e) { return with_number(kPower, integers(e), 2); }, "multiply"},
      {"cube", [](Example& e) { return with_number(kPower, e.input({3}), 3); }, "multiply multiply"},
      {"root", [](Example& e) { return with_number(kPower, e.input({9}), 0.5); }, "sqrt"},
      {"reciprocal", [](Example& e) { return e.graph->scalar(DType::kFloat32, 1) / e.input({3}); }, "reciprocal"},
      {"integer quotient", [](Example& e) { return e.graph->scalar(DType::kInt32, 1) / (integers(e) + 5); },
       "add divide"},
  });
}

TEST(Widen, RoundsOnlyWhereTheModelSays) {
  expect_outcomes(
      {
          {"formula", [](Example& e) { return unary(kTanh, e.input({9}, 1, DType::kFloat16) + 2) * 3; },
           "Cast add tanh multiply Cast"},
          {"move between sums", [](Example& e) { return slice(e.input({9}, 1, DType::kBfloat16) + 2, 0, 1, 5) + 3; },
           "Cast add Slice add Cast"},
          {"table of embeddings",
           [](Example& e) { return gather(e.weights({90, 9}, 1, DType::kFloat16), integers(e), 0); }, "Gather"},
          {"stated cast", [](Example& e) { return cast(cast(e.input({9}), DType::kFloat16) + 2, DType::kFloat32); },
           "Cast Cast add"},
      },
      {.relative = 1e-2});
}

}  // namespace
}  // namespace runnel::test
