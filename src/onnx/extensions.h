// The fields that a .runnel file adds to ONNX's messages. They are part of that format: see docs/runnel-format.md.
#pragma once

#include <cstdint>

namespace runnel::onnx::extension {

enum AttributeField : uint16_t { kDouble = 1000, kDoubles };
enum ModelField : uint16_t { kVariable = 1000 };
enum NodeField : uint16_t { kPosition = 1000 };
enum ValueInfoField : uint16_t { kAlias = 1000, kScales, kZeroPoints, kAxis };

}  // namespace runnel::onnx::extension
