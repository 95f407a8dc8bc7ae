// The one form that matrix products and convolutions take.
#pragma once

#include "cuda/lowering.h"
#include "ops/window.h"

namespace runnel::cuda {

/// A window with its padding as numbers, between two grids of pixels.
struct Sliding {
  Window window;
  Shape input;
  Shape output;

  /// Source for the `Window` of kernels/window.cuh.
  std::string write(KernelWriter& k) const;
};

/// A batch of A B', where a row of A is the window of one output pixel. Both operands are in chunks.
struct Product {
  Term a;  ///< [batch..., pixels, channels]
  Term b;  ///< [batch..., columns, taps * channels]
  int64_t rows;
  Sliding sliding{};
  /// Whether the results of a batch lie side by side, as a convolution's groups do.
  bool interleaves = false;

  int64_t columns() const { return b.dim(-2); }
  int64_t depth() const { return b.dim(-1); }
  int64_t batch() const { return b.size() / (columns() * depth()); }
  bool is_half() const { return a.stored_as == DType::kFloat16; }
  bool has_weights() const { return b.address.base == Address::Base::kWeight; }
};

/// Picks a kernel from the sizes alone.
Producer producer_for(const Product& product);

/// Launches cuBLASLt or cuDNN, unless the product is too small to suit them or has a form that they lack.
bool try_library(Builder& builder, const Product& product, const Term& value, const Term& to);

}  // namespace runnel::cuda
