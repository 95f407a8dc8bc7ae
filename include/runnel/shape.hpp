#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "runnel/export.hpp"

namespace runnel {

inline constexpr int kMaxRank = 12;

/// One integer for each axis of a tensor, held without allocating. More than `kMaxRank` is an error.
class RUNNEL_API Shape {
 public:
  using value_type = int64_t;

  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes) : Shape(std::span(sizes.begin(), sizes.size())) {}
  explicit Shape(std::span<const int64_t> sizes);
  static Shape filled(int rank, int64_t size);

  int rank() const { return rank_; }
  size_t size() const { return static_cast<size_t>(rank_); }
  bool empty() const { return rank_ == 0; }

  int64_t& operator[](int axis) { return sizes_[static_cast<size_t>(axis)]; }
  int64_t operator[](int axis) const { return sizes_[static_cast<size_t>(axis)]; }
  int64_t& back() { return (*this)[rank_ - 1]; }
  int64_t back() const { return (*this)[rank_ - 1]; }

  int64_t* begin() { return sizes_.data(); }
  int64_t* end() { return begin() + rank_; }
  const int64_t* begin() const { return sizes_.data(); }
  const int64_t* end() const { return begin() + rank_; }

  void push_back(int64_t size);

  /// The axes from `first` up to, but not including, `last`.
  Shape slice(int first, int last) const { return Shape(std::span(begin() + first, begin() + last)); }

  /// The number of elements. A negative size or an overflow is an error.
  int64_t count() const;

  bool operator==(const Shape& other) const;

 private:
  int rank_ = 0;
  std::array<int64_t, kMaxRank> sizes_{};
};

/// The distance between neighbours along each axis, in elements.
using Strides = Shape;

/// As in "[1, 3, 224, 224]".
RUNNEL_API std::string to_string(const Shape& shape);

}  // namespace runnel
