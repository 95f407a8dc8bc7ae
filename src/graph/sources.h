// The two operators that a graph makes by itself, in place of any node whose result is known in advance.
#pragma once

#include <memory>
#include <vector>

#include "graph/op.h"
#include "graph/stored_tensor.h"

namespace runnel {

struct Literal {
  static constexpr std::string_view kName = "Literal";
  std::shared_ptr<const StoredTensor> stored;

  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// Integers that follow from the sizes of its inputs, whose elements it never reads.
struct Sizes {
  static constexpr std::string_view kName = "Sizes";
  DType dtype = DType::kInt64;
  Shape shape;
  /// In which symbol `i` stands for the size of axis `axes[i]` of input `i`.
  Dims elements;
  std::vector<int> axes;

  bool operator==(const Sizes&) const = default;
  std::string describe() const { return join(elements); }
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

}  // namespace runnel
