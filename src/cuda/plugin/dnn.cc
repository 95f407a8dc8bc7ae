#include <cudnn.h>

#include "cuda/plugin/products.h"

#define DNN(...) RUNNEL_CALL(dnn, __VA_ARGS__)

namespace runnel::cuda_plugin {
namespace {

// The only algorithm that the fused call takes with no activation.
constexpr cudnnConvolutionFwdAlgo_t kAlgorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;

const Library& dnn() {
  static const Library library("libcudnn.so." + std::to_string(CUDNN_MAJOR), kInstallRemedy);
  return library;
}

void check(cudnnStatus_t status, const char* function) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  throw Failure(std::string(function) + ": " + RUNNEL_FUNCTION(dnn, cudnnGetErrorString)(status),
                status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
}

template <class Handle>
Owned<Handle> make(cudnnStatus_t (*create)(Handle*), cudnnStatus_t (*destroy)(Handle)) {
  Handle made = nullptr;
  check(create(&made), "setting up cuDNN");
  return owned(made, destroy);
}

#define RUNNEL_MAKE(kind) make(RUNNEL_FUNCTION(dnn, cudnnCreate##kind), RUNNEL_FUNCTION(dnn, cudnnDestroy##kind))

struct Plan {
  Owned<cudnnTensorDescriptor_t> image = RUNNEL_MAKE(TensorDescriptor);
  Owned<cudnnTensorDescriptor_t> bias = RUNNEL_MAKE(TensorDescriptor);
  Owned<cudnnTensorDescriptor_t> out = RUNNEL_MAKE(TensorDescriptor);
  Owned<cudnnFilterDescriptor_t> filters = RUNNEL_MAKE(FilterDescriptor);
  Owned<cudnnConvolutionDescriptor_t> convolution = RUNNEL_MAKE(ConvolutionDescriptor);
  Owned<cudnnActivationDescriptor_t> activation = RUNNEL_MAKE(ActivationDescriptor);
  size_t workspace_bytes = 0;

  Plan(cudnnHandle_t handle, const RunnelCudaProduct& p, const RunnelCudaOperands& /*at*/) {
    const cudnnDataType_t type = CUDNN_DATA_HALF;
    const auto& [y, x] = p.window;
    DNN(cudnnSetTensor4dDescriptor, image.get(), CUDNN_TENSOR_NHWC, type, p.rows, p.depth, y.input, x.input);
    DNN(cudnnSetTensor4dDescriptor, bias.get(), CUDNN_TENSOR_NHWC, type, 1, p.columns, 1, 1);
    DNN(cudnnSetTensor4dDescriptor, out.get(), CUDNN_TENSOR_NHWC, type, p.rows, p.columns, y.output, x.output);
    DNN(cudnnSetFilter4dDescriptor, filters.get(), type, CUDNN_TENSOR_NHWC, p.columns, p.depth, y.size, x.size);
    DNN(cudnnSetConvolution2dDescriptor, convolution.get(), y.padding, x.padding, y.stride, x.stride, y.dilation,
        x.dilation, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
    DNN(cudnnSetConvolutionMathType, convolution.get(), CUDNN_TENSOR_OP_MATH);
    DNN(cudnnSetActivationDescriptor, activation.get(), p.relu != 0 ? CUDNN_ACTIVATION_RELU : CUDNN_ACTIVATION_IDENTITY,
        CUDNN_PROPAGATE_NAN, 0);
    DNN(cudnnGetConvolutionForwardWorkspaceSize, handle, image.get(), filters.get(), convolution.get(), out.get(),
        kAlgorithm, &workspace_bytes);
  }
};

}  // namespace

void convolve(RunnelCudaStream* stream, const RunnelCudaProduct* product, const RunnelCudaOperands* at) {
  auto& state = LibraryState<cudnnHandle_t, Plan>::in(stream->dnn, [&] {
    Owned<cudnnHandle_t> handle = RUNNEL_MAKE();
    DNN(cudnnSetStream, handle.get(), stream->handle);
    return handle;
  });
  const Plan& plan = state.plan(*product, *at);
  const float one = 1;
  const float residual_factor = at->residual != nullptr ? 1 : 0;
  DNN(cudnnConvolutionBiasActivationForward, state.handle(), &one, plan.image.get(), at->a, plan.filters.get(), at->b,
      plan.convolution.get(), kAlgorithm, workspace(stream, plan.workspace_bytes), plan.workspace_bytes,
      &residual_factor, plan.out.get(), at->residual != nullptr ? at->residual : at->out, plan.bias.get(), at->bias,
      plan.activation.get(), plan.out.get(), at->out);
}

}  // namespace runnel::cuda_plugin
