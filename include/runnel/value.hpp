#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "runnel/export.hpp"
#include "runnel/tensor.hpp"

namespace runnel {

/// A dictionary as two vectors of one length.
struct Map {
  Tensor keys;
  Tensor values;
};

/// Whatever a model takes or gives. An optional that holds something is simply that value, and an empty one is none.
class RUNNEL_API Value {
 public:
  enum class Kind : uint8_t { kNone, kTensor, kSequence, kMap };

  Value() = default;
  Value(Tensor tensor) : kind_(Kind::kTensor), tensor_(std::move(tensor)) {}  // NOLINT(google-explicit-constructor)
  explicit Value(std::vector<Value> sequence);
  explicit Value(Map map);

  Kind kind() const { return kind_; }
  bool is_none() const { return kind_ == Kind::kNone; }
  bool is_tensor() const { return kind_ == Kind::kTensor; }

  /// Each of these is an error on a value of another kind.
  const Tensor& tensor() const {
    if (!is_tensor()) fail_not(Kind::kTensor);
    return tensor_;
  }
  Tensor& tensor() {
    if (!is_tensor()) fail_not(Kind::kTensor);
    return tensor_;
  }
  const std::vector<Value>& sequence() const;
  const Map& map() const;

  /// Shorthands for a tensor's own.
  DType dtype() const { return tensor().dtype(); }
  const Shape& shape() const { return tensor().shape(); }
  template <class T>
  std::span<const T> values() const& {
    return tensor().values<T>();
  }
  template <class T>
  std::span<const T> values() const&& = delete;

  /// A copy that shares no memory with this value.
  Value clone() const;

  /// Whether this is a sequence of maps whose memory nothing else refers to. They may share it among themselves.
  bool holds_maps_alone() const;

 private:
  [[noreturn]] void fail_not(Kind wanted) const;

  Kind kind_ = Kind::kNone;  // In one cache line with the tensor's address, which every step reads with it.
  Tensor tensor_;
  std::shared_ptr<const void> container_;
};

/// As in "float32[1, 1000]", "a sequence of 3" or "none".
RUNNEL_API std::string to_string(const Value& value);

}  // namespace runnel
