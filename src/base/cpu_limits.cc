#include "base/cpu_limits.h"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <thread>

#include "base/error.h"
#include "base/range.h"

namespace runnel {
namespace {

namespace fs = std::filesystem;

/// The quota of one group: `cpu.max` in version 2, two files in version 1. "max" and -1 mean none.
std::optional<int> quota_of(const fs::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(ceil_div(quota, period), kMaxThreads));
}

int affinity_count() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof(mask), &mask) == 0) return CPU_COUNT(&mask);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

std::optional<ThreadCount> from_environment(const char* name) {
  const char* text = std::getenv(name);
  if (text == nullptr || *text == '\0') return std::nullopt;
  int count = 0;
  std::from_chars(text, text + std::strlen(text), count);  // OpenMP allows a list, whose first number counts.
  if (count >= 1) return ThreadCount{std::min(count, kMaxThreads), fmt::format("set by {}", name)};
  warn(fmt::format("{}=\"{}\" is not a positive number, and is ignored", name, text));
  return std::nullopt;
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const fs::path& root) {
  std::optional<int> least;
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string group;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, group)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // In version 1 "cpu" is the mount or a link to it, whatever the order in which the controllers are listed.
    const fs::path mount = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    // Any ancestor's quota binds too, and a container often sees its own group mounted as the root.
    for (fs::path path = fs::path(group).relative_path();; path = path.parent_path()) {
      const std::optional<int> quota = quota_of(mount / path);
      if (quota && (!least || *quota < *least)) least = quota;
      if (path.empty()) break;
    }
  }
  return least;
}

ThreadCount usable_cores() {
  static const std::optional<int> kQuota = cgroup_cpu_quota();
  const int cores = std::min(affinity_count(), kMaxThreads);
  if (kQuota && *kQuota < cores) return {*kQuota, "the control group's CPU quota"};
  return {cores, "the cores in the affinity mask"};
}

ThreadCount default_thread_count() {
  for (const char* name : {"RUNNEL_THREADS", "OMP_NUM_THREADS"}) {
    if (std::optional<ThreadCount> count = from_environment(name)) return *std::move(count);
  }
  return usable_cores();
}

}  // namespace runnel
