#include "native/session.h"

#include "base/error.h"
#include "native/arrays.h"

namespace runnel::python {

BoundSession::Binding BoundSession::bind(const std::string& name, nb::handle value) {
  const bool is_view = is_array(value) ? is_viewable(value) : nb::hasattr(value, "__dlpack__");
  Binding binding{nb::borrow(value), {}, !is_view};
  session_.bind_input(name, to_input(model_, name, value, binding.lenders));
  return binding;
}

void BoundSession::bind_input(const nb::str& name, nb::handle value) {
  const std::string input = to_text(name);
  bindings_.insert_or_assign(input, bind(input, value));
}

void BoundSession::bind_output(const nb::str& name, nb::handle buffer) {
  const std::string output = to_text(name);
  Tensor tensor;
  try {
    tensor = to_buffer(buffer);
  } catch (const Error& error) {
    fail(error.code(), "cannot bind output \"{}\": {}", output, error.what());
  }
  session_.bind_output(output, std::move(tensor));
}

void BoundSession::carry(const nb::str& output, const nb::str& input, nb::handle initial) {
  const std::string name = to_text(input);
  Lenders lenders;
  std::optional<Value> value;
  if (!initial.is_none()) value = to_input(model_, name, initial, lenders);
  session_.carry(to_text(output), name, std::move(value));
}

nb::dict BoundSession::run(nb::handle inputs, nb::handle outputs, std::optional<double> timeout, CancelFlag* cancel) {
  for (auto& [name, binding] : bindings_) {
    if (binding.is_copy) binding = bind(name, binding.source);
  }
  return Call(model_, inputs, outputs, timeout, cancel).run_on(session_);
}

}  // namespace runnel::python
