// runnel compile
#pragma once

#include <cstdint>
#include <string>

#include "cli/inputs.h"

namespace runnel::cli {

struct CompileCommand {
  ModelOptions model;
  std::string file;  ///< Empty for the model's own path, ending in .runnel.
};

struct CompileReport {
  std::string file;
  int64_t bytes = 0;
  double seconds = 0;
};

CompileReport execute(const CompileCommand& command);
void print_text(const CompileReport& report);

}  // namespace runnel::cli
