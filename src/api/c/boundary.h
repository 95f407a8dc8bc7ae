// What the functions of the C interface share: handles, checks of pointers, and the guard against exceptions.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/function_ref.h"
#include "runnel/model.hpp"
#include "runnel/runnel.h"

// NOLINTBEGIN(readability-identifier-naming): C's names.
struct runnel_model : runnel::Model {};
struct runnel_session : runnel::Session {};
struct runnel_outputs : runnel::Outputs {};
struct runnel_cancel_flag : std::atomic<bool> {};
// NOLINTEND(readability-identifier-naming)

namespace runnel::c {

/// Runs `body`, and turns whatever it throws into a status and this thread's message.
runnel_status guarded(FunctionRef<void()> body) noexcept;

/// What an argument points to. `name` is the parameter's.
template <class T>
T& at(T* pointer, std::string_view name) {
  require(pointer != nullptr, "{} is null", name);
  return *pointer;
}

/// Sets `*handle` to a new one that holds what `make` gives, or to null if that fails.
template <class Handle, class Make>
runnel_status create(Handle** handle, std::string_view name, const Make& make) {
  return guarded([&] {
    at(handle, name) = nullptr;
    *handle = new Handle{make()};
  });
}

/// An array argument, which may be null if it is empty.
template <class T>
std::span<T> items(T* first, size_t count, std::string_view name) {
  require(first != nullptr || count == 0, "{} is null", name);
  return {first, count};
}

inline std::string_view text(const char* pointer, std::string_view name) { return &at(pointer, name); }
inline std::string_view text_or_empty(const char* pointer) { return pointer != nullptr ? pointer : ""; }
std::vector<std::string> texts(const char* const* first, size_t count, std::string_view name);

inline size_t checked_index(size_t index, size_t count) {
  require(index < count, "there is no index {} among {}", index, count);
  return index;
}

// A `runnel_value` is a `Value`, so that those within outputs and sequences can be lent as they are.
inline const Value& value_at(const runnel_value* handle, std::string_view name) {
  return at(reinterpret_cast<const Value*>(handle), name);
}
inline const runnel_value* lend(const Value& value) { return reinterpret_cast<const runnel_value*>(&value); }
runnel_status create_value(runnel_value** handle, FunctionRef<Value()> make);

DType to_dtype(runnel_dtype dtype);
LoadOptions to_load_options(const runnel_load_options* options);
/// Points into `info`.
runnel_info describe(const TensorInfo& info);

}  // namespace runnel::c
