#include "ops/forest.h"

#include <algorithm>
#include <array>

#include "base/elements.h"
#include "ops/combine.h"

namespace runnel {
namespace {

using Link = Trees::Link;
using Test = Trees::Test;

/// Walks that go on side by side, so that each one's loads hide behind the others' and none needs a branch predicted.
constexpr int kLanes = 8;

/// A branch, or a leaf that leads back to itself.
struct Step {
  double threshold = 0;
  std::array<int32_t, 2> next{};  // If false, if true.
  int32_t feature = 0;
  Test test = Test::kAtMost;
  bool nan_is_true = false;
};

/// Rewrites an ordering test as "at most", which nearly every forest then uses alone.
Step step_for(const Trees::Branch& branch, int32_t if_false, int32_t if_true) {
  Step step{branch.threshold, {if_false, if_true}, branch.feature, branch.test, branch.nan_is_true};
  if (branch.test > Test::kGreater || !std::isfinite(branch.threshold)) return step;
  if (branch.test == Test::kLess || branch.test == Test::kAtLeast) {
    // Not the next double below zero, which is a denormal and would be flushed.
    step.threshold =
        std::min(std::nextafter(step.threshold, -HUGE_VAL), step.threshold - std::numeric_limits<double>::min());
  }
  if (branch.test == Test::kAtLeast || branch.test == Test::kGreater) {
    std::swap(step.next[0], step.next[1]);
    step.nan_is_true = !step.nan_is_true;
  }
  step.test = Test::kAtMost;
  return step;
}

void check_for_circles(const Trees& trees) {
  std::vector<int> parents(trees.branches.size());
  for (const Trees::Branch& branch : trees.branches) {
    for (const Link link : {branch.if_true, branch.if_false}) {
      if (link >= 0) ++parents[link];
    }
  }
  std::vector<Link> freed;
  for (Link link = 0; link < std::ssize(parents); ++link) {
    if (parents[link] == 0) freed.push_back(link);
  }
  for (size_t i = 0; i < freed.size(); ++i) {
    for (const Link link : {trees.branches[freed[i]].if_true, trees.branches[freed[i]].if_false}) {
      if (link >= 0 && --parents[link] == 0) freed.push_back(link);
    }
  }
  require(freed.size() == parents.size(), "a tree leads in a circle");
}

}  // namespace

class Forest::Compiled {
 public:
  Compiled(const Trees& trees, ReduceKind aggregate)
      : targets(trees.targets),
        aggregate_(aggregate),
        first_leaf_(static_cast<int32_t>(trees.branches.size())),
        sets_(trees.sets) {
    require(targets >= 1, "there cannot be {} targets", targets);
    const auto step_at = [&](Link link) {
      require(link >= 0 ? link < first_leaf_ : ~link < std::ssize(trees.leaves), "a tree leads to a missing node");
      return link >= 0 ? link : first_leaf_ + ~link;
    };
    for (const Link root : trees.roots) roots.push_back(step_at(root));
    for (const Trees::Branch& branch : trees.branches) {
      require(branch.feature >= 0, "there is no feature {}", branch.feature);
      features = std::max(features, int64_t{branch.feature} + 1);
      steps_.push_back(step_for(branch, step_at(branch.if_false), step_at(branch.if_true)));
      has_other_tests_ |= steps_.back().test != Test::kAtMost;
    }
    check_for_circles(trees);
    for (const std::vector<Trees::Vote>& leaf : trees.leaves) add_leaf(leaf);
  }

  /// `scores` start as zeros.
  void predict(const double* rows, int64_t count, int64_t width, double* scores) const {
    const bool is_extreme = aggregate_ == ReduceKind::kMin || aggregate_ == ReduceKind::kMax;
    const std::span all(scores, count * targets);
    if (is_extreme) std::ranges::fill(all, NAN);
    // Each tree meets all the rows before the next does, so that it stays in the cache.
    size_t tree = 0;
    int64_t row = 0;
    while (tree < roots.size()) {
      std::array<int32_t, kLanes> at{};
      std::array<int64_t, kLanes> lane_rows{};
      std::array<const double*, kLanes> inputs{};
      int used = 0;
      for (int lane = 0; lane < kLanes; ++lane) {
        at[lane] = tree < roots.size() ? roots[tree] : first_leaf_;
        lane_rows[lane] = row;
        inputs[lane] = rows + row * width;
        if (tree == roots.size()) continue;
        ++used;
        if (++row == count) {
          row = 0;
          ++tree;
        }
      }
      has_other_tests_ ? descend<true>(at, inputs) : descend<false>(at, inputs);
      for (int lane = 0; lane < used; ++lane) {
        cast_votes(at[lane] - first_leaf_, scores + lane_rows[lane] * targets, is_extreme);
      }
    }
    for (double& score : all) {
      if (is_extreme && std::isnan(score)) score = 0;
      if (aggregate_ == ReduceKind::kMean) score /= static_cast<double>(roots.size());
    }
  }

  std::vector<int32_t> roots;
  int64_t targets;
  int64_t features = 1;

 private:
  void add_leaf(const std::vector<Trees::Vote>& votes) {
    const auto self = static_cast<int32_t>(steps_.size());
    steps_.push_back({.next = {self, self}});
    for (const Trees::Vote& vote : votes) {
      require(vote.target >= 0 && vote.target < targets, "a leaf votes for the missing target {}", vote.target);
      votes_.push_back(vote);
    }
    first_votes_.push_back(votes_.size());
  }

  bool passes(const Step& step, double x) const {
    switch (step.test) {
      case Test::kAtMost: return x <= step.threshold;
      case Test::kLess: return x < step.threshold;
      case Test::kAtLeast: return x >= step.threshold;
      case Test::kGreater: return x > step.threshold;
      case Test::kEqual: return x == step.threshold;
      case Test::kNotEqual: return x != step.threshold;
      case Test::kMember: break;
    }
    return std::ranges::count(sets_[static_cast<size_t>(step.threshold)], x) != 0;
  }

  template <bool kAnyTest>
  void descend(std::array<int32_t, kLanes>& at, const std::array<const double*, kLanes>& inputs) const {
    for (int32_t earliest = 0; earliest < first_leaf_;) {
      earliest = first_leaf_;
#pragma GCC unroll 8
      for (int lane = 0; lane < kLanes; ++lane) {
        const Step& step = steps_[at[lane]];
        const double x = inputs[lane][step.feature];
        bool is_true = kAnyTest ? passes(step, x) : x <= step.threshold;
        if (std::isnan(x)) [[unlikely]] {
          is_true |= step.nan_is_true;
        }
        at[lane] = step.next[is_true ? 1 : 0];
        earliest = std::min(earliest, at[lane]);
      }
    }
  }

  void cast_votes(int32_t leaf, double* scores, bool is_extreme) const {
    for (size_t i = first_votes_[leaf]; i < first_votes_[leaf + 1]; ++i) {
      const auto [target, weight] = votes_[i];
      if (is_extreme) {
        scores[target] = std::isnan(scores[target]) ? weight : combine(aggregate_, scores[target], weight);
      } else {
        scores[target] += weight;
      }
    }
  }

  ReduceKind aggregate_;
  int32_t first_leaf_;
  std::vector<Step> steps_;  // The branches, then the leaves.
  std::vector<std::vector<double>> sets_;
  std::vector<Trees::Vote> votes_;
  std::vector<size_t> first_votes_ = {0};  // Of each leaf, and one past the last.
  bool has_other_tests_ = false;
};

Forest::Forest(const Trees& trees, ReduceKind aggregate) : compiled_(std::make_shared<Compiled>(trees, aggregate)) {}

std::string Forest::describe() const { return fmt::format("{} trees", compiled_->roots.size()); }

Type Forest::infer(const InferContext& c) const {
  const Type& x = c.tensor(0, kNumbers);
  c.expect_rank(0, 2);
  require(!provably_less(x.dim(1), compiled_->features), "the trees read {} features, but the input has {}",
          compiled_->features, x.dim(1));
  return Type::tensor(DType::kFloat64, {x.dim(0), compiled_->targets});
}

void Forest::eval(const EvalContext& c) const {
  constexpr int64_t kRowsAtOnce = 128;
  const Tensor& x = c.input(0);
  const int64_t width = x.dim(1);
  auto* scores = c.output().data<double>();
  std::fill_n(scores, c.output().size(), 0);
  c.run().for_ranges(x.dim(0), 15.0 * static_cast<double>(compiled_->roots.size()), [&](Range rows, int seat) {
    for (int64_t first = rows.begin; first < rows.end; first += kRowsAtOnce) {
      const int64_t count = std::min(kRowsAtOnce, rows.end - first);
      const std::span features(c.run().scratch<double>(seat, count * width), count * width);
      load_elements(x.dtype(), x.data() + first * width * element_size(x.dtype()), 1, features);
      compiled_->predict(features.data(), count, width, scores + first * compiled_->targets);
    }
  });
}

}  // namespace runnel
