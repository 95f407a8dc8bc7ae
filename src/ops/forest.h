#pragma once

#include <memory>
#include <vector>

#include "graph/graph.h"
#include "ops/reduce.h"

namespace runnel {

/// Decision trees.
struct Trees {
  enum class Test : uint8_t { kAtMost, kLess, kAtLeast, kGreater, kEqual, kNotEqual, kMember };

  /// A branch's index, or `~index` of a leaf.
  using Link = int32_t;

  struct Branch {
    /// For kMember, an index into `sets`.
    double threshold = 0;
    int32_t feature = 0;
    Link if_true = 0;
    Link if_false = 0;
    Test test = Test::kAtMost;
    bool nan_is_true = false;
  };

  struct Vote {
    int64_t target;
    double weight;
  };

  std::vector<Link> roots;
  std::vector<Branch> branches;
  std::vector<std::vector<Vote>> leaves;
  std::vector<std::vector<double>> sets;
  int64_t targets = 1;
};

/// Sends each row of [rows, features] down every tree, and joins the votes of the leaves that it reaches into float64
/// [rows, targets]. A target with no vote gets 0.
class Forest {
 public:
  static constexpr std::string_view kName = "Forest";

  /// A link that leads nowhere or in a circle is an error. kMean divides by the number of trees.
  Forest(const Trees& trees, ReduceKind aggregate);

  std::string describe() const;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;

 private:
  class Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace runnel
