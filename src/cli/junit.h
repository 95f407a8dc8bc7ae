#pragma once

#include <string>

#include "cli/test.h"

namespace runnel::cli {

/// The report in the XML form that CI services read.
std::string junit_xml(const TestReport& report);

}  // namespace runnel::cli
