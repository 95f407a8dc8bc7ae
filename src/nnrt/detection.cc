// The translation of DETECTION_POST_PROCESS: decoding boxes against anchors, and choosing among them.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "nnrt/translators.h"

namespace runnel::nnrt {
namespace {

constexpr Index::Slice kAll;

struct Detections {
  Array boxes;  ///< Their indices.
  Array classes;
  Array scores;
  Array count;
};

int64_t count_of(const Translation& t, std::string_view role) {
  const int64_t count = t.integer(role);
  check(count >= 1 && count <= INT32_MAX, "the {} cannot be {}", role, count);
  return count;
}

/// Offsets and anchors are both (y, x, height, width), and the scales are for the height, the width, x and y.
Array corners(const Translation& t) {
  const std::vector<float>& scales = t.reals("scales");
  check(scales.size() == 4, "there must be four scales");
  const Array offsets = t.input(0)[{0, kAll, Index::Slice{0, 4}}] / Plain{scales[3], scales[2], scales[0], scales[1]};
  const std::vector<Array> moves = op_outputs("Split", {offsets}, {{"axis", 1}}, 2);
  const std::vector<Array> anchors = op_outputs("Split", {t.input(2)}, {{"axis", 1}}, 2);
  const Array centre = moves[0] * anchors[1] + anchors[0];
  const Array half = op("Exp", {moves[1]}) * anchors[1] * 0.5;
  return op("Concat", {centre - half, centre + half}, {{"axis", 1}});
}

/// A row of (0, class, box) for each survivor. `scores` is [classes, boxes].
Array suppress(const Translation& t, const Array& boxes, const Array& scores, int64_t most) {
  // Unlike in ONNX, a score may equal the threshold. The step down must not end on a denormal, which runs flush.
  const auto threshold = static_cast<float>(t.real("score threshold"));
  const float below = std::min(std::nextafter(threshold, -FLT_MAX), threshold - FLT_MIN);
  return op("NonMaxSuppression",
            {boxes[Index::NewAxis{}], scores[Index::NewAxis{}], most, t.real("overlap threshold"), below});
}

Detections choose_by_best_class(const Translation& t, const Array& boxes, const Array& scores) {
  const int64_t per_box = count_of(t, "classes per detection");
  const Array chosen = suppress(t, boxes, scores.max(1)[Index::NewAxis{}], count_of(t, "most detections"))[{kAll, 2}];
  const std::vector<Array> best = op_outputs("TopK", {scores[chosen], per_box});
  const Array repeated = op("Expand", {chosen[{kAll, Index::NewAxis{}}], {int64_t{1}, per_box}});
  return {repeated.reshape({-1}), best[1].reshape({-1}), best[0].reshape({-1}), sizes_of(chosen, 0, 1)};
}

Detections choose_within_classes(const Translation& t, const Array& boxes, const Array& scores) {
  const int64_t most = count_of(t, "most detections");
  const Array by_class = scores.transpose();
  const Array found = suppress(t, boxes, by_class, std::min(most, count_of(t, "detections per class")));
  const Array count = op("Min", {sizes_of(found, 0, 1), most});
  const std::vector<Array> best =
      op_outputs("TopK", {op("GatherND", {by_class, found[{kAll, Index::Slice{1}}]}), count});
  return {found[{best[1], 2}], found[{best[1], 1}], best[0], count};
}

}  // namespace

std::vector<Array> detection_post_process(const Translation& t) {
  refuse_if(t.flag("quantized"), "NNRt does not say how detections are quantized");
  const Array boxes = corners(t);
  const Array scores = t.input(1)[{0, kAll, Index::Slice{-count_of(t, "classes")}}];  // Without any background column.
  const Detections found = (t.flag("regular") ? choose_within_classes : choose_by_best_class)(t, boxes, scores);
  const int64_t rows = count_of(t, "most detections") * count_of(t, "classes per detection");
  const auto filled = [&](const Array& used, const Shape& shape) {
    const Array amounts = op("Concat", {{0}, rows - sizes_of(used, 0, 1)}, {{"axis", 0}});
    return op("Pad", {used.astype(DType::kFloat32), amounts, std::nullopt, {0}}).reshape(shape);
  };
  return {filled(boxes[found.boxes], {1, rows, 4}), filled(found.classes, {1, rows}), filled(found.scores, {1, rows}),
          found.count.astype(DType::kFloat32)};
}

}  // namespace runnel::nnrt
