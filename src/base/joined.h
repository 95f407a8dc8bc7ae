#pragma once

#include <vector>

namespace runnel {

/// The items of `first`, and then those of `second`.
template <class T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace runnel
