// The last step of an SSD detector, as TFLite defines it and NNRt has taken it over: decoding boxes against their
// anchors, and choosing among them.
#pragma once

#include "tflite/writer.h"

namespace runnel::tflite {

struct Detector {
  /// What the offsets of the boxes are divided by.
  float y_scale;
  float x_scale;
  float height_scale;
  float width_scale;

  float least_score;
  float most_overlap;
  int64_t classes;
  int64_t most_detections;
  int64_t classes_per_detection;
  int64_t detections_per_class;  ///< Counts only where it suppresses within classes.
  bool suppresses_within_classes;
};

/// From float32 offsets [1, boxes, 4], scores [1, boxes, classes] and anchors [boxes, 4], to the corners, classes and
/// scores of the detections, and their number.
Exprs detect(const Expr& offsets, const Expr& scores, const Expr& anchors, const Detector& detector);

/// The same as a model of its own.
onnx::SourceModel detection_model(const Detector& detector);

/// The class and the box of each one chosen, by class and then by falling score. `scores` is [classes, boxes].
Exprs suppress(const Expr& boxes, const Expr& scores, const Expr& most, const Expr& most_overlap,
               const Expr& score_to_beat);

}  // namespace runnel::tflite
