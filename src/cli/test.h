// runnel test
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runnel/model.hpp"

namespace runnel::cli {

struct TestCommand {
  std::vector<std::string> paths;
  LoadOptions load;  ///< Its device may also be "all".
  std::optional<double> absolute;
  std::optional<double> relative;
  std::vector<std::string> filters;
  std::string skip_list;
  std::optional<double> timeout;
  std::string junit;
  bool announce = true;  ///< Whether to print each result as it comes.
};

enum class Status : uint8_t { kPassed, kFailed, kSkipped };

std::string to_string(Status status);

/// Of one model on one device.
struct CaseResult {
  std::string name{};
  std::string model{};
  std::string device{};
  Status status = Status::kPassed;
  std::string message{};  ///< Why it failed or was skipped.
  int64_t outputs_compared = 0;
  double seconds = 0;
};

struct TestReport {
  std::vector<CaseResult> cases;
  std::vector<std::string> unused_skips;

  int64_t count(Status status) const;
  /// A run in which no case ran has shown nothing, so it fails.
  bool succeeded() const { return count(Status::kFailed) == 0 && count(Status::kPassed) > 0; }
};

TestReport execute(const TestCommand& command);
void print_text(const TestReport& report);

}  // namespace runnel::cli
