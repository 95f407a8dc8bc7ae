// A classifier's output as ranked, named classes.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runnel/model.hpp"

namespace runnel::cli {

struct RankedClass {
  int64_t index = 0;
  std::string label{};
  double score = 0;
  double probability = 0;
};

struct Ranking {
  std::string output{};
  /// Whether the scores were no probabilities, so that softmax made those.
  bool used_softmax = false;
  /// The best classes of each row of the batch, best first.
  std::vector<std::vector<RankedClass>> rows{};
};

/// From text with one label a line, or from JSON.
std::vector<std::string> read_labels(const std::filesystem::path& path);

/// Ranks the first output that holds scores. `infos` has the scale of each, and `labels` may be empty.
Ranking rank_classes(const Outputs& outputs, const std::vector<TensorInfo>& infos, int64_t top,
                     std::vector<std::string> labels);

}  // namespace runnel::cli
