#include "native/custom_op.h"

#include "base/error.h"
#include "native/info.h"
#include "native/values.h"
#include "runnel/custom_op.hpp"

namespace runnel::python {
namespace {

template <class T>
nb::object attribute_object(const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return nb::cast(value);
  } else if constexpr (std::is_same_v<T, Tensor>) {
    return to_python(Value(value.clone()));
  } else if constexpr (std::is_same_v<T, std::string>) {
    return to_python(std::string_view(value));
  } else {
    nb::list items;
    for (const auto& item : value) items.append(attribute_object(item));
    return items;
  }
}

/// Calls `function(*inputs, **attributes)` with the GIL, and converts its one result or its tuple of them.
template <class T>
std::vector<T> call(nb::handle function, std::span<const T> inputs, const Attributes& attributes,
                    nb::object (*to_object)(const T&), T (*from_object)(nb::handle)) {
  const nb::gil_scoped_acquire gil;
  if (!gil.is_valid()) fail(ErrorCode::kCancelled, "Python is exiting");
  nb::list arguments;
  for (const T& input : inputs) arguments.append(to_object(input));
  nb::dict keywords;
  for (const auto& [name, value] : attributes) {
    keywords[to_python(std::string_view(name))] =
        std::visit([](const auto& held) { return attribute_object(held); }, value);
  }
  const nb::object result = function(*arguments, **keywords);
  std::vector<T> results;
  for (const nb::handle item : nb::isinstance<nb::tuple>(result) ? nb::tuple(result) : nb::make_tuple(result)) {
    results.push_back(from_object(item));
  }
  return results;
}

Value copy_of_result(nb::handle object) {
  if (object.is_none()) return {};
  Lenders lenders;
  const bool is_sequence = nb::isinstance<nb::list>(object);
  return to_value(object, {.kind = is_sequence ? TensorInfo::Kind::kSequence : TensorInfo::Kind::kTensor}, lenders)
      .clone();
}

}  // namespace

void register_python_op(const std::string& domain, const std::string& name, nb::callable function, nb::handle infer) {
  require(infer.is_none() || nb::isinstance<nb::callable>(infer), "infer must be callable, not {}", class_name(infer));
  const auto compute = [kept = function.release()](std::span<const Value> inputs, const Attributes& attributes) {
    return call<Value>(kept, inputs, attributes, to_python, copy_of_result);
  };
  const auto describe_outputs = [kept = infer.inc_ref()](std::span<const TensorInfo> inputs,
                                                         const Attributes& attributes) {
    return call<TensorInfo>(kept, inputs, attributes, describe, to_info);
  };
  register_op(domain, name, compute, infer.is_none() ? OpInference() : describe_outputs);
}

}  // namespace runnel::python
