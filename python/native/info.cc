#include "native/info.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "base/error.h"
#include "native/arrays.h"
#include "native/operands.h"
#include "runnel/quantization.hpp"

namespace runnel::python {
namespace {

using namespace nb::literals;  // NOLINT(google-build-using-namespace)

nb::object describe_shape(const std::vector<AxisInfo>& axes) {
  nb::list sizes;
  for (const AxisInfo& axis : axes) {
    const bool is_named = !axis.size && !axis.name.empty();
    sizes.append(is_named ? to_python(axis.name) : nb::cast(axis.size));
  }
  return nb::tuple(sizes);
}

/// None, one number, or a tuple of several.
template <class T>
nb::object describe_parameters(const std::vector<T>& values) {
  if (values.size() <= 1) return values.empty() ? nb::none() : nb::cast(values[0]);
  return nb::tuple(nb::cast(values));
}

template <class T>
std::vector<T> to_parameters(nb::handle values) {
  if (values.is_none()) return {};
  return nb::isinstance<nb::tuple>(values) ? nb::cast<std::vector<T>>(values) : std::vector{nb::cast<T>(values)};
}

}  // namespace

nb::object describe(const TensorInfo& info) {
  constexpr std::array kKinds = {"tensor", "sequence", "map", "optional"};
  const nb::object none = nb::none();
  return from_module("runnel.info", "TensorInfo")(
      "name"_a = to_python(info.name),
      "dtype"_a = info.dtype != DType::kUndefined ? nb::borrow(numpy_dtype(info.dtype)) : none,
      "shape"_a = info.shape ? describe_shape(*info.shape) : none, "kind"_a = kKinds.at(static_cast<size_t>(info.kind)),
      "element"_a = info.element ? describe(*info.element) : none,
      "scale"_a = describe_parameters(info.quantization.scale),
      "zero_point"_a = describe_parameters(info.quantization.zero_point), "axis"_a = info.quantization.axis,
      "alias"_a = info.alias.empty() ? none : to_python(info.alias));
}

TensorInfo to_info(nb::handle object) {
  require(nb::isinstance(object, from_module("runnel.info", "TensorInfo")), "expected a TensorInfo, got {}",
          class_name(object));
  TensorInfo info;
  if (nb::cast<std::string>(object.attr("kind")) != "tensor" || object.attr("dtype").is_none()) return info;
  info.dtype = to_dtype(object.attr("dtype"));
  info.quantization = {to_parameters<float>(object.attr("scale")), to_parameters<int64_t>(object.attr("zero_point")),
                       nb::cast<int>(object.attr("axis"))};
  if (object.attr("shape").is_none()) return info;
  std::vector<AxisInfo>& shape = info.shape.emplace();
  for (const nb::handle size : object.attr("shape")) {
    const bool is_named = nb::isinstance<nb::str>(size);
    shape.push_back(is_named ? AxisInfo{.name = nb::cast<std::string>(size)}
                             : AxisInfo{.size = nb::cast<std::optional<int64_t>>(size)});
  }
  return info;
}

void define_quantization(nb::module_& module) {
  for (const auto& [name, convert] : {std::pair{"quantize", &quantize}, std::pair{"dequantize", &dequantize}}) {
    module.def(name, [convert](nb::handle object, nb::handle values) {
      TensorInfo info = to_info(object);
      info.name = to_text(object.attr("name"));
      const nb::object array = as_array(values);
      return tensor_to_array(convert(info, array_to_tensor(array)));
    });
  }
}

}  // namespace runnel::python
