#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace runnel {

/// Where a node came from, for messages and profiles.
struct Origin {
  /// Source nodes, each as in `"conv1" (Conv)`.
  std::vector<std::string> nodes{};
  /// The rewrite rules that had a hand in it.
  std::vector<std::string_view> rules{};

  /// Takes in what `other` adds. Only the first few of each are kept, so that long chains of rewrites stay cheap.
  void absorb(const Origin& other);
};

}  // namespace runnel
