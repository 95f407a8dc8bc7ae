// Choosing among boxes.
// Otherwise the parsing of numbers in strings, which is never used here, needs the compiled library.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>

#include <cfloat>
#include <cmath>

#include "base/elements.h"
#include "tflite/operator_table.h"

namespace runnel::tflite {
namespace {

/// The options of TFLite_Detection_PostProcess.
class DetectionOptions {
 public:
  explicit DetectionOptions(const Bytes& bytes) : bytes_(bytes.size()) {
    std::ranges::copy(std::span(bytes.data(), bytes.size()),
                      reinterpret_cast<std::byte*>(bytes_.data()));  // To align them.
    require(flexbuffers::VerifyBuffer(bytes_.data(), bytes_.size()) && flexbuffers::GetRoot(bytes_).IsMap(),
            "its options are damaged");
  }

  bool flag(const char* name) const { return entry(name).AsBool(); }
  float real(const char* name) const { return entry(name).AsFloat(); }

  int64_t count(const char* name, int64_t fallback = 0) const {
    const int64_t value = entry(name).IsNull() ? fallback : entry(name).AsInt64();
    require(value >= 1 && value <= INT32_MAX, "its option {} cannot be {}", name, value);
    return value;
  }

 private:
  flexbuffers::Reference entry(const char* name) const { return flexbuffers::GetRoot(bytes_).AsMap()[name]; }

  std::vector<uint8_t> bytes_;
};

/// The class and the box of each one chosen, by class and then by falling score. `scores` is [classes, boxes].
Exprs suppress(const Expr& boxes, const Expr& scores, const Expr& most, const Expr& most_overlap,
               const Expr& score_to_beat) {
  const Expr chosen =
      node("NonMaxSuppression", {unsqueeze(boxes, {0}), unsqueeze(scores, {0}), most, most_overlap, score_to_beat});
  return {gather(chosen, boxes.writer->integer(1), 1), gather(chosen, boxes.writer->integer(2), 1)};
}

/// Pads the first axis with zeros, to a size that is known before the run.
Expr padded(const Expr& x, const Expr& rows) {
  return reshape(resized(x, 0, rows), concat({rows, slice(shape_of(x), 0, 1, INT64_MAX)}));
}

/// From offsets and anchors, both as centre and size, to two corners.
Expr decode_boxes(const Call& call, const DetectionOptions& options) {
  const auto pair = [&](const char* y, const char* x) {
    return call.writer().constant(Tensor::of({options.real(y), options.real(x)}, {2}));
  };
  const Expr offsets = squeeze(call.real(0), {0});
  const Exprs anchors = split(call.real(2), 1, 2);
  const Expr centre = slice(offsets, 1, 0, 2) / pair("y_scale", "x_scale") * anchors[1] + anchors[0];
  const Expr half = node("Exp", {slice(offsets, 1, 2, 4) / pair("h_scale", "w_scale")}) * anchors[1] * 0.5;
  return concat({centre - half, centre + half}, 1);
}

struct Detections {
  Expr boxes;  ///< Their indices.
  Expr classes;
  Expr scores;
  Expr count;
};

Exprs suppress_detections(const DetectionOptions& options, const Expr& boxes, const Expr& scores, int64_t most) {
  // A score may equal the threshold. Runs flush denormals, so 0 cannot step down to the next float.
  const float threshold = options.real("nms_score_threshold");
  const float to_beat = threshold == 0 ? -FLT_MIN : std::nextafter(threshold, -HUGE_VALF);
  return suppress(boxes, scores, boxes.writer->list({most}), scalar_like(boxes, options.real("nms_iou_threshold")),
                  scalar_like(boxes, to_beat));
}

/// Suppresses once, by each box's best score, and gives a row to each of a box's best classes.
Detections detect_fast(const DetectionOptions& options, const Expr& boxes, const Expr& scores) {
  Writer& writer = *boxes.writer;
  const int64_t per_box = options.count("max_classes_per_detection");
  const Expr best = unsqueeze(reduce("ReduceMax", scores, {1}, /*keep_axes=*/false), {0});
  const Expr chosen = suppress_detections(options, boxes, best, options.count("max_detections"))[1];
  const Exprs top =
      node("TopK", {gather(scores, chosen), writer.list({std::min(per_box, options.count("num_classes"))})}, {}, 2);
  const auto by_row = [&](const Expr& x) { return flatten(resized(x, 1, writer.list({per_box}))); };
  return {flatten(expand(unsqueeze(chosen, {1}), writer.list({1, per_box}))), by_row(top[1]), by_row(top[0]),
          shape_of(chosen)};
}

/// Suppresses within each class, and keeps the best of all.
Detections detect_by_class(const DetectionOptions& options, const Expr& boxes, const Expr& scores) {
  const int64_t most = options.count("max_detections");
  const Exprs found = suppress_detections(options, boxes, transpose(scores, {1, 0}),
                                          std::min(most, options.count("detections_per_class", 100)));
  const Expr count = minimum(shape_of(found[0]), boxes.writer->list({most}));
  const Exprs top = node("TopK", {gather(flatten(scores), found[1] * sizes_of(scores, {1}) + found[0]), count}, {}, 2);
  return {gather(found[1], top[1]), gather(found[0], top[1]), top[0], count};
}

Exprs detection_post_process(const Call& call) {
  const DetectionOptions options(call.custom_options());
  const Expr boxes = decode_boxes(call, options);
  // A leading column may be for the background.
  const Expr scores = slice(squeeze(call.real(1), {0}), 1, -options.count("num_classes"), INT64_MAX);
  const Detections found = (options.flag("use_regular_nms") ? detect_by_class : detect_fast)(options, boxes, scores);
  const int64_t rows = options.count("max_detections") * options.count("max_classes_per_detection");
  const auto output = [&](const Expr& x, const Integers& shape) {
    return reshape(resized(as_float32(x), 0, call.list({rows})), shape);
  };
  return {output(gather(boxes, found.boxes), {1, rows, 4}), output(found.classes, {1, rows}),
          output(found.scores, {1, rows}), as_float32(found.count)};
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
    body = close_graph(subgraph.take(), inputs, {any_left(next), next, best, gather(scores, best)});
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
