#pragma once

#include <memory>
#include <vector>

#include "graph/graph.h"
#include "support/compare.h"
#include "support/random.h"

namespace runnel::test {

/// A seeded graph that is valid for any of its inputs' free sizes, zero included. Its values stay near 1, and it makes
/// choices only on integers, so that any right way to compute it gives nearly the same numbers.
class RandomGraph {
 public:
  explicit RandomGraph(uint64_t seed);

  /// Inputs with new free sizes, if there are any, and new elements.
  std::vector<Value> draw_inputs();

  const std::shared_ptr<const Graph>& graph() const { return graph_; }
  Tolerance tolerance() const;

 private:
  Random random_;
  DType dtype_;
  std::vector<Dims> input_shapes_;
  std::shared_ptr<const Graph> graph_;
};

}  // namespace runnel::test
