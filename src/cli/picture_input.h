// From a picture to the tensor that a model's input takes.
#pragma once

#include <string>
#include <vector>

#include "cli/picture.h"
#include "runnel/info.hpp"

namespace runnel::cli {

struct PictureOptions {
  enum class Fit : uint8_t { kStretch, kCrop, kPad };

  Fit fit = Fit::kStretch;
  /// None, one for all channels, or one for each in the input's order.
  std::vector<double> mean;
  std::vector<double> deviation;
  bool raw = false;  ///< Pixels stay from 0 to 255.
  bool bgr = false;
};

/// Appends a few words to `steps` for each thing that it does.
Tensor picture_to_input(const Picture& picture, const TensorInfo& input, const PictureOptions& options,
                        std::vector<std::string>& steps);

}  // namespace runnel::cli
