// Matrix products.
#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "ops/matmul.h"

namespace runnel::onnx {
namespace {

Wire lower_gemm(const Call& call) {
  const auto matrix = [&](int input, std::string_view transposed) {
    expect_rank(call.input(input), 2, "a matrix");
    return call.flag(transposed) ? swap_axes(call.input(input), 0, 1) : call.input(input);
  };
  const Wire y = scaled(matmul(matrix(0, "transA"), matrix(1, "transB")), call.real("alpha", 1));
  const double beta = call.real("beta", 1);
  return call.has_input(2) && beta != 0 ? y + scaled(call.input(2), beta) : y;
}

}  // namespace

OperatorTable product_operators() {
  return {
      {"Gemm", in_float32(lower_gemm)},
      {"MatMul", [](const Call& call) { return matmul(call.input(0), call.input(1)); }},
  };
}

}  // namespace runnel::onnx
