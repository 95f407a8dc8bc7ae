// runnel run
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/classes.h"
#include "cli/inputs.h"

namespace runnel::cli {

struct RunCommand {
  ModelOptions model;
  std::optional<int64_t> top;
  std::string labels;
  std::string folder;
};

struct RunReport {
  double load_seconds = 0;
  double run_seconds = 0;
  std::vector<PreparedInput> inputs;
  Outputs outputs;
  std::optional<Ranking> ranking;
  std::vector<std::string> files;
};

RunReport execute(const RunCommand& command);
void print_text(const RunReport& report);

}  // namespace runnel::cli
