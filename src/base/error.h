#pragma once

#include <cstdint>
#include <string_view>

#include "base/text.h"
#include "runnel/error.hpp"

namespace runnel {

[[noreturn]] void throw_error(ErrorCode code, fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<const Args&...> format, const Args&... arguments) {
  throw_error(code, format, fmt::make_format_args(arguments...));
}

/// States what an operator needs of its inputs and attributes. Whoever runs the operator adds the node's name.
template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> format, const Args&... arguments) {
  if (!condition) [[unlikely]] {
    throw_error(ErrorCode::kInvalidArgument, format, fmt::make_format_args(arguments...));
  }
}

/// Passes a message to the user's warning handler.
void warn(std::string_view message);

/// Size arithmetic in which overflow is an error.
inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "a size is too large: {} + {}", a, b);
  return sum;
}

inline int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), "a size is too large: {} x {}", a, b);
  return product;
}

}  // namespace runnel
