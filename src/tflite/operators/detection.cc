// Choosing among boxes.
// Otherwise the parsing of numbers in strings, which is never used here, needs the compiled library.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>

#include <cfloat>
#include <cmath>

#include "base/elements.h"
#include "tflite/detector.h"
#include "tflite/operator_table.h"

namespace runnel::tflite {
namespace {

/// From the options of TFLite_Detection_PostProcess.
Detector read_detector(const Bytes& stored) {
  std::vector<uint8_t> aligned(stored.size());
  std::ranges::copy(stored.span(), reinterpret_cast<std::byte*>(aligned.data()));
  require(flexbuffers::VerifyBuffer(aligned.data(), aligned.size()) && flexbuffers::GetRoot(aligned).IsMap(),
          "its options are damaged");
  const flexbuffers::Map options = flexbuffers::GetRoot(aligned).AsMap();
  const flexbuffers::Reference per_class = options["detections_per_class"];
  return {.y_scale = options["y_scale"].AsFloat(),
          .x_scale = options["x_scale"].AsFloat(),
          .height_scale = options["h_scale"].AsFloat(),
          .width_scale = options["w_scale"].AsFloat(),
          .least_score = options["nms_score_threshold"].AsFloat(),
          .most_overlap = options["nms_iou_threshold"].AsFloat(),
          .classes = options["num_classes"].AsInt64(),
          .most_detections = options["max_detections"].AsInt64(),
          .classes_per_detection = options["max_classes_per_detection"].AsInt64(),
          .detections_per_class = per_class.IsNull() ? 100 : per_class.AsInt64(),
          .suppresses_within_classes = options["use_regular_nms"].AsBool()};
}

/// Pads the first axis with zeros, to a size that is known before the run.
Expr padded(const Expr& x, const Expr& rows) {
  return reshape(resized(x, 0, rows), concat({rows, slice(shape_of(x), 0, 1, INT64_MAX)}));
}

Exprs detection_post_process(const Call& call) {
  return detect(call.real(0), call.real(1), call.real(2), read_detector(call.custom_options()));
}

/// The inputs of both versions, of which the fifth has one more.
enum SuppressionInput : uint8_t { kBoxes, kScores, kMost, kOverlap, kThreshold, kSigma };

/// The boxes chosen and their scores. Here an overlap that equals the limit suppresses too.
Exprs suppress_hard(const Call& call) {
  const Expr limit = call.input(kOverlap) * (1 - FLT_EPSILON / 2);
  const Expr chosen = suppress(call.input(kBoxes), unsqueeze(call.input(kScores), {0}), call.sizes(kMost), limit,
                               call.input(kThreshold))[1];
  return {chosen, gather(call.input(kScores), chosen)};
}

/// The intersection over union of each box with one of them.
Expr overlaps(const Expr& boxes, const Expr& one) {
  const Exprs corners = split(boxes, 1, 2);
  const Expr low = minimum(corners[0], corners[1]);
  const Expr high = node("Max", corners);
  const auto area = [](const Expr& sides) { return reduce("ReduceProd", maximum(sides, 0), {1}, /*keep_axes=*/false); };
  const Expr areas = area(high - low);
  const Expr shared = area(minimum(high, gather(high, one)) - node("Max", {low, gather(low, one)}));
  return where(greater(shared, 0), shared / (areas + gather(areas, one) - shared), shared);
}

/// Each round takes the best box that is left, and lowers the others' scores by their overlap with it.
Exprs suppress_soft(const Call& call) {
  Writer& writer = call.writer();
  const Expr threshold = as_scalar(call.input(kThreshold));
  const Expr sigma = call.input(kSigma);
  const Expr rate = where(greater(sigma, 0), scalar_like(sigma, -0.5) / sigma, scalar_like(sigma, 0));
  const auto any_left = [&](const Expr& scores) {
    return less(threshold, reduce("ReduceMax", scores, {0}, /*keep_axes=*/false));
  };
  onnx::GraphPtr body;
  {
    Writer::Subgraph subgraph(writer);
    const Exprs inputs = writer.declare_several(3);
    const Expr& scores = inputs[2];
    const Expr best = node("ArgMax", {scores}, {{"keepdims", 0}});
    const Expr overlap = overlaps(call.input(kBoxes), best);
    const Expr is_other = node("Not", {node("Equal", {iota(shape_of(scores)), best})});
    const Expr stays =
        node("And", {node("And", {is_other, less(threshold, scores)}), less(overlap, call.input(kOverlap))});
    const Expr next = where(stays, scores * node("Exp", {overlap * overlap * rate}), scalar_like(scores, -HUGE_VAL));
    body = close_loop_body(subgraph.take(), inputs, {any_left(next), next, best, gather(scores, best)});
  }
  const Exprs results = node("Loop", {as_scalar(call.sizes(kMost)), any_left(call.input(kScores)), call.input(kScores)},
                             {{"body", body}}, 3);
  return {results[1], results[2]};
}

Exprs non_max_suppression(const Call& call) {
  const bool has_sigma = call.input_count() > kSigma;
  const bool is_soft =
      has_sigma && (!call.is_stored(kSigma) || only_element<double>(call.stored(kSigma)->tensor()) != 0);
  const Exprs chosen = is_soft ? suppress_soft(call) : suppress_hard(call);
  const Expr indices = padded(cast(chosen[0], DType::kInt32), call.sizes(kMost));
  const Expr count = cast(node("Size", {chosen[0]}), DType::kInt32);
  return has_sigma ? Exprs{indices, padded(chosen[1], call.sizes(kMost)), count} : Exprs{indices, count};
}

}  // namespace

OperatorTable detection_operators() {
  return {
      {"CUSTOM TFLite_Detection_PostProcess", detection_post_process},
      {"NON_MAX_SUPPRESSION_V4", non_max_suppression},
      {"NON_MAX_SUPPRESSION_V5", non_max_suppression},
  };
}

}  // namespace runnel::tflite
