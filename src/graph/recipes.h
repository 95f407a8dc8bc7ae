// Running the recipes of constants.
#pragma once

#include <memory>
#include <vector>

#include "graph/graph.h"

namespace runnel {

/// Whether the recipe does more than give a stored tensor another shape.
bool is_computed(Wire constant);

/// A constant that is not computed. The result has memory of its own, or is lasting bytes.
Tensor stored_constant(Wire constant);

/// Runs recipes on one thread. Their intermediate results take turns in a few blocks of memory, since fresh pages would
/// cost more than the arithmetic.
class RecipeRunner {
 public:
  /// Fills a dense tensor of the constant's type, and releases the pages of the files that it has read.
  void run(Wire constant, const Tensor& destination);

 private:
  struct Block {
    std::shared_ptr<std::byte> memory;
    size_t bytes;
  };

  Tensor temporary(DType dtype, const Shape& shape);
  Tensor read(const StoredTensor& stored);
  std::vector<Value> run_step(const Node& node, std::span<const Value> inputs, Wire last, const Tensor& destination);

  std::vector<Block> blocks_;  // One is free when nothing else refers to it.
};

}  // namespace runnel
