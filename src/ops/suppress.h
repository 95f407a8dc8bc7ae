#pragma once

#include "graph/graph.h"

namespace runnel {

/// Greedy non-maximum suppression, for each image and class. The result is int64 [chosen, (image, class, box)].
struct SuppressBoxes {
  enum Input : uint8_t {
    kBoxes,   ///< Float32 [images, boxes, 4]: two opposite corners.
    kScores,  ///< Float32 [images, classes, boxes].
    kMostPerClass,
    kMostOverlap,  ///< The intersection over union past which the lesser of two boxes goes.
    kScoreToBeat,  ///< Optional.
  };

  static constexpr std::string_view kName = "SuppressBoxes";

  bool operator==(const SuppressBoxes&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

}  // namespace runnel
