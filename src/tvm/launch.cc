#include "tvm/launch.h"

#include "base/thread_pool.h"

namespace runnel::tvm {

void Launch::run(int threads) {
  parallel_for(count_, threads, [&](int64_t id, int /*seat*/) {
    if (!is_claimed_[id].exchange(true)) run_task(static_cast<int>(id));
  });
  // The first task to wait has claimed all the others, so there are no more to come.
  for (std::thread& thread : extra_threads_) thread.join();
  if (error_) std::rethrow_exception(error_);
}

void Launch::run_task(int id) {
  std::exception_ptr error;
  try {
    task_(id);
  } catch (...) {
    error = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  if (!error_) error_ = error;
  --unfinished_;
  release_if_all_wait();
}

void Launch::wait_for_all() {
  std::unique_lock lock(mutex_);
  for (int id = 0; id < count_; ++id) {
    if (is_claimed_[id].exchange(true)) continue;
    try {
      extra_threads_.emplace_back(&Launch::run_task, this, id);
    } catch (...) {
      error_ = std::current_exception();
      --unfinished_;
    }
  }
  const int round = round_;
  ++waiting_;
  release_if_all_wait();
  released_.wait(lock, [&] { return round_ != round; });
}

void Launch::release_if_all_wait() {
  if (waiting_ == 0 || waiting_ < unfinished_) return;
  waiting_ = 0;
  ++round_;
  released_.notify_all();
}

}  // namespace runnel::tvm
