// What the classifiers and regressors of ai.onnx.ml share.
#pragma once

#include "onnx/call.h"

namespace runnel::onnx {

enum class PostTransform : uint8_t { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };

PostTransform post_transform_of(const Call& call);
/// Of [rows, scores].
Wire transformed(Wire scores, PostTransform transform);

/// Input 0 as [rows, features].
Wire feature_rows(const Call& call);

/// Whichever of the attributes the node has, as a tensor.
Tensor first_present(const Call& call, std::initializer_list<std::string_view> attributes);

/// The names of the classes, which are int64 or strings.
Wire class_labels(const Call& call);
/// For each row, the label of the first class with the highest score.
Wire best_labels(const Call& call, Wire scores);

}  // namespace runnel::onnx
