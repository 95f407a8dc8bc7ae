// Ensembles of decision trees.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "base/elements.h"
#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "onnx/operators/ml/scores.h"
#include "ops/forest.h"

namespace runnel::onnx {
namespace {

using Link = Trees::Link;

/// A list of reals, which may also be stored as a tensor under a longer name.
std::vector<double> reals_of(const Call& call, const std::string& attribute) {
  return call.has(attribute + "_as_tensor") ? widen<double>(call.tensor(attribute + "_as_tensor"))
                                            : call.reals(attribute);
}

/// A list with an entry for each of `count` nodes or votes.
template <class T>
std::vector<T> column(std::vector<T> values, size_t count, std::string_view name) {
  require(values.size() == count, "{} must have {} entries, but has {}", name, count, values.size());
  return values;
}

std::vector<int64_t> integer_column(const Call& call, const std::string& attribute, size_t count) {
  return column(call.integers(attribute), count, attribute);
}

int32_t checked_number(int64_t number) {
  require(number >= 0 && number < INT32_MAX, "{} is not the number of a node or a feature", number);
  return static_cast<int32_t>(number);
}

/// What all versions say of each node, but for its test and its links.
std::vector<Trees::Branch> read_branches(const Call& call, const std::vector<double>& thresholds) {
  const std::vector<int64_t> features = integer_column(call, "nodes_featureids", thresholds.size());
  const std::vector<int64_t> nan_is_true = call.integers("nodes_missing_value_tracks_true");
  std::vector<Trees::Branch> branches;
  for (size_t i = 0; i < thresholds.size(); ++i) {
    // Leaves have a feature too, which may be negative.
    branches.push_back({.threshold = thresholds[i],
                        .feature = static_cast<int32_t>(std::clamp<int64_t>(features[i], -1, INT32_MAX)),
                        .nan_is_true = i < nan_is_true.size() && nan_is_true[i] != 0});
  }
  return branches;
}

Trees::Test test_named(const std::string& mode) {
  constexpr std::array<std::string_view, 6> kNames = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                                      "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  const auto* found = std::ranges::find(kNames, mode);
  if (found == kNames.end()) fail(ErrorCode::kUnsupported, "the node mode \"{}\" is unknown", mode);
  return static_cast<Trees::Test>(found - kNames.begin());
}

/// The older operators name each node by its tree and its number there. The lists of votes start with `prefix`.
Trees read_numbered_trees(const Call& call, const std::string& prefix, int64_t targets) {
  const std::vector<std::string> modes = call.texts("nodes_modes");
  const std::vector<Trees::Branch> nodes =
      read_branches(call, column(reals_of(call, "nodes_values"), modes.size(), "nodes_values"));
  const std::vector<int64_t> tree_ids = integer_column(call, "nodes_treeids", modes.size());
  const std::vector<int64_t> node_ids = integer_column(call, "nodes_nodeids", modes.size());
  Trees trees{.roots = {}, .branches = {}, .leaves = {}, .sets = {}, .targets = targets};
  std::map<std::pair<int64_t, int64_t>, Link> links;
  std::set<int64_t> seen_trees;
  for (size_t i = 0; i < modes.size(); ++i) {
    const bool is_leaf = modes[i] == "LEAF";
    const Link link = is_leaf ? ~checked_number(std::ssize(trees.leaves)) : checked_number(std::ssize(trees.branches));
    require(links.try_emplace({tree_ids[i], node_ids[i]}, link).second, "tree {} has two nodes {}", tree_ids[i],
            node_ids[i]);
    if (seen_trees.insert(tree_ids[i]).second) trees.roots.push_back(link);
    if (is_leaf) {
      trees.leaves.emplace_back();
    } else {
      trees.branches.emplace_back(nodes[i]).test = test_named(modes[i]);
    }
  }
  const auto link_to = [&](int64_t tree, int64_t node) {
    const auto found = links.find({tree, node});
    require(found != links.end(), "tree {} has no node {}", tree, node);
    return found->second;
  };

  const std::vector<int64_t> if_true = integer_column(call, "nodes_truenodeids", modes.size());
  const std::vector<int64_t> if_false = integer_column(call, "nodes_falsenodeids", modes.size());
  for (size_t i = 0, next = 0; i < modes.size(); ++i) {
    if (modes[i] == "LEAF") continue;
    trees.branches[next].if_true = link_to(tree_ids[i], if_true[i]);
    trees.branches[next++].if_false = link_to(tree_ids[i], if_false[i]);
  }

  const std::vector<double> weights = reals_of(call, prefix + "_weights");
  const std::vector<int64_t> vote_trees = integer_column(call, prefix + "_treeids", weights.size());
  const std::vector<int64_t> vote_nodes = integer_column(call, prefix + "_nodeids", weights.size());
  const std::vector<int64_t> vote_targets = integer_column(call, prefix + "_ids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    // Some converters give branches votes too, which never count.
    if (const Link link = link_to(vote_trees[i], vote_nodes[i]); link < 0) {
      trees.leaves[~link].push_back({vote_targets[i], weights[i]});
    }
  }
  return trees;
}

Wire with_base_values(const Call& call, Wire scores) {
  const std::vector<double> base = reals_of(call, "base_values");
  return base.empty() ? scores : scores + real_list(call.graph(), base, scores.dtype());
}

Wire lower_tree_ensemble_regressor(const Call& call) {
  using enum ReduceKind;
  const auto aggregate =
      call.choice<ReduceKind>("aggregate_function", {{"SUM", kSum}, {"AVERAGE", kMean}, {"MIN", kMin}, {"MAX", kMax}});
  const Forest forest(read_numbered_trees(call, "target", call.integer("n_targets", 1)), aggregate);
  return as_float32(transformed(with_base_values(call, emit(forest, {feature_rows(call)})), post_transform_of(call)));
}

/// A model of two classes may vote for just one column, whatever its number, which then scores the second class. That
/// score is a probability if nothing is to be done to it and no vote is negative, and else a margin.
Wire two_class_scores(const Call& call, Wire votes) {
  const std::vector<double> base = reals_of(call, "base_values");
  const Wire score = sum(votes, {1}) + (base.empty() ? 0 : base.back());
  const bool is_probability =
      post_transform_of(call) == PostTransform::kNone &&
      std::ranges::none_of(reals_of(call, "class_weights"), [](double weight) { return weight < 0; });
  return concat({is_probability ? 1 - score : -score, score}, 1);
}

Results lower_tree_ensemble_classifier(const Call& call) {
  const int64_t classes = class_labels(call).dim(0).value();
  const Wire votes = emit(Forest(read_numbered_trees(call, "class", classes), ReduceKind::kSum), {feature_rows(call)});
  const std::vector<int64_t> voted = call.integers("class_ids");
  const bool has_one_column = classes == 2 && std::set(voted.begin(), voted.end()).size() == 1;
  // Ties are to fall as they do in the float32 scores that the caller sees.
  const Wire scores = as_float32(has_one_column ? two_class_scores(call, votes) : with_base_values(call, votes));
  return {best_labels(call, scores), transformed(scores, post_transform_of(call))};
}

/// Each set ends with NaN.
std::vector<std::vector<double>> read_sets(const Call& call) {
  std::vector<std::vector<double>> sets(1);
  if (!call.has("membership_values")) return sets;
  for (const double value : widen<double>(call.tensor("membership_values"))) {
    if (std::isnan(value)) {
      sets.emplace_back();
    } else {
      sets.back().push_back(value);
    }
  }
  return sets;
}

Trees read_indexed_trees(const Call& call) {
  Trees trees{.roots = {},
              .branches = read_branches(call, widen<double>(call.tensor("nodes_splits"))),
              .leaves = {},
              .sets = read_sets(call),
              .targets = call.integer("n_targets", 1)};
  const size_t count = trees.branches.size();
  for (const auto& [side, link] : {std::pair("true", &Trees::Branch::if_true), {"false", &Trees::Branch::if_false}}) {
    const std::vector<int64_t> indices = integer_column(call, fmt::format("nodes_{}nodeids", side), count);
    const std::vector<int64_t> is_leaf = integer_column(call, fmt::format("nodes_{}leafs", side), count);
    for (size_t i = 0; i < count; ++i) {
      trees.branches[i].*link = is_leaf[i] != 0 ? ~checked_number(indices[i]) : checked_number(indices[i]);
    }
  }
  const std::vector<int64_t> modes = column(widen<int64_t>(call.tensor("nodes_modes")), count, "nodes_modes");
  for (size_t i = 0, next_set = 0; i < count; ++i) {
    require(modes[i] >= 0 && modes[i] <= static_cast<int64_t>(Trees::Test::kMember), "the node mode {} is unknown",
            modes[i]);
    trees.branches[i].test = static_cast<Trees::Test>(modes[i]);
    if (trees.branches[i].test != Trees::Test::kMember) continue;
    require(next_set < trees.sets.size(), "membership_values has too few sets");
    trees.branches[i].threshold = static_cast<double>(next_set++);
  }
  const std::vector<double> weights = widen<double>(call.tensor("leaf_weights"));
  const std::vector<int64_t> targets = integer_column(call, "leaf_targetids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i) trees.leaves.push_back({{targets[i], weights[i]}});
  for (const int64_t root : call.integers("tree_roots")) trees.roots.push_back(checked_number(root));
  return trees;
}

Wire lower_tree_ensemble(const Call& call) {
  constexpr std::array kAggregates = {ReduceKind::kMean, ReduceKind::kSum, ReduceKind::kMin, ReduceKind::kMax};
  const int64_t aggregate = call.integer("aggregate_function", 1);
  const int64_t transform = call.integer("post_transform", 0);
  require(aggregate >= 0 && aggregate < std::ssize(kAggregates), "the aggregate function {} is unknown", aggregate);
  require(transform >= 0 && transform <= static_cast<int64_t>(PostTransform::kProbit), "the transform {} is unknown",
          transform);
  const Wire scores = emit(Forest(read_indexed_trees(call), kAggregates[aggregate]), {feature_rows(call)});
  return cast_like(transformed(scores, static_cast<PostTransform>(transform)), call.input(0));
}

}  // namespace

OperatorTable ml_tree_operators() {
  return {
      {"ai.onnx.ml.TreeEnsemble", lower_tree_ensemble},
      {"ai.onnx.ml.TreeEnsembleClassifier", lower_tree_ensemble_classifier},
      {"ai.onnx.ml.TreeEnsembleRegressor", lower_tree_ensemble_regressor},
  };
}

}  // namespace runnel::onnx
