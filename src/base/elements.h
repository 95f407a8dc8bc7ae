// Plain evaluation computes in three wide types, so that no operator is compiled once for each element type.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/dtype.h"
#include "runnel/tensor.hpp"

namespace runnel {

template <class T>
concept Wide = std::same_as<T, double> || std::same_as<T, int64_t> || std::same_as<T, uint64_t>;

/// Calls `body<T>()` with the wide type that holds every value of `dtype`.
template <class Body>
decltype(auto) with_wide_type(DType dtype, const Body& body) {
  switch (family_of(dtype)) {
    case TypeFamily::kFloat: return body.template operator()<double>();
    case TypeFamily::kUnsigned: return body.template operator()<uint64_t>();
    default: return body.template operator()<int64_t>();
  }
}

/// Reads numbers or booleans that lie `stride` elements apart. A float becomes an integer by dropping its fraction.
template <Wide T>
void load_elements(DType dtype, const std::byte* from, int64_t stride, std::span<T> to);

/// Writes consecutive elements. Floats round to nearest, integers wrap, and a boolean is "not zero".
template <Wide T>
void store_elements(std::span<const T> from, DType dtype, std::byte* to);

/// All of a tensor's elements, in row-major order.
template <Wide T>
std::vector<T> widen(const Tensor& tensor);

/// Fills a dense tensor.
template <Wide T>
void narrow(const std::vector<T>& values, Tensor& tensor);

/// The element of a one-element tensor. Any other size is an error.
template <Wide T>
T only_element(const Tensor& tensor);

template <Wide T>
Tensor tensor_of(DType dtype, const Shape& shape, const std::vector<T>& values) {
  Tensor tensor = Tensor::empty(dtype, shape);
  narrow(values, tensor);
  return tensor;
}

}  // namespace runnel
