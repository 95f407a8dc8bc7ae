// runnel bench
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/inputs.h"
#include "cli/profile.h"

namespace runnel::cli {

struct BenchCommand {
  ModelOptions model;
  double seconds = 2;
  std::optional<int64_t> runs;  ///< In place of `seconds`.
  bool profile = false;
  std::string trace;
};

/// In seconds.
struct Latency {
  double least = 0;
  double median = 0;
  double p90 = 0;
  double p99 = 0;
  double most = 0;
  double mean = 0;
};

struct BenchReport {
  std::string device;
  int threads = 0;
  std::vector<PreparedInput> inputs;
  double load_seconds = 0;
  double first_run_seconds = 0;
  int64_t runs = 0;
  Latency latency;
  int64_t peak_memory = 0;  ///< Resident bytes of the whole process.
  std::optional<Profile> profile;
  std::string trace;
};

BenchReport execute(const BenchCommand& command);
void print_text(const BenchReport& report);

}  // namespace runnel::cli
