#include <algorithm>
#include <cmath>

#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalize.h"
#include "ops/views.h"
#include "rewrite/outcome.h"
#include "rewrite/rules.h"
#include "support/runner.h"

namespace runnel::test {
namespace {

Wire heads(Example& e, int64_t count = 3) { return e.input({2, count, 5, 4}); }

Wire scores(Wire queries, Wire keys) { return matmul(queries, move_axis(keys, -1, -2)); }

Wire scores(Example& e) {
  const Wire queries = heads(e);
  return scores(queries, heads(e));
}

Wire attend(Example& e, Wire scores, int axis = -1) { return matmul(softmax(scores, axis), heads(e)); }

/// Attention over projections of `x` and `memory`, [batch, positions, 12].
Wire projected(Example& e, Wire x, Wire memory) {
  const auto project = [&](Wire source, bool has_bias) {
    Wire y = matmul(source, e.weights({12, 12}));
    if (has_bias) y = y + e.weights({12});
    return transpose(reshape(y, {y.dim(0), y.dim(1), 3, 4}), {0, 2, 1, 3});
  };
  const Wire queries = project(x, true);
  const Wire weights = softmax(scores(queries, project(memory, false)), -1);
  return transpose(matmul(weights, project(memory, true)), {0, 2, 1, 3});
}

Wire filled(Example& e, Wire scores, double fill) {
  return select(e.input({5, 5}, 1, DType::kBool), scalar_like(scores, fill), scores);
}

constexpr const char* kFused = "Transpose Transpose Transpose Attention Transpose";

TEST(RecogniseAttention, TakesScalesAndMasks) {
  expect_outcomes({
      {"plain", [](Example& e) { return attend(e, scores(e)); }, kFused},
      {"scaled and masked", [](Example& e) { return attend(e, e.input({2, 1, 1, 5}) + scores(e) / 2); }, kFused},
      {"scaled operands", [](Example& e) { return attend(e, scores(heads(e) * 0.5, heads(e) * -3)); }, kFused},
      {"guarded against NaN",
       [](Example& e) {
         const Wire weights = softmax(scores(e) + e.feed(Tensor::of<float>({0, -HUGE_VALF}, {2, 1, 1, 1})), -1);
         return matmul(select(unary(UnaryKind::kIsNan, weights), scalar_like(weights, 0), weights), heads(e));
       },
       kFused},
      {"filled", [](Example& e) { return attend(e, filled(e, scores(e) / 2, -HUGE_VAL)); },
       "Select Transpose Transpose Transpose Reshape Attention Transpose"},
      {"filled and masked", [](Example& e) { return attend(e, filled(e, scores(e), -3e38) + e.input({2, 1, 1, 5})); },
       "Select add Transpose Transpose Transpose Attention Transpose"},
      {"one head of queries", [](Example& e) { return attend(e, scores(heads(e, 1), heads(e))); },
       "Broadcast Transpose Transpose Transpose Attention Transpose"},
      {"three axes",
       [](Example& e) {
         const Wire x = e.input({2, 5, 4});
         return matmul(softmax(scores(x, x), -1), x);
       },
       "Reshape Attention Reshape"},
  });
}

TEST(RecogniseAttention, LeavesOtherFormulas) {
  expect_outcomes({
      {"softmax over the queries", [](Example& e) { return attend(e, scores(e), -2); },
       "Transpose MatMul Softmax MatMul"},
      {"logarithm", [](Example& e) { return matmul(softmax(scores(e), -1, true), heads(e)); },
       "Transpose MatMul Softmax MatMul"},
      {"a fill that scores would show through", [](Example& e) { return attend(e, filled(e, scores(e), -2)); },
       "Transpose MatMul Select Softmax MatMul"},
      {"scaled mask", [](Example& e) { return attend(e, (scores(e) + e.input({5})) * 2); },
       "Transpose MatMul add multiply Softmax MatMul"},
      {"mask that adds queries",
       [](Example& e) { return attend(e, scores(e.input({2, 3, 1, 4}), heads(e)) + e.input({6, 5})); },
       "Transpose MatMul add Softmax MatMul"},
      {"weights used again",
       [](Example& e) {
         const Wire weights = softmax(scores(e), -1);
         return matmul(weights, e.input({2, 3, 5, 5})) + weights;
       },
       "Transpose MatMul Softmax MatMul add"},
  });
}

/// Six heads of queries on three of keys and values, which get a new axis at `axis` to be repeated along.
Wire grouped(Example& e, int axis) {
  const auto repeated = [&] {
    const Wire once = unsqueeze(heads(e), {axis});
    Dims shape = once.shape();
    shape[axis] = 2;
    return reshape(broadcast_to(once, shape), {2, 6, 5, 4});
  };
  const Wire queries = heads(e, 6);
  const Wire weights = softmax(scores(queries, repeated()), -1);
  return matmul(weights, repeated());
}

TEST(RecogniseAttention, SharesRepeatedHeads) {
  expect_outcomes({
      {"each head twice", [](Example& e) { return grouped(e, 2); }, kFused},
      {"all heads, and all again", [](Example& e) { return grouped(e, 1); },
       "Reshape Broadcast Reshape Reshape Broadcast Reshape Transpose Transpose Transpose Attention Transpose"},
      {"one head for all",
       [](Example& e) {
         const Wire x = heads(e, 1);
         return matmul(softmax(scores(heads(e), x), -1), x);
       },
       "Transpose Reshape Attention Transpose"},
  });
}

TEST(RecogniseAttention, MakesOneMaskForAllLayers) {
  Example e;
  const Wire allowed = e.input({2, 1, 5, 9}, 1, DType::kBool);
  const auto layer = [&](int64_t first) {
    const Wire product = scores(e);
    const Wire mask = select(slice(allowed, 3, first, first + 5), scalar_like(product, 0), scalar_like(product, -9));
    return attend(e, product + mask);
  };
  e.graph->set_outputs({layer(0) + layer(2)});
  const auto optimized = optimize(e.graph, /*widen_halves=*/false);
  EXPECT_EQ(std::ranges::count_if(optimized->nodes(), [](const Node* node) { return node->op.as<Select>(); }), 1);
  EXPECT_TRUE(is_close(Runner(optimized).run(e.inputs)[0], Runner(e.graph).run(e.inputs)[0]));
}

/// The usual formula has `first` 2 and `second` 0.
Wire rotated(Example& e, int64_t first, int64_t second) {
  const Wire x = heads(e);
  const Wire straight = x * e.input({5, 4});
  const Wire turned = concat({-slice(x, 3, first, first + 2), slice(x, 3, second, second + 2)}, 3);
  return straight + turned * e.input({5, 4});
}

TEST(RotaryEmbedding, ReadsTheOtherHalfAsAView) {
  expect_outcomes({
      {"swapped halves", [](Example& e) { return rotated(e, 2, 0); },
       "Reshape Reshape multiply Slice Reshape multiply multiply add Reshape"},
      {"halves in their order", [](Example& e) { return rotated(e, 0, 2); },
       "multiply Slice negate Slice Concat multiply add"},
  });
}

TEST(RecogniseAttention, MergesProjectionsOfOneInput) {
  expect_outcomes({
      {"of itself",
       [](Example& e) {
         const Wire x = e.input({2, 5, 12});
         return projected(e, x, x);
       },
       "MatMul add Slice Reshape Slice Reshape Slice Reshape Attention"},
      {"of a memory", [](Example& e) { return projected(e, e.input({2, 5, 12}), e.input({2, 7, 12})); },
       "MatMul add Reshape MatMul add Slice Reshape Slice Reshape Attention"},
  });
}

}  // namespace
}  // namespace runnel::test
