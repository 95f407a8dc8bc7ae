// Matrix products and determinants.
#include <cmath>

#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "onnx/operators/loops.h"
#include "ops/determinant.h"
#include "ops/indexing.h"
#include "ops/matmul.h"

namespace runnel::onnx {
namespace {

/// An integer matrix may have a factor that is a fraction.
Wire times(Wire x, double factor) {
  return is_integer(x.dtype()) && factor != std::trunc(factor) ? cast_like(as_real(x) * factor, x) : scaled(x, factor);
}

Wire lower_gemm(const Call& call) {
  const auto matrix = [&](int input, std::string_view transposed) {
    const Wire x = call.input(input);
    return call.flag(transposed) && x.rank() > 1 ? swap_axes(x, -2, -1) : x;
  };
  expect_rank(call.input(1), 2, "the second matrix");
  const Wire y = times(matmul(matrix(0, "transA"), matrix(1, "transB")), call.real("alpha", 1));
  const double beta = call.real("beta", 1);
  return call.has_input(2) && beta != 0 ? y + times(call.input(2), beta) : y;
}

/// One product for each group, with the rows that chose it.
Wire lower_grouped_matmul(const Call& call) {
  expect_rank(call.input(0), 2, "the input");
  expect_rank(call.input(1), 3, "the weights");
  expect_rank(call.input(2), 2, "the group indices");
  const Wire weights = call.flag("transB") ? swap_axes(call.input(1), 1, 2) : call.input(1);
  const Wire groups = as_int64(call.input(2));
  const Wire empty = zeros(call.graph(), weights.dtype(), {product(groups.shape()), weights.dim(2)});
  const LoopInputs inputs{
      .count = call.graph().size(weights.dim(0)), .states = {empty}, .invariants = {call.input(0), weights, groups}};
  const Wires results = add_loop(call, inputs, [](const Round& round) -> Wires {
    const Wires& given = round.invariants;
    const Wire chosen = true_positions(equal(given[2], round.index));
    const Wire rows = gather(given[0], chosen / size_like(chosen, given[2].dim(1)), 0);
    const Wire products = matmul(rows, gather(given[1], round.index, 0));
    return {round.condition, emit(ScatterAt{tuples_from(0)}, {round.states[0], unsqueeze(chosen, {1}), products})};
  });
  const Wire y = reshape(results[0], joined(groups.shape(), {weights.dim(2)}));
  return call.has_input(3) ? y + gather(call.input(3), groups, 0) : y;
}

}  // namespace

OperatorTable product_operators() {
  return {
      {"Det", [](const Call& call) { return emit(Determinant{}, {call.input(0)}); }},
      {"Gemm", in_float32(lower_gemm)},
      {"GroupedMatMul", in_float32(lower_grouped_matmul)},
      {"MatMul", [](const Call& call) { return matmul(call.input(0), call.input(1)); }},
  };
}

}  // namespace runnel::onnx
