#include "api/arrays/detection.h"

#include "api/arrays/recording.h"

namespace runnel {

std::vector<Array> record_detection(Builder& builder, std::span<const Array> inputs, const tflite::Detector& detector) {
  return builder.recording().add_model(tflite::detection_model(detector), inputs);
}

}  // namespace runnel
