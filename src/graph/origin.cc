#include "graph/origin.h"

#include <algorithm>

namespace runnel {
namespace {

template <class T>
void add_missing(std::vector<T>& to, const std::vector<T>& from) {
  constexpr size_t kMostKept = 12;
  for (const T& item : from) {
    if (to.size() < kMostKept && std::ranges::find(to, item) == to.end()) to.push_back(item);
  }
}

}  // namespace

void Origin::absorb(const Origin& other) {
  add_missing(nodes, other.nodes);
  add_missing(rules, other.rules);
}

}  // namespace runnel
