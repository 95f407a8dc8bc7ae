// Between Python objects and the values that models take and give.
#pragma once

#include <vector>

#include "native/text.h"
#include "runnel/info.hpp"
#include "runnel/value.hpp"

namespace runnel::python {

/// The objects whose memory some values borrow.
using Lenders = std::vector<nb::object>;

inline bool is_list_or_tuple(nb::handle object) {
  return nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object);
}

/// Arrays keep their own type, for the engine to check. Python's numbers have none, and take that of `info`.
Value to_value(nb::handle object, const TensorInfo& info, Lenders& lenders);

/// A view of a writable array or DLPack tensor, which it keeps alive.
Tensor to_buffer(nb::handle object);

/// Whether an object's DLPack export may be written to.
bool lends_writably(nb::handle object);

/// An object with `__dlpack__`. A run has ended by the time that it returns, so the elements are ready for any stream.
nb::object export_dlpack(const Tensor& tensor);

nb::object to_python(const Value& value);

}  // namespace runnel::python
