#pragma once

#include <atomic>
#include <string>
#include <thread>

namespace runnel::cli {

/// A line on standard error with the time so far, for as long as this lives. It appears only on a terminal, and only
/// once the work has taken long enough to notice. Print nothing meanwhile, and let one live at a time.
class Progress {
 public:
  explicit Progress(std::string text);

  /// Adds a bar that is this full, from 0 to 1.
  void set_share(double share) { share_.store(share, std::memory_order_relaxed); }

 private:
  void show_until(const std::stop_token& stop) const;

  std::string text_;
  std::atomic<double> share_ = -1;
  std::jthread ticker_;
};

}  // namespace runnel::cli
