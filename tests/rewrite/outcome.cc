#include "rewrite/outcome.h"

#include "graph/sources.h"
#include "ops/elementwise.h"
#include "rewrite/rules.h"
#include "support/runner.h"

namespace runnel::test {
namespace {

std::string short_name(const Node* node) {
  if (const auto* unary = node->op.as<Unary>()) return to_string(unary->kind);
  if (const auto* binary = node->op.as<Binary>()) return to_string(binary->kind);
  return std::string(node->op.name());
}

}  // namespace

void expect_outcomes(std::initializer_list<RuleCase> cases, const Tolerance& tolerance) {
  for (const RuleCase& c : cases) {
    Example e;
    e.graph->set_outputs({c.build(e)});
    const std::shared_ptr<const Graph> optimized = optimize(e.graph, /*widen_halves=*/true);
    SCOPED_TRACE(fmt::format("{}\n{}became\n{}", c.name, *e.graph, *optimized));
    std::vector<const Node*> nodes = optimized->nodes();
    std::erase_if(nodes, [](const Node* node) { return node->is_constant || node->op.as<Sizes>() != nullptr; });
    EXPECT_EQ(join(nodes, " ", short_name), c.remaining);
    EXPECT_TRUE(is_close(Runner(optimized).run(e.inputs)[0], Runner(e.graph).run(e.inputs)[0], tolerance));
  }
}

}  // namespace runnel::test
