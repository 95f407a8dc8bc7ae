#include "native/operands.h"

#include "base/error.h"
#include "native/arrays.h"
#include "native/info.h"
#include "native/values.h"

namespace runnel::python {
namespace {

/// The deleter of a tensor's owner, for memory that a Python object lends. Views share it, and so know of its access.
struct Loan {
  bool is_read_only;

  void operator()(const Lenders* lenders) const {
    if (const nb::gil_scoped_acquire gil; gil.is_valid()) delete lenders;
  }
};

Tensor borrow(nb::handle object) {
  Lenders lenders{nb::borrow(object)};
  Tensor view = to_value(object, {}, lenders).tensor();
  require(view.space() == MemorySpace{}, "eager tensors compute on the CPU, but this one is on a GPU");
  if (view.owner()) return view;
  const bool is_lent_by_array = is_array(lenders.back());
  const Loan loan{is_lent_by_array ? !is_writable(lenders.back()) : !lends_writably(object)};
  const std::shared_ptr<const Lenders> owner(new Lenders(std::move(lenders)), loan);
  return Tensor::wrap(view.dtype(), view.data(), view.shape(), view.strides(), owner);
}

Plain integer_to_plain(nb::handle object) {
  if (PyBool_Check(object.ptr())) return object.is(Py_True);
  if (int64_t number = 0; nb::try_cast(object, number)) {
    return std::in_range<int32_t>(number) ? Plain(static_cast<int32_t>(number)) : Plain(number);
  }
  uint64_t number = 0;
  require(nb::try_cast(object, number), "an integer does not fit in 64 bits");
  return number;
}

bool is_text(nb::handle object) { return nb::isinstance<nb::str>(object) || nb::isinstance<nb::bytes>(object); }

bool is_list(nb::handle object) { return is_list_or_tuple(object) || PyRange_Check(object.ptr()); }

/// None if anything within has a type of its own, as NumPy's scalars do.
std::optional<Plain> try_plain(nb::handle object, int depth) {
  if (PyLong_Check(object.ptr())) return integer_to_plain(object);
  if (PyFloat_CheckExact(object.ptr())) {
    Plain real = PyFloat_AsDouble(object.ptr());
    real.dtype = DType::kFloat32;
    return real;
  }
  if (is_text(object)) return Plain(to_text(object));
  if (!is_list(object)) return std::nullopt;
  require(depth < kMaxRank, "the lists are nested more than {} deep", kMaxRank);
  Plain::List items;
  for (const nb::handle item : object) {
    std::optional<Plain> plain = try_plain(item, depth + 1);
    if (!plain) return std::nullopt;
    items.push_back(*std::move(plain));
  }
  return Plain(std::move(items));
}

}  // namespace

const Array* as_tensor(nb::handle object) {
  static const nb::handle kType = nb::type<Array>();
  return object.type().is(kType) && nb::inst_ready(object) ? nb::inst_ptr<Array>(object) : nullptr;
}

bool is_operand(nb::handle object) {
  return as_tensor(object) != nullptr || PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr()) ||
         is_array(object) || is_text(object) || is_list(object) || nb::hasattr(object, "__array__") ||
         nb::hasattr(object, "__dlpack__");
}

Operand to_operand(nb::handle object) {
  if (const Array* array = as_tensor(object)) return *array;
  if (object.is_none()) return {};
  if (std::optional<Plain> plain = try_plain(object, 0)) return *std::move(plain);
  return borrow(object);
}

Plain to_plain(nb::handle object) {
  std::optional<Plain> plain = try_plain(object, 0);
  if (!plain && is_operand(object)) plain = try_plain(as_array(object).attr("tolist")(), 0);
  require(plain.has_value(), "expected numbers or strings, got {}", class_name(object));
  return *std::move(plain);
}

DType to_dtype(nb::handle object) {
  if (object.is_none()) return DType::kUndefined;
  if (nb::isinstance<nb::str>(object)) {
    if (const std::optional<DType> named = dtype_named(to_text(object))) return *named;
  }
  try {
    return array_to_tensor(from_module("numpy", "empty")(0, object)).dtype();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    fail(ErrorCode::kInvalidArgument, "{} is not an element type", to_text(nb::repr(object)));
  }
}

std::vector<int64_t> to_integers(nb::handle object) {
  const auto integer = [](const Plain& plain) {
    require(std::holds_alternative<int64_t>(plain.value), "sizes and axes are integers");
    return std::get<int64_t>(plain.value);
  };
  const Plain plain = to_plain(object);
  const auto* list = std::get_if<Plain::List>(&plain.value);
  if (list == nullptr) return {integer(plain)};
  std::vector<int64_t> integers;
  for (const Plain& item : *list) integers.push_back(integer(item));
  return integers;
}

nb::object to_numpy(const Array& array) {
  nb::object converted = to_python(array.value());
  const Loan* loan = array.value().is_tensor() ? std::get_deleter<Loan>(array.tensor().owner()) : nullptr;
  if (loan != nullptr && loan->is_read_only) converted.attr("flags").attr("writeable") = false;
  return converted;
}

WithoutGilIfLarge::WithoutGilIfLarge(std::span<const Operand> operands) {
  constexpr int64_t kLeastElements = 1 << 12;
  int64_t elements = 0;
  for (const Operand& operand : operands) {
    const auto* array = std::get_if<Array>(&operand.value);
    if (array == nullptr) continue;
    if (array->is_recorded()) return;
    if (array->value().is_tensor()) elements += array->tensor().size();
  }
  if (elements >= kLeastElements) released_.emplace();
}

}  // namespace runnel::python
