#pragma once

#include <optional>

#include "base/file.h"
#include "runnel/tensor.hpp"

namespace runnel {

/// A constant as a file or a program gave it. Nothing is read or copied until `tensor` is called.
class StoredTensor {
 public:
  explicit StoredTensor(Tensor tensor) : dtype_(tensor.dtype()), shape_(tensor.shape()), tensor_(std::move(tensor)) {}

  /// Little-endian elements with any alignment. Types narrower than a byte are packed from the low bits up.
  StoredTensor(DType dtype, const Shape& shape, Bytes bytes);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }

  /// The bytes that such a tensor takes in a file.
  static int64_t packed_size(DType dtype, const Shape& shape);

  /// The elements. Where it can, this borrows the stored bytes, and then has an owner only if they are lasting.
  Tensor tensor() const;

  /// The elements as a file holds them, not yet checked. Strings have no such form.
  Bytes bytes() const;

  /// Where the elements were found; empty if they were given as a tensor, or have been detached.
  const Bytes& storage() const { return bytes_; }

  /// Lets the system drop the pages that `tensor` touched.
  void release_pages() const { bytes_.release_pages(); }

  /// Takes a copy of bytes that are not lasting, for a tensor that may be read after loading has ended.
  void detach();

 private:
  DType dtype_;
  Shape shape_;
  Bytes bytes_;
  std::optional<Tensor> tensor_;
};

}  // namespace runnel
