// The last step of an SSD detector, as TFLite defines it: decoding boxes against their anchors, and choosing among
// them.
#pragma once

#include <cstdint>
#include <vector>

#include "runnel/builder.hpp"

namespace runnel {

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

/// From offsets [1, boxes, 4], scores [1, boxes, classes] and anchors [boxes, 4], to the corners, classes and scores of
/// the detections, and their number, all as float32.
RUNNEL_API std::vector<Array> add_detection(Builder& builder, const Array& offsets, const Array& scores,
                                            const Array& anchors, const Detector& detector);

}  // namespace runnel
