// runnel info and runnel devices
#pragma once

#include <vector>

#include "runnel/info.hpp"

namespace runnel::cli {

void print_text(const ModelSummary& summary);
void print_text(const std::vector<DeviceInfo>& devices);

}  // namespace runnel::cli
