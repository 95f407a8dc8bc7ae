// How many threads this process should compute on.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace runnel {

inline constexpr int kMaxThreads = 1024;

struct ThreadCount {
  int count;
  std::string reason;
};

/// The CPUs that the control groups of this process allow, rounded up; none if they set no quota.
/// `root` is where /proc and /sys lie.
std::optional<int> cgroup_cpu_quota(const std::filesystem::path& root = "/");

/// The lesser of the affinity mask and the quota.
ThreadCount usable_cores();

/// RUNNEL_THREADS, else OMP_NUM_THREADS, else the usable cores.
ThreadCount default_thread_count();

}  // namespace runnel
