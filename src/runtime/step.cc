#include "runtime/step.h"

namespace runnel {

bool allows(Access access, const Layout& layout) {
  switch (access) {
    case Access::kDense: return layout.is_dense();
    case Access::kRows: return layout.row_stride().has_value();
    case Access::kUnitStride: return layout.is_dense() || layout.shape.back() == 1 || layout.strides.back() == 1;
    case Access::kAny: break;
  }
  return true;
}

}  // namespace runnel
