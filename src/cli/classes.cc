#include "cli/classes.h"

#include <strings.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "base/elements.h"
#include "cli/files.h"
#include "cli/json.h"
#include "cli/numbers.h"
#include "cli/values.h"
#include "runnel/quantization.hpp"

namespace runnel::cli {
namespace {

struct Scores {
  std::vector<double> values;
  int64_t classes = 0;
  std::vector<std::string> labels{};  ///< The output's own, if it is made of maps.
};

/// Classes lie along the last axis that is longer than 1.
Scores scores_of_tensor(const Tensor& tensor) {
  int64_t classes = 1;
  for (const int64_t size : tensor.shape()) classes = size > 1 ? size : classes;
  return {widen<double>(tensor), classes};
}

std::optional<Scores> scores_of_maps(const std::vector<Value>& maps) {
  const auto holds_scores = [&](const Value& item) {
    return item.kind() == Value::Kind::kMap && is_float(item.map().values.dtype()) &&
           item.map().keys.size() == maps[0].map().keys.size();
  };
  if (maps.empty() || !std::ranges::all_of(maps, holds_scores)) return std::nullopt;
  Scores scores{{}, maps[0].map().keys.size()};
  for (int64_t i = 0; i < scores.classes; ++i) scores.labels.push_back(element_text(maps[0].map().keys, i));
  for (const Value& map : maps) std::ranges::copy(widen<double>(map.map().values), std::back_inserter(scores.values));
  return scores;
}

std::optional<Scores> scores_of(const Value& value) {
  if (value.kind() == Value::Kind::kSequence) return scores_of_maps(value.sequence());
  const bool holds_scores = value.is_tensor() && is_number(value.dtype()) && !is_index(value.dtype());
  return holds_scores ? std::optional(scores_of_tensor(value.tensor())) : std::nullopt;
}

/// Each quantized score may be off by half a `step`.
bool are_probabilities(std::span<const double> scores, double step) {
  constexpr double kSlack = 0.01;  // Enough for float16.
  const double rounding = step < kSlack ? step / 2 * static_cast<double>(scores.size()) : 0;
  const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
  return std::ranges::min(scores) >= 0 && std::abs(total - 1) < kSlack + rounding;
}

std::vector<RankedClass> best_of(std::span<const double> scores, int64_t top, const std::vector<std::string>& labels,
                                 bool use_softmax) {
  const double peak = std::ranges::max(scores);
  double total = 0;
  for (const double score : scores) total += std::exp(score - peak);

  std::vector<int64_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](int64_t index) { return std::isnan(scores[index]) ? HUGE_VAL : -scores[index]; });
  std::vector<RankedClass> best;
  for (const int64_t index : std::span(order).first(std::min(top, std::ssize(order)))) {
    const double score = scores[index];
    best.push_back(
        {index, labels.empty() ? "" : labels[index], score, use_softmax ? std::exp(score - peak) / total : score});
  }
  return best;
}

void match_labels(std::vector<std::string>& labels, int64_t classes, const std::string& output) {
  if (std::ssize(labels) > classes) std::erase(labels, "");
  if (std::ssize(labels) == classes + 1 && strcasestr(labels[0].c_str(), "background") != nullptr) {
    labels.erase(labels.begin());
  }
  require(std::ssize(labels) == classes, "the label file has {}, but output \"{}\" has {} classes",
          counted(std::ssize(labels), "label"), output, classes);
}

}  // namespace

std::vector<std::string> read_labels(const std::filesystem::path& path) {
  std::vector<std::string> labels =
      has_extension(path, ".json") ? parse_file(path, parse_json_labels) : read_lines(path);
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  require(!labels.empty(), "\"{}\" holds no labels", path.string());
  return labels;
}

Ranking rank_classes(const Outputs& outputs, const std::vector<TensorInfo>& infos, int64_t top,
                     std::vector<std::string> labels) {
  for (size_t output = 0; output < outputs.size(); ++output) {
    const std::vector<float>& scale = infos[output].quantization.scale;
    const std::optional<Scores> scores =
        scores_of(scale.empty() ? outputs[output] : dequantize(infos[output], outputs[output].tensor()));
    if (!scores || scores->values.empty()) continue;
    Ranking ranking{.output = outputs.name(output)};
    if (labels.empty()) {
      labels = scores->labels;
    } else {
      match_labels(labels, scores->classes, ranking.output);
    }
    std::vector<std::span<const double>> rows;
    for (size_t at = 0; at < scores->values.size(); at += scores->classes) {
      rows.emplace_back(&scores->values[at], scores->classes);
    }
    ranking.used_softmax =
        !std::ranges::all_of(rows, [&](auto row) { return are_probabilities(row, scale.empty() ? 0 : scale[0]); });
    for (const auto row : rows) ranking.rows.push_back(best_of(row, top, labels, ranking.used_softmax));
    return ranking;
  }
  fail(ErrorCode::kInvalidArgument, "no output holds scores to rank");
}

}  // namespace runnel::cli
