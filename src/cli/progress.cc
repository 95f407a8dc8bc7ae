#include "cli/progress.h"

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <mutex>

#include "base/text.h"
#include "cli/terminal.h"

namespace runnel::cli {
namespace {

constexpr std::chrono::milliseconds kTick(250);
constexpr int kBarWidth = 20;
constexpr size_t kLineWidth = 79;
constexpr const char* kClearLine = "\r\x1b[K";

std::string bar(double share) {
  if (share < 0) return "";
  const auto filled = static_cast<size_t>(std::min(share, 1.0) * kBarWidth);
  return fmt::format("[{:<{}}] ", std::string(filled, '#'), kBarWidth);
}

}  // namespace

Progress::Progress(std::string text) : text_(std::move(text)) {
  if (isatty(STDERR_FILENO) == 0) return;
  std::fflush(stdout);
  ticker_ = std::jthread([this](const std::stop_token& stop) { show_until(stop); });
}

void Progress::show_until(const std::stop_token& stop) const {
  const Stopwatch watch;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  bool is_shown = false;
  while (!sleeper.wait_for(lock, stop, kTick, [&] { return stop.stop_requested(); })) {
    const std::string line = fmt::format("{:3.0f} s {}{}", watch.seconds(), bar(share_.load()), text_);
    std::fputs((kClearLine + shortened(line, kLineWidth)).c_str(), stderr);
    is_shown = true;
  }
  if (is_shown) std::fputs(kClearLine, stderr);
}

}  // namespace runnel::cli
