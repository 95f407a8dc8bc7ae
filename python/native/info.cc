#include "native/info.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <array>

#include "base/error.h"
#include "native/arrays.h"
#include "native/values.h"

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

}  // namespace

nb::object describe(const TensorInfo& info) {
  constexpr std::array kKinds = {"tensor", "sequence", "map", "optional"};
  const nb::object none = nb::none();
  return from_module("runnel.info", "TensorInfo")(
      "name"_a = to_python(info.name),
      "dtype"_a = info.dtype != DType::kUndefined ? nb::borrow(numpy_dtype(info.dtype)) : none,
      "shape"_a = info.shape ? describe_shape(*info.shape) : none, "kind"_a = kKinds.at(static_cast<size_t>(info.kind)),
      "element"_a = info.element ? describe(*info.element) : none);
}

TensorInfo to_info(nb::handle object) {
  require(nb::isinstance(object, from_module("runnel.info", "TensorInfo")), "expected a TensorInfo, got {}",
          class_name(object));
  TensorInfo info;
  if (nb::cast<std::string>(object.attr("kind")) != "tensor" || object.attr("dtype").is_none()) return info;
  Lenders lenders;
  info.dtype = to_value(from_module("numpy", "empty")(0, object.attr("dtype")), {}, lenders).dtype();
  if (object.attr("shape").is_none()) return info;
  std::vector<AxisInfo>& shape = info.shape.emplace();
  for (const nb::handle size : object.attr("shape")) {
    const bool is_named = nb::isinstance<nb::str>(size);
    shape.push_back(is_named ? AxisInfo{.name = nb::cast<std::string>(size)}
                             : AxisInfo{.size = nb::cast<std::optional<int64_t>>(size)});
  }
  return info;
}

}  // namespace runnel::python
