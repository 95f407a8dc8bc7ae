#pragma once

#include <mutex>

namespace runnel {

/// Holds a mutex, and makes `fork` wait until it is released: a child would inherit it locked by a thread that it
/// lacks.
///
/// Call none of the host's code meanwhile, since that may wait for the thread that forks, as Python's does.
class Lock {
 public:
  explicit Lock(std::mutex& mutex) : guard_(mutex) {}

 private:
  struct ForkDelay {
    ForkDelay();
    ForkDelay(const ForkDelay&) = delete;
    ForkDelay& operator=(const ForkDelay&) = delete;
    ~ForkDelay();
  };

  ForkDelay delay_;
  std::lock_guard<std::mutex> guard_;
};

}  // namespace runnel
