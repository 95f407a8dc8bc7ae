#pragma once

#include <memory>
#include <string>

#include "runnel/array.hpp"

namespace runnel {

class Recording;

struct Array::State {
  Value value{};       ///< Of an eager array.
  std::string name{};  ///< Of a recorded array, its name in the graph.
  std::shared_ptr<Recording> recording{};
};

}  // namespace runnel
