#include "graph/rewrite.h"

#include <gmock/gmock.h>

#include <cmath>

#include "ops/elementwise.h"
#include "support/errors.h"
#include "support/example.h"

namespace runnel::test {
namespace {

using testing::ElementsAre;

Wire drop_double_negation(const Unary& op, const Node& node) {
  const Wire x = node.input(0);
  const bool matches = op.kind == UnaryKind::kNegate && is_result_of(x, UnaryKind::kNegate) && x.uses() == 1;
  return matches ? unary(UnaryKind::kClamp, x.operand(0), -HUGE_VAL, HUGE_VAL) : Wire();
}

const Rules kRules = {rule("double-negation", drop_double_negation)};

Wire negate_as(Wire x, const std::string& source) {
  x.graph().set_origin(std::make_shared<Origin>(Origin{.nodes = {source}}));
  return -x;
}

TEST(Rewrite, KeepsNamesAndRecordsOrigins) {
  Example e;
  const Wire y = negate_as(negate_as(e.input({3}), "first"), "second");
  y.set_name("y");
  e.graph->set_outputs({y});
  const auto rewritten = rewrite(e.graph, kRules);
  ASSERT_EQ(rewritten->nodes().size(), 1);
  EXPECT_EQ(rewritten->outputs()[0].name(), "y");
  EXPECT_THAT(rewritten->nodes()[0]->origin->nodes, ElementsAre("first", "second"));
  EXPECT_THAT(rewritten->nodes()[0]->origin->rules, ElementsAre("double-negation"));
}

TEST(Rewrite, ShowsRulesTheUsesThatAreStillToCome) {
  for (const bool is_output : {false, true}) {
    Example e;
    const Wire inner = -e.input({3});
    const Wire outer = -inner;
    e.graph->set_outputs({outer, is_output ? inner : inner * inner});
    const auto rewritten = rewrite(e.graph, kRules);
    EXPECT_TRUE(is_result_of(rewritten->outputs()[0], UnaryKind::kNegate));
    EXPECT_EQ(rewritten->outputs()[0].operand(0).uses(), inner.uses());
  }
}

TEST(Rewrite, EndsWhenRulesUndoEachOther) {
  Example e;
  e.graph->set_outputs({e.input({3}) + e.input({3})});
  const Rules rules = {{"swap", [](const Node& node) { return node.input(1) + node.input(0); }}};
  EXPECT_EQ(rewrite(e.graph, rules)->nodes().size(), 1);
}

TEST(Rewrite, RefusesAReplacementOfAnotherType) {
  Example e;
  e.graph->set_outputs({e.input({3}) + e.input({2, 3})});
  const Rules rules = {{"careless", [](const Node& node) { return node.input(0); }}};
  EXPECT_THAT([&] { rewrite(e.graph, rules); }, fails_with("the rule careless", ErrorCode::kInternal));
}

}  // namespace
}  // namespace runnel::test
