#include "runnel/detection.hpp"

#include <array>

#include "api/arrays/recording.h"
#include "tflite/detector.h"

namespace runnel {

std::vector<Array> add_detection(Builder& builder, const Array& offsets, const Array& scores, const Array& anchors,
                                 const Detector& detector) {
  const auto real = [](const Array& x) { return x.astype(DType::kFloat32); };
  const std::array inputs = {real(offsets), real(scores), real(anchors)};
  return builder.recording().add_model(tflite::detection_model(detector), inputs);
}

}  // namespace runnel
