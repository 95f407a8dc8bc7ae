// Decoding picture files.
#pragma once

#include "base/file.h"
#include "runnel/tensor.hpp"

namespace runnel::cli {

struct Picture {
  /// uint16[height, width, channels], upright. The channels are grey or RGB, and then alpha if their count is even.
  Tensor pixels;
  /// Whether it was stored on its side or mirrored, as photos from phones are.
  bool was_turned = false;
};

/// Whether the file starts as a PNG, JPEG or BMP does.
bool is_picture(const Bytes& file);

Picture read_picture(const Bytes& file);

}  // namespace runnel::cli
