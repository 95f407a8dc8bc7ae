// From Python objects to the arguments of operations.
#pragma once

#include <optional>

#include "native/text.h"
#include "native/without_gil.h"
#include "runnel/array.hpp"

namespace runnel::python {

/// Null if the object is not a `runnel.Tensor`.
const Array* as_tensor(nb::handle object);

/// Whether the object is of a kind that `to_operand` takes, None aside.
bool is_operand(nb::handle object);

/// Python's own numbers, strings and lists of them are plain. An array's memory is shared, and kept alive.
Operand to_operand(nb::handle object);
Plain to_plain(nb::handle object);

/// A name, or whatever `numpy.dtype` takes. None is undefined.
DType to_dtype(nb::handle object);

/// One integer or several.
std::vector<int64_t> to_integers(nb::handle object);
inline Shape to_shape(nb::handle object) { return Shape(to_integers(object)); }

/// A name; None is the empty one.
inline std::string to_name(nb::handle object) { return object.is_none() ? std::string() : to_text(object); }

/// A NumPy array on the same memory, which is read-only if that was lent read-only. A sequence becomes a list.
nb::object to_numpy(const Array& array);

/// Releases the GIL for an eager operation that is large enough to pay for that. The GIL is what guards a builder.
class WithoutGilIfLarge {
 public:
  explicit WithoutGilIfLarge(std::span<const Operand> operands);
  explicit WithoutGilIfLarge(const Array& array) : WithoutGilIfLarge(std::array{Operand(array)}) {}

 private:
  std::optional<WithoutGil> released_;
};

}  // namespace runnel::python
