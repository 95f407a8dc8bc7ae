// Text between Python and C++. Bytes that are not UTF-8 survive the trip, as they do in Python's own paths.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

namespace runnel::python {

namespace nb = nanobind;

nb::str to_python(std::string_view text);

/// From `str` or `bytes`. Anything else is an error.
std::string to_text(nb::handle text);

/// The name of an object's type, for messages.
std::string class_name(nb::handle object);

}  // namespace runnel::python
