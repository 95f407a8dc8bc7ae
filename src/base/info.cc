#include "runnel/info.hpp"

#include "base/text.h"

namespace runnel {
namespace {

std::string describe_axis(const AxisInfo& axis) {
  if (axis.size) return std::to_string(*axis.size);
  return axis.name.empty() ? "?" : axis.name;
}

}  // namespace

std::string to_string(const TensorInfo& info) {
  const std::string element = info.element ? to_string(*info.element) : "anything";
  switch (info.kind) {
    case TensorInfo::Kind::kSequence: return "sequence of " + element;
    case TensorInfo::Kind::kOptional: return "optional " + element;
    case TensorInfo::Kind::kMap: return fmt::format("map from {} to {}", info.dtype, element);
    case TensorInfo::Kind::kTensor: break;
  }
  return fmt::format("{}[{}]", info.dtype, info.shape ? join(*info.shape, ", ", describe_axis) : "...");
}

std::string version() { return RUNNEL_VERSION; }

}  // namespace runnel
