#include "graph/graph.h"

#include <gtest/gtest.h>

#include "base/elements.h"
#include "graph/evaluate.h"
#include "graph/infer.h"
#include "graph/sources.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/search.h"
#include "support/compare.h"
#include "support/errors.h"
#include "support/example.h"

namespace runnel::test {
namespace {

/// Passes its input on, and counts how often it has.
template <bool kImpure>
struct Counted {
  static constexpr std::string_view kName = "Counted";
  static constexpr Traits kTraits{.impure = kImpure};
  int* count;

  bool operator==(const Counted&) const = default;
  Type infer(const InferContext& c) const { return c.tensor(0).plain(); }
  void eval(const EvalContext& c) const {
    ++*count;
    c.set_output(0, c.value(0));
  }
};

TEST(Graph, MergesEqualNodesAndSmallConstants) {
  Example e;
  const Wire x = e.input({3});
  EXPECT_TRUE(x + 1 == x + 1);
  EXPECT_FALSE(x + 1 == x + 2);
  EXPECT_FALSE(x + 0.0 == x + -0.0);
  EXPECT_FALSE(e.graph->scalar(DType::kInt32, 0) == e.graph->scalar(DType::kFloat32, 0));
  EXPECT_FALSE(unary(UnaryKind::kClamp, x, 0, 1) == unary(UnaryKind::kClamp, x, 0, 2));
}

TEST(Graph, InfersACopyAgainWhereItsInputsDiffer) {
  Example e;
  const Wire negated = -e.input({3});
  Graph other;
  for (const int64_t size : {3, 5}) {
    const Wire x = other.add_input(Type::tensor(DType::kFloat32, {size}));
    const Wire copy = other.copy(*negated.producer(), {x})[0];
    EXPECT_EQ(copy.dim(0).value(), size);
    EXPECT_TRUE(copy == -x);
  }
}

TEST(Graph, GivesACopyNewSymbolsOfItsOwn) {
  Graph first;
  Graph second;
  const Type flags = Type::tensor(DType::kBool, {4});
  const Wire found = emit(NonZero{}, {first.add_input(flags)});
  const Wire unrelated = second.add_input(Type::tensor(DType::kFloat32, {Dim::unknown()}));
  const Wire copy = second.copy(*found.producer(), {second.add_input(flags)})[0];
  EXPECT_FALSE(product(copy.shape()) == unrelated.dim(0));
}

TEST(Graph, KeepsOnlyNodesThatAnOutputNeeds) {
  Example e;
  const Wire x = e.input({3});
  const Wire unused = x * x;
  const Wire negated = -x;
  e.graph->set_outputs({negated + negated, negated});
  EXPECT_EQ(e.graph->nodes().size(), 2);
  EXPECT_EQ(unused.uses(), 0);
  EXPECT_EQ(negated.uses(), 3);
  EXPECT_EQ(x.uses(), 1);
}

TEST(Graph, NeverFoldsMergesOrDropsAnImpureNode) {
  Example e;
  int count = 0;
  const Wire number = e.weights({});
  const Wire first = emit(Counted<true>{&count}, {number});
  EXPECT_FALSE(first.is_constant());
  EXPECT_FALSE(emit(Counted<true>{&count}, {number}) == first);
  e.graph->set_outputs({});
  EXPECT_EQ(e.graph->nodes().size(), 3);
  EXPECT_EQ(count, 0);
}

TEST(Graph, FoldsSmallConstantsAtOnceAndLargeOnesOnDemand) {
  Example e;
  int count = 0;
  EXPECT_EQ((e.graph->scalar(DType::kFloat32, 3) * 2).scalar(), 6);

  const Tensor large = e.random.tensor({kSmallTensor + 1});
  const Wire lazy = -emit(Counted<false>{&count}, {-e.graph->constant(large)});
  EXPECT_TRUE(lazy.is_constant());
  EXPECT_EQ(count, 0);
  EXPECT_TRUE(is_same(evaluate_constant(lazy), large));
  EXPECT_EQ(count, 1);
}

TEST(Graph, LeavesAConstantThatWouldGrowHugeToTheRun) {
  Example e;
  EXPECT_FALSE(broadcast_to(e.weights({4}), {1 << 24, 4}).is_constant());
}

TEST(Graph, FollowsShapeArithmetic) {
  Example e;
  const Wire x = e.free_input({2, 3, 4});
  const Wire shape = e.graph->sizes(x.shape());
  const Wire rows = gather(shape, e.graph->size(0), 0) * gather(shape, e.graph->size(1), 0);
  const Wire wanted = concat({unsqueeze(rows, {0}), e.graph->sizes({-1})}, 0);
  const Wire y = emit(Reshape{}, {x, wanted});
  e.graph->set_outputs({y});
  EXPECT_TRUE(y.shape() == (Dims{x.dim(0) * x.dim(1), x.dim(2)})) << to_string(y.type());
  EXPECT_NE(wanted.op<Sizes>(), nullptr);
  EXPECT_EQ(e.graph->nodes().size(), 2);
  EXPECT_EQ(to_string(infer_outputs(*e.graph, std::array{Type::of(e.inputs[0])})[0]), "float32[6, 4]");
}

TEST(Graph, GivesADataDependentSizeASymbolOfItsOwn) {
  Example e;
  const Wire x = e.free_input({5});
  const Wire found = emit(NonZero{}, {cast(x, DType::kBool)});
  EXPECT_FALSE(found.dim(1).is_constant() || found.dim(1).is_unknown());
  EXPECT_FALSE(found.dim(1) == x.dim(0));
  EXPECT_TRUE((found + found).dim(1) == found.dim(1));
}

TEST(Graph, SharesSymbolsOnlyBetweenSizesKnownToBeEqual) {
  Graph graph;
  const Type type = Type::tensor(DType::kFloat32, {Dim::symbol(7) + 1, Dim::unknown()});
  const Wire a = graph.add_input(type);
  const Wire b = graph.add_input(type);
  EXPECT_TRUE(a.dim(0) == b.dim(0));
  EXPECT_FALSE(a.dim(1) == b.dim(1));
}

TEST(Graph, ChecksAnOpenSizeOnceItIsKnownAndNamesTheNode) {
  Example e;
  const Wire x = e.free_input({4});
  x.set_name("tokens");
  e.graph->set_origin(std::make_shared<Origin>(Origin{.nodes = {"\"sum\" (Add)"}}));
  e.graph->set_outputs({x + e.weights({3})});
  const auto infer = [&] { infer_edges(*e.graph, std::array{Type::of(e.inputs[0])}); };
  EXPECT_THAT(infer, fails_with("node \"sum\" (Add): the shapes [4] and [3] do not broadcast"));
  EXPECT_THAT(infer, fails_with("input 0, \"tokens\": float32[4]"));
}

TEST(Graph, RefusesAShapeWhoseCountOverflows) {
  Example e;
  EXPECT_THAT([&] { broadcast_to(e.input({1}), {int64_t{1} << 40, int64_t{1} << 40}); }, fails_with("too large"));
}

TEST(EvalContext, RefusesAResultOfAnotherShapeInTheOutputsOwnMemory) {
  Value output = Tensor::zeros(DType::kFloat32, {4});
  const std::array outputs = {&output};
  RunContext run;
  EXPECT_THAT([&] { EvalContext({}, outputs, run).set_output(0, output.tensor().strided({2})); },
              fails_with("was inferred as float32[4]", ErrorCode::kInternal));
}

TEST(StoredTensor, ReadsUnalignedAndPackedElements) {
  alignas(4) const std::array<uint8_t, 5> file = {0x21, 0xF3, 0x02, 0x00, 0x00};
  const auto read = [&](DType dtype, int64_t count, size_t offset) {
    const auto bytes = std::as_bytes(std::span(file)).subspan(offset, StoredTensor::packed_size(dtype, {count}));
    return widen<int64_t>(StoredTensor(dtype, {count}, Bytes(bytes)).tensor());
  };
  using Numbers = std::vector<int64_t>;
  EXPECT_EQ(read(DType::kInt32, 1, 1), Numbers{0x02F3});
  EXPECT_EQ(read(DType::kInt4, 5, 0), (Numbers{1, 2, 3, -1, 2}));
  EXPECT_EQ(read(DType::kUint2, 3, 0), (Numbers{1, 0, 2}));
  EXPECT_EQ(read(DType::kBool, 3, 1), (Numbers{1, 1, 0}));
  EXPECT_THAT([&] { StoredTensor(DType::kInt32, {2}, Bytes(std::as_bytes(std::span(file)))); },
              fails_with("takes 8 bytes"));
}

}  // namespace
}  // namespace runnel::test
