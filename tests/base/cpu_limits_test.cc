#include "base/cpu_limits.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <thread>

namespace runnel::test {
namespace {

namespace fs = std::filesystem;

TEST(CgroupQuota, ReadsBothVersions) {
  const struct {
    const char* name;
    const char* memberships;
    std::map<std::string, std::string> files;
    std::optional<int> quota;
  } cases[] = {
      {"no groups", "", {}, std::nullopt},
      {"version 2", "0::/app\n", {{"app/cpu.max", "100000 100000\n"}}, 1},
      {"no limit", "0::/app\n", {{"app/cpu.max", "max 100000\n"}}, std::nullopt},
      {"a fraction rounds up", "0::/\n", {{"cpu.max", "250000 100000\n"}}, 3},
      {"a tighter parent", "0::/a/b\n", {{"a/cpu.max", "200000 100000\n"}, {"a/b/cpu.max", "800000 100000\n"}}, 2},
      {"a sibling's limit", "0::/a\n", {{"b/cpu.max", "100000 100000\n"}}, std::nullopt},
      {"the own group mounted as the root", "0::/docker/1f\n", {{"cpu.max", "400000 100000\n"}}, 4},
      {"nonsense", "0::/\n", {{"cpu.max", "100 0\n"}}, std::nullopt},
      {"version 1",
       "5:cpuset:/\n4:cpu,cpuacct:/app\n0::/\n",
       {{"cpu/app/cpu.cfs_quota_us", "50000\n"}, {"cpu/app/cpu.cfs_period_us", "100000\n"}},
       1},
      {"version 1, listed the other way round",
       "4:cpuacct,cpu:/\n",
       {{"cpu/cpu.cfs_quota_us", "200000\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}},
       2},
      {"version 1 with no limit",
       "4:cpu:/\n",
       {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}},
       std::nullopt},
  };
  const fs::path root = fs::path(testing::TempDir()) / ("runnel-cgroups-" + std::to_string(getpid()));
  const auto write = [&](const fs::path& path, const std::string& text) {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  for (const auto& c : cases) {
    write("proc/self/cgroup", c.memberships);
    for (const auto& [path, text] : c.files) write("sys/fs/cgroup/" + path, text);
    EXPECT_EQ(cgroup_cpu_quota(root), c.quota) << c.name;
    fs::remove_all(root);
  }
}

TEST(UsableCores, FollowTheAffinityMask) {
  const std::jthread pinned([] {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    ASSERT_EQ(sched_setaffinity(0, sizeof(mask), &mask), 0);
    EXPECT_EQ(usable_cores().count, 1);
  });
}

}  // namespace
}  // namespace runnel::test
