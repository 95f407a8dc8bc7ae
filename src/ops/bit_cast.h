#pragma once

#include "graph/graph.h"

namespace runnel {

/// The same bits as elements of another type of the same width.
struct BitCast {
  static constexpr std::string_view kName = "BitCast";
  DType to;

  bool operator==(const BitCast&) const = default;
  std::string describe() const { return to_string(to); }
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

}  // namespace runnel
