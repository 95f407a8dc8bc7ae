#pragma once

#include "graph/graph.h"

namespace runnel {

/// The int64 vector 0, 1, 2... whose length is input 0.
struct Iota {
  static constexpr std::string_view kName = "Iota";

  bool operator==(const Iota&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

inline Wire iota(Graph& graph, const Dim& count) { return emit(Iota{}, {graph.size(count)}); }

}  // namespace runnel
