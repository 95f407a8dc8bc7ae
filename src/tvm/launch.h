#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "base/function_ref.h"

namespace runnel::tvm {

/// Parallel tasks that may wait for one another. The pool does not promise to run them at the same time, so the first
/// to wait gives a thread of its own to each that has not started. Few kernels ever wait.
class Launch {
 public:
  Launch(int count, FunctionRef<void(int)> task) : count_(count), task_(task), unfinished_(count) {}

  /// Throws the first exception of any task, once all have ended.
  void run(int threads);

  /// Returns once every task has called this as often, or has ended.
  void wait_for_all();

 private:
  void run_task(int id);
  void release_if_all_wait();

  int count_;
  FunctionRef<void(int)> task_;
  std::vector<std::atomic<bool>> is_claimed_ = std::vector<std::atomic<bool>>(count_);
  std::mutex mutex_;
  std::condition_variable released_;
  int unfinished_;
  int waiting_ = 0;
  int round_ = 0;
  std::exception_ptr error_;
  std::vector<std::thread> extra_threads_;
};

}  // namespace runnel::tvm
