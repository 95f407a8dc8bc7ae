// Text between Python and C++. Bytes that are not UTF-8 survive the trip, as they do in Python's own paths.
#pragma once

#include <nanobind/nanobind.h>

#include <span>
#include <string>
#include <string_view>

namespace runnel::python {

namespace nb = nanobind;

nb::str to_python(std::string_view text);

/// From `str` or `bytes`. Anything else is an error.
std::string to_text(nb::handle text);

inline std::span<const std::byte> span_of(const nb::bytes& bytes) {
  return {static_cast<const std::byte*>(bytes.data()), bytes.size()};
}

/// The name of an object's type, for messages.
std::string class_name(nb::handle object);

}  // namespace runnel::python
