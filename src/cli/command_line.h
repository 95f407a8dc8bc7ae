#pragma once

#include <string>
#include <vector>

namespace runnel::cli {

/// The `runnel` command, given the arguments after its name.
/// Returns 0 for success, 1 for a failed test, and 2 for bad usage or input.
int run_command_line(const std::vector<std::string>& arguments);

}  // namespace runnel::cli
