#include "tflite/detector.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/error.h"
#include "tflite/formulas.h"

namespace runnel::tflite {
namespace {

struct Detections {
  Expr boxes;  ///< Their indices.
  Expr classes;
  Expr scores;
  Expr count;
};

void check_settings(const Detector& d) {
  const auto check = [](int64_t count, std::string_view what) {
    require(count >= 1 && count <= INT32_MAX, "the number of {} cannot be {}", what, count);
  };
  check(d.classes, "classes");
  check(d.most_detections, "detections");
  check(d.classes_per_detection, "classes per detection");
  if (d.suppresses_within_classes) check(d.detections_per_class, "detections per class");
  require(d.most_overlap > 0 && d.most_overlap <= 1, "the overlap threshold must be in (0, 1], not {}", d.most_overlap);
  for (const float scale : {d.y_scale, d.x_scale, d.height_scale, d.width_scale}) {
    require(scale != 0, "a scale cannot be 0");
  }
}

/// From offsets and anchors, both as centre and size, to two corners.
Expr decode_boxes(const Expr& offsets, const Expr& anchors, const Detector& d) {
  const auto pair = [&](float y, float x) { return offsets.writer->constant(Tensor::of({y, x}, {2})); };
  const Exprs halves = split(anchors, 1, 2);
  const Expr centre = slice(offsets, 1, 0, 2) / pair(d.y_scale, d.x_scale) * halves[1] + halves[0];
  const Expr half = node("Exp", {slice(offsets, 1, 2, 4) / pair(d.height_scale, d.width_scale)}) * halves[1] * 0.5;
  return concat({centre - half, centre + half}, 1);
}

Exprs suppress_detections(const Expr& boxes, const Expr& scores, int64_t most, const Detector& d) {
  // Unlike in ONNX, a score may equal the threshold. The step down must not end on a denormal, which runs flush.
  const float to_beat = std::min(std::nextafter(d.least_score, -HUGE_VALF), d.least_score - FLT_MIN);
  return suppress(boxes, scores, boxes.writer->list({most}), scalar_like(boxes, d.most_overlap),
                  scalar_like(boxes, to_beat));
}

/// Suppresses once, by each box's best score, and gives a row to each of a box's best classes.
Detections choose_by_best_class(const Expr& boxes, const Expr& scores, const Detector& d) {
  Writer& writer = *boxes.writer;
  const int64_t per_box = d.classes_per_detection;
  const Expr best = unsqueeze(reduce("ReduceMax", scores, {1}, /*keep_axes=*/false), {0});
  const Expr chosen = suppress_detections(boxes, best, d.most_detections, d)[1];
  const Exprs top = node("TopK", {gather(scores, chosen), writer.list({std::min(per_box, d.classes)})}, {}, 2);
  const auto by_row = [&](const Expr& x) { return flatten(resized(x, 1, writer.list({per_box}))); };
  return {flatten(expand(unsqueeze(chosen, {1}), writer.list({1, per_box}))), by_row(top[1]), by_row(top[0]),
          shape_of(chosen)};
}

/// Suppresses within each class, and keeps the best of all.
Detections choose_within_classes(const Expr& boxes, const Expr& scores, const Detector& d) {
  const int64_t per_class = std::min(d.most_detections, d.detections_per_class);
  const Exprs found = suppress_detections(boxes, transpose(scores, {1, 0}), per_class, d);
  const Expr count = minimum(shape_of(found[0]), boxes.writer->list({d.most_detections}));
  const Exprs top = node("TopK", {gather(flatten(scores), found[1] * sizes_of(scores, {1}) + found[0]), count}, {}, 2);
  return {gather(found[1], top[1]), gather(found[0], top[1]), top[0], count};
}

}  // namespace

Exprs detect(const Expr& offsets, const Expr& scores, const Expr& anchors, const Detector& detector) {
  check_settings(detector);
  // Slicing and broadcasting would accept operands that do not fit, which reshaping refuses.
  const auto table = [&](const Expr& x, int64_t columns) {
    return reshape(x, concat({sizes_of(offsets, {1}), x.writer->list({columns})}));
  };
  const Expr boxes = decode_boxes(table(slice(offsets, 2, 0, 4), 4), table(anchors, 4), detector);
  // One leading column may be for the background.
  const Expr all_scores = reshape(slice(scores, 2, 0, detector.classes + 1), shape_of(scores));
  const Expr by_class = table(slice(all_scores, 2, -detector.classes, INT64_MAX), detector.classes);
  const auto choose = detector.suppresses_within_classes ? choose_within_classes : choose_by_best_class;
  const Detections found = choose(boxes, by_class, detector);
  const int64_t rows = detector.most_detections * detector.classes_per_detection;
  const auto output = [&](const Expr& x, const Integers& shape) {
    return reshape(resized(as_float32(x), 0, x.writer->list({rows})), shape);
  };
  return {output(gather(boxes, found.boxes), {1, rows, 4}), output(found.classes, {1, rows}),
          output(found.scores, {1, rows}), as_float32(found.count)};
}

onnx::SourceModel detection_model(const Detector& detector) {
  Writer writer;
  const Exprs inputs = writer.declare_several(3);
  const Exprs outputs = detect(inputs[0], inputs[1], inputs[2], detector);
  onnx::SourceModel model = writer.finish();
  model.graph = *close_graph(std::move(model.graph), inputs, outputs);
  return model;
}

Exprs suppress(const Expr& boxes, const Expr& scores, const Expr& most, const Expr& most_overlap,
               const Expr& score_to_beat) {
  const Expr chosen =
      node("NonMaxSuppression", {unsqueeze(boxes, {0}), unsqueeze(scores, {0}), most, most_overlap, score_to_beat});
  return {gather(chosen, boxes.writer->integer(1), 1), gather(chosen, boxes.writer->integer(2), 1)};
}

}  // namespace runnel::tflite
