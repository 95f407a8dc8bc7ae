// runnel info and runnel devices
#pragma once

#include <string>
#include <vector>

#include "runnel/info.hpp"

namespace runnel::cli {

/// As in "scale 0.5, zero point -3".
std::string describe_codes(const Quantization& codes);

void print_text(const ModelSummary& summary);
void print_text(const std::vector<DeviceInfo>& devices);

}  // namespace runnel::cli
