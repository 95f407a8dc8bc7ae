#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

namespace runnel::python {

/// Releases the GIL for as long as it lives.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // An exiting Python ends daemon threads by unwinding them from here, which would abort the process. Waiting for
      // its end instead is what Python itself does from 3.14 on.
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace runnel::python
