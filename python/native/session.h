#pragma once

#include <map>
#include <string>

#include "native/call.h"

namespace runnel::python {

/// A session with the Python objects that it reads.
class BoundSession {
 public:
  explicit BoundSession(const Model& model) : model_(model), session_(model.session()) {}

  void bind_input(const nb::str& name, nb::handle value);
  void bind_output(const nb::str& name, nb::handle buffer);
  void carry(const nb::str& output, const nb::str& input, nb::handle initial);
  nb::object state(const nb::str& name) const { return to_python(session_.state(to_text(name))); }
  void reset() { session_.reset(); }
  nb::dict run(nb::handle inputs, nb::handle outputs, std::optional<double> timeout, CancelFlag* cancel);

 private:
  struct Binding {
    nb::object source;
    Lenders lenders;
    /// The engine sees a converted copy, which would miss the caller's changes unless each run converted again.
    bool is_copy = false;
  };

  Binding bind(const std::string& name, nb::handle value);

  Model model_;
  std::map<std::string, Binding> bindings_;
  Session session_;
};

}  // namespace runnel::python
