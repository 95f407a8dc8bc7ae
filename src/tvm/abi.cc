#include "tvm/abi.h"

#include "base/error.h"

namespace runnel::tvm {

Tensor from_dlpack(const DLTensor& tensor) {
  require(tensor.device.device_type == kDLCPU, "the DLTensor is on a device of type {}, not in host memory",
          static_cast<int>(tensor.device.device_type));
  return borrow(tensor);
}

DLTensor to_dlpack(const Tensor& tensor) {
  DLTensor described = dl_tensor_of(tensor);
  described.strides = nullptr;
  if (tensor.dtype() == DType::kBool) described.dtype = {kDLUInt, 1, 1};  // Which still takes a byte.
  return described;
}

}  // namespace runnel::tvm
