// runnel check
#pragma once

#include <string>
#include <vector>

#include "cli/inputs.h"
#include "runtime/check/checking_device.h"
#include "runtime/check/not_finite.h"

namespace runnel::cli {

struct CheckCommand {
  ModelOptions model;
};

/// How far one output is from the reference's, at each precision.
struct CheckedOutput {
  std::string name;
  std::string type;
  check::Difference full;
  check::Difference fast;
};

struct CheckReport {
  std::string device;
  Precision precision = Precision::kFull;  ///< At which the steps were checked.
  std::vector<PreparedInput> inputs;
  std::vector<CheckedOutput> outputs;
  check::Findings findings;
  check::NotFinite not_finite;  ///< In the reference's run.
  bool is_random = false;       ///< Two runs draw other numbers, so their outputs cannot be compared.

  bool outputs_agree() const;
  bool outputs_are_finite() const;
  bool succeeded() const;
};

CheckReport execute(const CheckCommand& command);
void print_text(const CheckReport& report);

}  // namespace runnel::cli
