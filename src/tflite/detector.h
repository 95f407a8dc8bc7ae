// The last step of an SSD detector, in ONNX's operators.
#pragma once

#include "runnel/detection.hpp"
#include "tflite/writer.h"

namespace runnel::tflite {

/// What `add_detection` records, for inputs of float32.
Exprs detect(const Expr& offsets, const Expr& scores, const Expr& anchors, const Detector& detector);

/// The same as a model of its own.
onnx::SourceModel detection_model(const Detector& detector);

/// The class and the box of each one chosen, by class and then by falling score. `scores` is [classes, boxes].
Exprs suppress(const Expr& boxes, const Expr& scores, const Expr& most, const Expr& most_overlap,
               const Expr& score_to_beat);

}  // namespace runnel::tflite
