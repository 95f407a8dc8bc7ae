#include "native/tensors.h"

#include <nanobind/stl/optional.h>

#include "base/error.h"
#include "native/arrays.h"
#include "native/info.h"
#include "native/operands.h"
#include "native/values.h"
#include "runnel/operations.hpp"
#include "runnel/string_coding.hpp"

namespace runnel::python {
namespace {

using namespace nb::literals;  // NOLINT(google-build-using-namespace)
using Class = nb::class_<Array>;

struct BinaryOperator {
  const char* name;
  const char* reflected_name;  ///< Python reflects comparisons by itself.
  Array (*function)(const Operand&, const Operand&);
};

constexpr auto kBinaryOperators = std::to_array<BinaryOperator>({
    {"__add__", "__radd__", runnel::operator+},
    {"__sub__", "__rsub__", runnel::operator-},
    {"__mul__", "__rmul__", runnel::operator*},
    {"__truediv__", "__rtruediv__", true_divide},
    {"__floordiv__", "__rfloordiv__", floor_divide},
    {"__mod__", "__rmod__", floor_mod},
    {"__pow__", "__rpow__", power},
    {"__matmul__", "__rmatmul__", matmul},
    {"__and__", "__rand__", runnel::operator&},
    {"__or__", "__ror__", runnel::operator|},
    {"__xor__", "__rxor__", runnel::operator^},
    {"__eq__", nullptr, runnel::operator==},
    {"__ne__", nullptr, runnel::operator!=},
    {"__lt__", nullptr, runnel::operator<},
    {"__le__", nullptr, runnel::operator<=},
    {"__gt__", nullptr, runnel::operator>},
    {"__ge__", nullptr, runnel::operator>=},
});

void define_binary(Class& type, const char* name, decltype(BinaryOperator::function) function, bool is_reflected) {
  const auto method = [function, is_reflected](const Array& self, nb::handle other) -> nb::object {
    if (!is_operand(other)) return nb::not_implemented();
    const std::array operands = {Operand(self), to_operand(other)};
    const auto compute = [&] {
      const WithoutGilIfLarge released(operands);
      return function(operands[is_reflected ? 1 : 0], operands[is_reflected ? 0 : 1]);
    };
    return nb::cast(compute());
  };
  type.def(name, method, nb::arg().none());
}

void define_operators(Class& type) {
  for (const auto& [name, reflected_name, function] : kBinaryOperators) {
    define_binary(type, name, function, /*is_reflected=*/false);
    if (reflected_name != nullptr) define_binary(type, reflected_name, function, /*is_reflected=*/true);
  }
  const auto define_unary = [&](const char* name, Array (*function)(const Array&)) {
    type.def(name, [function](const Array& self) {
      const WithoutGilIfLarge released(self);
      return function(self);
    });
  };
  define_unary("__neg__", runnel::operator-);
  define_unary("__invert__", runnel::operator~);
  define_unary("__pos__", [](const Array& x) { return x; });
  define_unary("__abs__", [](const Array& x) { return op("Abs", {x}); });
  type.attr("__array_priority__") = 1000;  // So that `array + tensor` comes here too.
}

void define_reductions(Class& type) {
  using Reduction = Array (Array::*)(const ReducedAxes&, bool) const;
  constexpr auto kReductions = std::to_array<std::pair<const char*, Reduction>>({{"sum", &Array::sum},
                                                                                 {"prod", &Array::prod},
                                                                                 {"mean", &Array::mean},
                                                                                 {"max", &Array::max},
                                                                                 {"min", &Array::min},
                                                                                 {"any", &Array::any},
                                                                                 {"all", &Array::all}});
  for (const auto& row : kReductions) {
    const auto method = [reduction = row.second](const Array& self, nb::handle axis, bool keepdims) {
      const ReducedAxes axes = axis.is_none() ? ReducedAxes() : to_integers(axis);
      require(axis.is_none() || !axes.axes.empty(), "there are no axes to reduce; None stands for all");
      const WithoutGilIfLarge released(self);
      return (self.*reduction)(axes, keepdims);
    };
    type.def(row.first, method, "axis"_a = nb::none(), "keepdims"_a = false,
             "As in NumPy: over those axes, or over all.");
  }
  type.def("argmax", &Array::argmax, "axis"_a = nb::none(), "Where the largest element lies.")
      .def("argmin", &Array::argmin, "axis"_a = nb::none(), "Where the smallest element lies.");
}

Index to_index(nb::handle key) {
  // Bounds that pass 64 bits are clamped, as Python's own slices clamp them.
  const auto bound = [](nb::handle end) -> std::optional<int64_t> {
    if (end.is_none()) return std::nullopt;
    const Py_ssize_t number = PyNumber_AsSsize_t(end.ptr(), nullptr);
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    return number;
  };
  if (key.is_none()) return Index::NewAxis{};
  if (key.is(Py_Ellipsis)) return Index::Ellipsis{};
  if (PySlice_Check(key.ptr())) {
    return Index::Slice{bound(key.attr("start")), bound(key.attr("stop")), bound(key.attr("step")).value_or(1)};
  }
  if (PyLong_CheckExact(key.ptr())) return *bound(key);
  const Operand picks = to_operand(key);
  if (const auto* array = std::get_if<Array>(&picks.value)) return *array;
  const Array plain = constant(picks);
  return plain.size() > 0 ? plain : plain.astype(DType::kInt64);
}

Array get_item(const Array& self, nb::handle key) try {
  std::vector<Index> indices;
  if (nb::isinstance<nb::tuple>(key)) {
    for (const nb::handle each : key) indices.push_back(to_index(each));
  } else {
    indices.push_back(to_index(key));
  }
  return self.index(indices);
} catch (const Error& error) {
  if (error.code() != ErrorCode::kInvalidArgument) throw;
  PyErr_SetObject(from_module("runnel.errors", "InvalidIndexError").ptr(), to_python(error.what()).ptr());
  throw nb::python_error();
}

int64_t length(const Array& self) {
  if (self.rank() == 0) throw nb::type_error("a tensor with no axes has no length");
  const std::optional<int64_t> size = self.info().shape->front().size;
  if (!size) throw nb::type_error("the length is not known until the model runs");
  return *size;
}

/// The one argument of `reshape((2, 3))`, or all those of `reshape(2, 3)`.
nb::object only_or_all(const nb::args& arguments) {
  return arguments.size() == 1 ? nb::borrow(arguments[0]) : nb::borrow(arguments);
}

void define_rearrangements(Class& type) {
  const auto astype = [](const Array& self, nb::handle dtype) {
    const DType to = to_dtype(dtype);
    const WithoutGilIfLarge released(self);
    return self.astype(to);
  };
  const auto reshape = [](const Array& self, const nb::args& shape) {
    const Array* computed = as_tensor(only_or_all(shape));
    return computed != nullptr ? op("Reshape", {self, *computed}, {{"allowzero", 1}})
                               : self.reshape(to_shape(only_or_all(shape)));
  };
  const auto iterate = [](nb::handle self) {
    return nb::builtins()["map"](self.attr("__getitem__"), nb::builtins()["range"](nb::len(self)));
  };
  type.def("astype", astype, "dtype"_a, "The elements, cast to that type.")
      .def("reshape", reshape, "One size may be -1.")
      .def(
          "transpose",
          [](const Array& self, const nb::args& axes) { return self.transpose(to_integers(only_or_all(axes))); },
          "With the axes in that order, or else reversed.")
      .def_prop_ro(
          "T", [](const Array& self) { return self.transpose(); }, "With the axes reversed.")
      .def("__getitem__", &get_item, nb::arg().none())
      .def("__len__", &length)
      .def("__iter__", iterate);
}

nb::object item(const Array& self) {
  require(self.tensor().size() == 1, "only a tensor of one element is a number, not {}", self.tensor());
  return to_numpy(self).attr("item")();
}

nb::object export_capsule(const Array& self, const nb::kwargs& options) {
  // NumPy knows the protocol's options, but not this type.
  const nb::object exporter = self.dtype() == DType::kBfloat16 ? export_dlpack(self.tensor()) : to_numpy(self);
  return exporter.attr("__dlpack__")(**options);
}

nb::str represent(const Array& self) {
  if (self.is_recorded() || !self.value().is_tensor()) return to_python(fmt::format("<runnel.Tensor {}>", self));
  const nb::object elements =
      from_module("numpy", "array2string")(to_numpy(self), "separator"_a = ", ", "prefix"_a = "Tensor(");
  std::string text = fmt::format("Tensor({}, shape={}, dtype={}", to_text(elements),
                                 to_text(nb::repr(to_numpy(self).attr("shape"))), self.dtype());
  if (!self.name().empty()) text += ", name=" + to_text(nb::repr(to_python(self.name())));
  return to_python(text + ")");
}

void define_conversions(Class& type) {
  const auto as_numpy = [](const Array& self, nb::handle dtype, nb::handle copy) {
    const nb::object array = to_numpy(self);
    return !copy.is_none() ? from_module("numpy", "array")(array, dtype, "copy"_a = copy)
                           : from_module("numpy", "asarray")(array, dtype);
  };
  const auto restore = [](Array* self, const nb::tuple& state) {
    new (self) Array(constant(to_operand(state[0]), {}, to_text(state[1])));
  };
  type.def("numpy", &to_numpy, "An array on the same memory. Strings are copied.")
      .def(
          "tolist", [](const Array& self) { return to_numpy(self).attr("tolist")(); }, "The elements, as nested lists.")
      .def("item", &item, "The only element, as one of Python's own.")
      .def("__bool__", [](const Array& self) { return nb::bool_(item(self)); })
      .def("__int__", [](const Array& self) { return nb::int_(item(self)); })
      .def("__float__", [](const Array& self) { return nb::float_(item(self)); })
      .def("__index__", [](const Array& self) { return to_numpy(self).attr("__index__")(); })
      .def("__array__", as_numpy, "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack__", &export_capsule)
      .def("__dlpack_device__", [](const Array& /*self*/) { return nb::make_tuple(1, 0); })  // The CPU.
      .def("__getstate__", [](const Array& self) { return nb::make_tuple(to_numpy(self), to_python(self.name())); })
      .def("__setstate__", restore)
      .def("__repr__", &represent)
      .def("__format__", [](nb::handle self, const nb::str& spec) {
        return nb::len(spec) == 0 ? nb::object(nb::str(self)) : self.attr("item")().attr("__format__")(spec);
      });
}

void define_properties(Class& type) {
  const auto shape = [](const Array& self) -> nb::object {
    if (self.is_recorded()) return describe(self.info()).attr("shape");
    nb::list sizes;
    for (const int64_t size : self.tensor().shape()) sizes.append(size);
    return nb::tuple(sizes);
  };
  const auto dtype = [](const Array& self) {
    return self.dtype() != DType::kUndefined ? nb::borrow(numpy_dtype(self.dtype())) : nb::none();
  };
  type.def_prop_ro("dtype", dtype, "The type of the elements.")
      .def_prop_ro("shape", shape, "A recorded tensor has a name or None for each free size.")
      .def_prop_ro("ndim", &Array::rank, "The number of axes.")
      .def_prop_ro("size", &Array::size, "The number of elements.")
      .def_prop_ro(
          "name", [](const Array& self) { return to_python(self.name()); }, "Empty unless it was given one.")
      .def_prop_ro("is_recorded", &Array::is_recorded, "Whether it belongs to a Builder, and so has no value.");
}

/// The type of a NumPy scalar counts where none is given.
Array make_full(nb::handle shape, nb::handle value, nb::handle dtype, nb::handle name) {
  const DType wanted = dtype.is_none() ? constant(to_operand(value)).dtype() : to_dtype(dtype);
  return full(to_shape(shape), to_plain(value), wanted, to_name(name));
}

/// `arange(shape, dtype, name)` has the manner of `zeros`, and `arange(start, stop, step)` that of `range`.
Array make_range(nb::handle start, nb::handle stop, nb::handle step, nb::handle dtype, nb::handle name) {
  const bool has_stop = PyNumber_Check(stop.ptr()) != 0;
  if (!has_stop && !stop.is_none()) {
    return make_range(start, nb::none(), nb::none(), stop, step.is_none() ? name : step);
  }
  const Plain first = to_plain(start);
  const DType type = to_dtype(dtype);
  if (!has_stop && std::holds_alternative<Plain::List>(first.value)) {
    return arange(to_shape(start), dtype.is_none() ? DType::kInt32 : type, to_name(name));
  }
  const Plain stride = step.is_none() ? Plain(1) : to_plain(step);
  return arange(has_stop ? first : Plain(0), has_stop ? to_plain(stop) : first, stride, type, to_name(name));
}

void define_makers(nb::module_& module) {
  const auto make_constant = [](nb::handle value, nb::handle dtype, nb::handle name) {
    return constant(to_operand(value), to_dtype(dtype), to_name(name));
  };
  module.def("constant", make_constant, "value"_a.none(), "dtype"_a = nb::none(), "name"_a = nb::none(),
             "A tensor from a number, a string, nested lists of them, or an array, whose memory it shares.\n\n"
             "An integer is int32, or int64 if it must be, and a float is float32. An array keeps its type.");
  module.def(
      "from_dlpack", [](nb::handle source) { return constant(to_operand(source)); }, "source"_a,
      "A tensor on the memory of another library's.");
  for (const auto& [name, fill] : {std::pair("zeros", &zeros), std::pair("ones", &ones)}) {
    const auto make = [function = fill](nb::handle shape, nb::handle dtype, nb::handle label) {
      return function(to_shape(shape), to_dtype(dtype), to_name(label));
    };
    module.def(name, make, "shape"_a, "dtype"_a = "float32", "name"_a = nb::none(),
               "A tensor of that shape, all of whose elements are this number.");
  }
  module.def("full", &make_full, "shape"_a, "value"_a, "dtype"_a = nb::none(), "name"_a = nb::none(),
             "A tensor of that shape, filled with `value`.");
  module.def("arange", &make_range, "start"_a, "stop"_a = nb::none(), "step"_a = nb::none(), "dtype"_a = nb::none(),
             "name"_a = nb::none(),
             "As `range`. Or, as arange(shape, dtype, name), a tensor of that shape that counts from 0.");
}

void define_string_coding(nb::module_& module) {
  const auto size = [](nb::handle text) {
    size_t count = 0;
    return encoded_string_size(nb::try_cast(text, count, /*convert=*/false) ? count : to_text(text).size());
  };
  const auto encode = [](nb::handle text) {
    const std::string encoded = encode_string(to_text(text));
    return nb::bytes(encoded.data(), encoded.size());
  };
  const auto decode = [](nb::handle encoded) {
    require(PyObject_CheckBuffer(encoded.ptr()) != 0, "expected bytes, got {}", class_name(encoded));
    const nb::bytes bytes(encoded);
    const DecodedString decoded = decode_string({bytes.c_str(), bytes.size()});
    return nb::make_tuple(to_python(decoded.text), decoded.consumed);
  };
  module.def("encoded_string_size", size, "text"_a, "The size of a string, or one of that many bytes, once encoded.");
  module.def("encode_string", encode, "text"_a, "TensorFlow's form: the length as a varint, then the bytes in UTF-8.");
  module.def("decode_string", decode, "encoded"_a, "The first string, and how many bytes it took.");
}

}  // namespace

void define_tensors(nb::module_& module) {
  Class type(module, "Tensor", "Computes at once or, if it comes from a Builder, records.", nb::is_final());
  define_properties(type);
  define_conversions(type);
  define_operators(type);
  define_reductions(type);
  define_rearrangements(type);
  define_makers(module);
  define_string_coding(module);
}

}  // namespace runnel::python
