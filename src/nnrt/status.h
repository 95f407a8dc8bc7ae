// Failures within NNRt's calls, and their way out as return codes.
#pragma once

#include <span>
#include <stdexcept>

#include "base/function_ref.h"
#include "base/text.h"
#include "neural_network_runtime/neural_network_runtime_type.h"

namespace runnel::nnrt {

struct Failure : std::runtime_error {
  Failure(OH_NN_ReturnCode status, const std::string& message) : std::runtime_error(message), code(status) {}

  OH_NN_ReturnCode code;
};

template <class... Args>
void check(bool condition, OH_NN_ReturnCode code, fmt::format_string<const Args&...> format, const Args&... arguments) {
  if (!condition) throw Failure(code, fmt::vformat(format, fmt::make_format_args(arguments...)));
}

/// The same, for the commonest code.
template <class... Args>
void check(bool condition, fmt::format_string<const Args&...> format, const Args&... arguments) {
  check<Args...>(condition, OH_NN_INVALID_PARAMETER, format, arguments...);
}

/// The code for the exception that is being handled.
OH_NN_ReturnCode current_code();

/// Runs `body`. What it throws becomes a code, and a line on standard error, where NNRt would write to its log.
OH_NN_ReturnCode guarded(FunctionRef<void()> body) noexcept;

/// A new handle that holds what `make` gives, or null if that fails.
template <class Make>
auto* construct(const Make& make) noexcept {
  decltype(make())* handle = nullptr;
  guarded([&] { handle = new auto(make()); });
  return handle;
}

template <class T>
T& at(T* pointer) {
  check(pointer != nullptr, "an argument is null");
  return *pointer;
}

/// The place for a pointer that a call gives, which NNRt wants to be null beforehand.
template <class T>
T*& vacant(T** place) {
  check(at(place) == nullptr, "a pointer that receives a result must be null beforehand");
  return *place;
}

template <class T>
std::span<T> items(T* first, size_t count) {
  check(first != nullptr || count == 0, "an array is null");
  return {first, count};
}

template <class Handle>
OH_NN_ReturnCode destroy(Handle** handle) noexcept {
  if (handle == nullptr || *handle == nullptr) return OH_NN_INVALID_PARAMETER;
  delete *handle;
  *handle = nullptr;
  return OH_NN_SUCCESS;
}

/// For an argument of an enumeration whose values run from 0 to `last`.
inline void check_range(int value, int last, std::string_view what) {
  check(value >= 0 && value <= last, "there is no {} {}", what, value);
}

}  // namespace runnel::nnrt
