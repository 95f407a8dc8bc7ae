// For NNRt's library, which sees only what librunnel.so exports. This is no part of the public interface.
#pragma once

#include <span>
#include <vector>

#include "runnel/builder.hpp"
#include "tflite/detector.h"

namespace runnel {

/// Records `tflite::detect` on its three inputs.
RUNNEL_API std::vector<Array> record_detection(Builder& builder, std::span<const Array> inputs,
                                               const tflite::Detector& detector);

}  // namespace runnel
