// Operators that find positions.
#include "ops/search.h"

#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "ops/indexing.h"

namespace runnel::onnx {
namespace {

Lowering lower_arg_extreme(bool largest) {
  return [largest](const Call& call) {
    const Wire x = call.input(0);
    const int axis = call.axis("axis", 0, x.rank());
    const Wire found = call.flag("select_last_index")
                           ? call.graph().size(x.dim(axis) - 1) - arg_extreme(reversed(x, axis), axis, largest)
                           : arg_extreme(x, axis, largest);
    return call.flag("keepdims", true) ? found : squeeze(found, {axis});
  };
}

Results lower_top_k(const Call& call) {
  const Wire x = call.input(0);
  const int axis = call.axis("axis", -1, x.rank());
  const Wire k = call.has_input(1) ? as_scalar(call.input(1)) : call.graph().size(call.get<int64_t>("k"));
  const Wire found = emit(TopK{axis, call.flag("largest", true)}, {x, k});
  return {emit(GatherAt{elements_along(axis)}, {x, found}), found};
}

Wire lower_non_zero(const Call& call) {
  const Wire x = call.input(0);
  return emit(NonZero{},
              {x.dtype() == DType::kString ? ~equal(x, text_scalar(call.graph(), "")) : cast(x, DType::kBool)});
}

Wires lower_unique(const Call& call) {
  const Wire x = call.has("axis") ? call.input(0) : flatten(call.input(0));
  const int axis = call.axis("axis", 0, x.rank());
  const Wires groups = call.graph().add(UniqueRows{call.flag("sorted", true)}, {flatten(move_axis(x, axis, 0), 1)});
  return joined({gather(x, groups[0], axis)}, groups);
}

}  // namespace

OperatorTable search_operators() {
  return {
      {"ArgMax", lower_arg_extreme(/*largest=*/true)},
      {"ArgMin", lower_arg_extreme(/*largest=*/false)},
      {"NonZero", lower_non_zero},
      {"TopK", lower_top_k},
      {"Unique", lower_unique},
  };
}

}  // namespace runnel::onnx
