#include <cublasLt.h>

#include "cuda/plugin/products.h"

#define BLAS(...) RUNNEL_CALL(blas, __VA_ARGS__)

namespace runnel::cuda_plugin {
namespace {

constexpr uint64_t kWorkspaceBytes = 32 << 20;  // What NVIDIA recommends for Hopper.

const Library& blas() {
  static const Library library("libcublasLt.so." + std::to_string(CUBLAS_VER_MAJOR), kInstallRemedy);
  return library;
}

void check(cublasStatus_t status, const char* function) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Failure(std::string(function) + ": " + RUNNEL_FUNCTION(blas, cublasLtGetStatusString)(status),
                status == CUBLAS_STATUS_ALLOC_FAILED);
}

Owned<cublasLtMatrixLayout_t> layout(const RunnelCudaProduct& product, int32_t rows, int32_t columns) {
  cublasLtMatrixLayout_t made = nullptr;
  BLAS(cublasLtMatrixLayoutCreate, &made, product.is_float16 != 0 ? CUDA_R_16F : CUDA_R_32F, rows, columns, rows);
  return owned(made, RUNNEL_FUNCTION(blas, cublasLtMatrixLayoutDestroy));
}

/// cuBLASLt's matrices are column-major, so it computes the result's transpose, with B first.
struct Plan {
  Owned<cublasLtMatmulDesc_t> operation;
  Owned<cublasLtMatrixLayout_t> a;
  Owned<cublasLtMatrixLayout_t> b;
  Owned<cublasLtMatrixLayout_t> out;
  cublasLtMatmulHeuristicResult_t choice{};

  Plan(cublasLtHandle_t handle, const RunnelCudaProduct& product, const RunnelCudaOperands& at)
      : a(layout(product, product.depth, product.rows)),
        b(layout(product, product.depth, product.columns)),
        out(layout(product, product.columns, product.rows)) {
    cublasLtMatmulDesc_t made = nullptr;
    BLAS(cublasLtMatmulDescCreate, &made, CUBLAS_COMPUTE_32F, CUDA_R_32F);  // Which rules out TF32.
    operation = owned(made, RUNNEL_FUNCTION(blas, cublasLtMatmulDescDestroy));
    set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t{CUBLAS_OP_T});
    const uint32_t plain = product.relu != 0 ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_DEFAULT;
    const uint32_t biased = product.relu != 0 ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS;
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, at.bias != nullptr ? biased : plain);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, at.bias);
    choose_algorithm(handle);
  }

  template <class T>
  void set(cublasLtMatmulDescAttributes_t attribute, T value) const {
    BLAS(cublasLtMatmulDescSetAttribute, operation.get(), attribute, &value, sizeof(value));
  }

  void choose_algorithm(cublasLtHandle_t handle) {
    cublasLtMatmulPreference_t made = nullptr;
    BLAS(cublasLtMatmulPreferenceCreate, &made);
    const auto preference = owned(made, RUNNEL_FUNCTION(blas, cublasLtMatmulPreferenceDestroy));
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      BLAS(cublasLtMatmulPreferenceSetAttribute, made, attribute, &value, sizeof(value));
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kWorkspaceBytes);
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    int found = 0;
    BLAS(cublasLtMatmulAlgoGetHeuristic, handle, operation.get(), b.get(), a.get(), out.get(), out.get(), made, 1,
         &choice, &found);
    if (found == 0) throw Failure("cuBLASLt has no algorithm for a product");
  }
};

}  // namespace

void multiply(RunnelCudaStream* stream, const RunnelCudaProduct* product, const RunnelCudaOperands* at) {
  auto& state = LibraryState<cublasLtHandle_t, Plan>::in(stream->blas, [] {
    cublasLtHandle_t made = nullptr;
    BLAS(cublasLtCreate, &made);
    return owned(made, RUNNEL_FUNCTION(blas, cublasLtDestroy));
  });
  const Plan& plan = state.plan(*product, *at);
  plan.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, at->bias);
  const float alpha = 1;
  const float beta = at->residual != nullptr ? 1 : 0;
  BLAS(cublasLtMatmul, state.handle(), plan.operation.get(), &alpha, at->b, plan.b.get(), at->a, plan.a.get(), &beta,
       at->residual != nullptr ? at->residual : at->out, plan.out.get(), at->out, plan.out.get(), &plan.choice.algo,
       workspace(stream, plan.choice.workspaceSize), plan.choice.workspaceSize, stream->handle);
}

}  // namespace runnel::cuda_plugin
