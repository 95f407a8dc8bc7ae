// What is known of a value before it exists.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/dim.h"
#include "runnel/value.hpp"

namespace runnel {

/// Tensors of up to this many elements are computed as soon as their inputs are known, and rules may read them.
inline constexpr int64_t kSmallTensor = 256;

/// The elements of integer and boolean tensors of up to this size are followed symbolically.
inline constexpr int64_t kFollowedTensor = int64_t{2} * kMaxRank;

struct Type {
  /// A tensor's rank is always known. Where it is not, the type is unknown, and what uses it is lowered at run time.
  enum class Kind : uint8_t { kUnknown, kTensor, kSequence, kMap, kOptional };

  Kind kind = Kind::kUnknown;
  /// Of a tensor's elements or a map's keys. Of an unknown, it is a hint that may be undefined.
  DType dtype = DType::kUndefined;
  Dims shape{};
  /// What a container holds; of a sequence, what all its items have in common.
  std::shared_ptr<const Type> element{};
  /// The elements of a followed tensor.
  std::optional<Dims> contents{};
  /// The tensor itself, if it is small and known.
  std::shared_ptr<const Tensor> value{};

  static Type tensor(DType dtype, Dims shape);
  static Type container(Kind kind, Type element, DType key = DType::kUndefined);
  /// All that can be said of a value that exists. A small tensor is shared, so the type must not outlive a borrowed
  /// one.
  static Type of(const Value& value);

  bool is_tensor() const { return kind == Kind::kTensor; }
  /// Whether this is a tensor whose sizes are all numbers.
  bool is_concrete() const { return is_tensor() && all_constant(shape); }
  int rank() const { return static_cast<int>(shape.size()); }
  /// Negative axes count from the end.
  const Dim& dim(int axis) const { return shape.at(axis < 0 ? axis + rank() : axis); }

  /// This type with nothing said of the elements.
  Type plain() const;

  /// Whether a tensor of this type may have `contents`.
  bool is_followable() const;
};

/// What is true of both.
Type common_type(const Type& a, const Type& b);

/// `type` with all its sizes unknown.
Type without_sizes(const Type& type);

/// Whether the two are provably alike, elements aside. Here alone an unknown size counts as equal to another.
bool same_form(const Type& a, const Type& b);

std::string to_string(const Type& type);

}  // namespace runnel
