// The translation of DETECTION_POST_PROCESS, which is TFLite's operator under other names.
#include "runnel/detection.hpp"

#include "nnrt/translators.h"

namespace runnel::nnrt {

std::vector<Array> detection_post_process(const Translation& t) {
  refuse_if(t.flag("quantized"), "NNRt does not say how detections are quantized");
  const std::vector<float>& scales = t.reals("scales");
  check(scales.size() == 4, "there must be four scales");
  const bool is_regular = t.flag("regular");
  const Detector detector{.y_scale = scales[3],
                          .x_scale = scales[2],
                          .height_scale = scales[0],
                          .width_scale = scales[1],
                          .least_score = static_cast<float>(t.real("score threshold")),
                          .most_overlap = static_cast<float>(t.real("overlap threshold")),
                          .classes = t.integer("classes"),
                          .most_detections = t.integer("most detections"),
                          .classes_per_detection = t.integer("classes per detection"),
                          .detections_per_class = is_regular ? t.integer("detections per class") : 0,
                          .suppresses_within_classes = is_regular};
  return add_detection(t.builder(), t.input(0), t.input(1), t.input(2), detector);
}

}  // namespace runnel::nnrt
