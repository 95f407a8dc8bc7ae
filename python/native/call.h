// The arguments and results of `run`.
#pragma once

#include <atomic>
#include <forward_list>
#include <optional>
#include <string>
#include <vector>

#include "base/interrupt_poll.h"
#include "native/values.h"
#include "native/without_gil.h"
#include "runnel/error.hpp"
#include "runnel/model.hpp"

namespace runnel::python {

struct CancelFlag {
  std::atomic<bool> is_set = false;
};

/// Converts a value for the input of that name. A name that the model lacks is left for the engine to report.
Value to_input(const Model& model, std::string_view name, nb::handle object, Lenders& lenders);

/// Names of outputs: none, one string, or several.
std::vector<std::string> to_names(nb::handle names);

/// One call's arguments, in a form that stays valid while the GIL is released.
class Call {
 public:
  Call(const Model& model, nb::handle inputs, nb::handle outputs, std::optional<double> timeout, CancelFlag* cancel);

  /// `runner` is a model or a session.
  template <class Runner>
  nb::dict run_on(Runner& runner) const {
    Outputs outputs;
    try {
      const WithoutGil released;
      const InterruptPoll poll(has_signal_handler_raised);
      outputs = runner.run(inputs_, options_);
    } catch (const Error&) {
      if (PyErr_Occurred() != nullptr) throw nb::python_error();
      throw;
    }
    return to_dict(outputs);
  }

 private:
  /// Lets Python handle Ctrl-C and other signals. What a handler raises stays pending.
  static bool has_signal_handler_raised();

  void add_named(const Model& model, const nb::dict& inputs);
  void add_next(const Model& model, nb::handle input);
  static nb::dict to_dict(const Outputs& outputs);

  Lenders lenders_;
  std::forward_list<std::string> names_;
  std::vector<Input> inputs_;
  RunOptions options_;
};

}  // namespace runnel::python
