// runnel info --stored
#pragma once

#include "runnel/tflite.hpp"

namespace runnel::cli {

void print_text(const tflite::File& file);

}  // namespace runnel::cli
