// The `runnel` domain: what other formats and eager arithmetic have, and ONNX lacks.
#include "onnx/formulas.h"
#include "onnx/operator_table.h"

namespace runnel::onnx {
namespace {

Wire lower_floor_div(const Call& call) { return binary(BinaryKind::kFloorDivide, call.input(0), call.input(1)); }

/// As Pad's mode "reflect", but with the edge repeated.
Wire lower_symmetric_pad(const Call& call) {
  const Wire x = call.input(0);
  return emit(Pad{Pad::Mode::kSymmetric}, {x, flatten(call.sized_input(1)), zeros(call.graph(), x.dtype(), {})});
}

}  // namespace

OperatorTable extension_operators() {
  return {
      {"runnel.FloorDiv", lower_floor_div},
      {"runnel.LSTM", alias_of("LSTM")},  // With the attribute "cell_clip".
      {"runnel.SymmetricPad", lower_symmetric_pad},
  };
}

}  // namespace runnel::onnx
