#include "native/call.h"

#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "native/arrays.h"

namespace runnel::python {
namespace {

const TensorInfo* find_input(const Model& model, std::string_view name) {
  for (const auto key : {&TensorInfo::name, &TensorInfo::alias}) {
    for (const std::vector<TensorInfo>* infos : {&model.inputs(), &model.variables()}) {
      if (const auto found = std::ranges::find(*infos, name, key); found != infos->end()) return &*found;
    }
  }
  return nullptr;
}

}  // namespace

Value to_input(const Model& model, std::string_view name, nb::handle object, Lenders& lenders) {
  const TensorInfo* info = find_input(model, name);
  if (info == nullptr) return {};
  try {
    return to_value(object, *info, lenders);
  } catch (const Error& error) {
    fail(error.code(), "input \"{}\" takes {}: {}", name, *info, error.what());
  }
}

std::vector<std::string> to_names(nb::handle names) {
  if (names.is_none()) return {};
  if (nb::isinstance<nb::str>(names)) return {to_text(names)};
  std::vector<std::string> texts;
  for (const nb::handle name : names) texts.push_back(to_text(name));
  return texts;
}

Call::Call(const Model& model, nb::handle inputs, nb::handle outputs, std::optional<double> timeout,
           CancelFlag* cancel) {
  require(!nb::isinstance<nb::dict>(outputs), "run() takes the inputs first, and then the names of outputs");
  options_.outputs = to_names(outputs);
  if (timeout) options_.timeout = std::chrono::duration<double>(*timeout);
  static const CancelFlag kNeverSet;  // Only a run that can be cancelled looks for signals.
  options_.cancel = &(cancel != nullptr ? *cancel : kNeverSet).is_set;

  inputs_.reserve(model.inputs().size());
  lenders_.reserve(model.inputs().size());
  if (nb::isinstance<nb::dict>(inputs)) {
    add_named(model, nb::borrow<nb::dict>(inputs));
  } else if (is_list_or_tuple(inputs)) {
    for (const nb::handle input : inputs) add_next(model, input);
  } else if (!is_array(inputs) && nb::hasattr(inputs, "keys")) {
    nb::dict copy;  // Of another kind of mapping, such as a tokenizer's result.
    copy.update(inputs);
    add_named(model, copy);
  } else if (!inputs.is_none()) {
    add_next(model, inputs);
  }
}

bool Call::has_signal_handler_raised() {
  if (gettid() != getpid()) return false;  // Handlers run on the main thread, so no other waits for the GIL.
  const nb::gil_scoped_acquire acquired;
  return PyErr_CheckSignals() != 0;
}

void Call::add_named(const Model& model, const nb::dict& inputs) {
  for (const auto [key, input] : inputs) {
    const std::string& name = names_.emplace_front(to_text(key));
    require(!name.empty(), "an input's name is empty");
    inputs_.push_back({name, to_input(model, name, input, lenders_)});
  }
}

void Call::add_next(const Model& model, nb::handle input) {
  const size_t position = inputs_.size();
  const bool is_expected = position < model.inputs().size();
  inputs_.push_back({{}, is_expected ? to_input(model, model.inputs()[position].name, input, lenders_) : Value()});
}

nb::dict Call::to_dict(const Outputs& outputs) {
  nb::dict results;
  for (size_t index = 0; index < outputs.size(); ++index) {
    results[to_python(outputs.name(index))] = to_python(outputs[index]);
  }
  return results;
}

}  // namespace runnel::python
