#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runnel/dtype.hpp"
#include "runnel/export.hpp"

namespace runnel {

/// One axis as the model declares it: a fixed size, or a free one that may have a name.
struct AxisInfo {
  std::optional<int64_t> size{};
  std::string name{};
};

/// What the integers of a quantized tensor stand for: `scale * (code - zero_point)`.
struct Quantization {
  std::vector<float> scale{};         ///< One, or one for each position along `axis`. Empty if not quantized.
  std::vector<int64_t> zero_point{};  ///< As many as `scale`.
  int axis = 0;
};

/// An input or output as the model declares it.
struct TensorInfo {
  enum class Kind : uint8_t { kTensor, kSequence, kMap, kOptional };

  std::string name{};
  Kind kind = Kind::kTensor;
  /// A tensor's element type or a map's key type; undefined where the model does not say.
  DType dtype = DType::kUndefined;
  /// A tensor's axes; absent where even the rank is free.
  std::optional<std::vector<AxisInfo>> shape{};
  /// What a sequence, map or optional holds.
  std::shared_ptr<const TensorInfo> element{};
  Quantization quantization{};
  /// Another name that is accepted: the tensor's own, where `name` is the one that a signature gives it.
  std::string alias{};
};

/// The type without the name, as in "float32[N, 3, ?, ?]" or "sequence of int64[...]".
RUNNEL_API std::string to_string(const TensorInfo& info);

using Metadata = std::map<std::string, std::string>;

/// What a model file holds, whether or not it can run.
struct ModelSummary {
  std::string format{};  ///< Such as "ONNX (IR 8, opset 17)".
  std::string producer{};
  std::vector<TensorInfo> inputs{};
  std::vector<TensorInfo> outputs{};
  Metadata metadata{};
  std::vector<std::string> signatures{};
  std::map<std::string, int64_t> operators{};  ///< How often each occurs, subgraphs included.
  int64_t weight_count = 0;                    ///< Stored elements.
  int64_t weight_bytes = 0;
  /// Floating-point operations in the products of one run, with each free size taken as 1. Absent if unknown.
  std::optional<double> flops{};
  /// Why the model cannot run; empty if it can.
  std::vector<std::string> obstacles{};
};

/// One step of a profiled run. Steps inside a branch or loop follow their parent, one level deeper.
struct StepProfile {
  std::string kernel{};
  std::string nodes{};   ///< The source nodes that the step came from.
  std::string result{};  ///< The type of its first output.
  int depth = 0;
  double start_seconds = 0;  ///< From the start of the run.
  double seconds = 0;
  double flops = 0;
};

struct DeviceInfo {
  std::string name{};  ///< What `LoadOptions::device` takes.
  bool available = false;
  /// Labelled facts for a person to read: the hardware, instruction sets, the thread count and why, or what is missing.
  std::vector<std::pair<std::string, std::string>> details{};
};

RUNNEL_API std::vector<DeviceInfo> devices();

RUNNEL_API std::string version();

}  // namespace runnel
