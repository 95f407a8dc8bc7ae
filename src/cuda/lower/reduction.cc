// Reductions, softmax and normalization.
#include <cmath>

#include "base/elements.h"
#include "base/range.h"
#include "cuda/lowering.h"
#include "graph/evaluate.h"
#include "ops/normalize.h"
#include "ops/reduce.h"

namespace runnel::cuda {
namespace {

constexpr int64_t kMostThreads = 1024;

/// The order that moves `axes`, which are sorted, to the end.
Axes with_axes_last(const Axes& axes, int rank) {
  Axes order = identity_order(rank);
  std::ranges::stable_partition(order, [&](int axis) { return !std::ranges::binary_search(axes, axis); });
  return order;
}

BinaryKind combination_of(ReduceKind kind) {
  switch (kind) {
    case ReduceKind::kProduct: return BinaryKind::kMultiply;
    case ReduceKind::kMin: return BinaryKind::kMin;
    case ReduceKind::kMax: return BinaryKind::kMax;
    default: return BinaryKind::kAdd;
  }
}

/// What the operator itself gives for no elements.
Tensor identity_of(ReduceKind kind, DType dtype) {
  const Value nothing = Tensor::empty(dtype, {0});
  const Type type = Type::of(nothing);
  const Type result = Type::tensor(dtype, {1});
  const Reduce op{kind == ReduceKind::kMean ? ReduceKind::kSum : kind, {0}};
  return evaluate_as(op, std::array{&type}, std::span(&nothing, 1), std::span(&result, 1))[0].tensor();
}

Term lower_reduce(const Reduce& op, const Call& call) {
  Term x = call.builder.without_producer(call.operands[0]);
  const int rank = call.shape.rank();
  const int64_t count = call.shape.count();
  const int64_t size = x.size() / count;
  const bool are_adjacent = !op.axes.empty() && op.axes.back() - op.axes.front() + 1 == std::ssize(op.axes);
  const int64_t inner = are_adjacent ? call.shape.slice(op.axes.back() + 1, rank).count() : 1;
  if (!are_adjacent) x = permuted(x, with_axes_last(op.axes, rank));

  const auto launch = [=, kind = op.kind](Builder& builder, const Term& value, const Term& to) {
    const int width = output_width(value, to, std::min({4, width_dividing(inner), widest(x)}));
    // Threads along x read neighbours if there is an inner axis; else those along y do.
    const int64_t most = count / width >= builder.target().multiprocessors * kWarp ? 256 : kMostThreads;
    const int64_t least_along_x = std::min<int64_t>(power_of_two_from(inner / width), 8);
    const int64_t along_y = std::min(power_of_two_from(ceil_div(size, 4)), most / least_along_x);
    const int64_t along_x = std::max(least_along_x, 128 / along_y);

    KernelWriter k(builder);
    k.include("elementwise");
    const std::string combine = fmt::format("[]({0} a, {0} b) -> {0} {{ return {1}; }}", x.dtype,
                                            binary_formula(combination_of(kind), x.dtype));
    std::string out = k.output(value, to, width);
    if (kind == ReduceKind::kMean) {
      out = fmt::format("[&](int i, const auto& sums) {{ {}(i, apply([&]({} sum) {{ return sum / {}; }}, sums)); }}",
                        out, x.dtype, k.real(static_cast<double>(size), x.dtype));
    }
    const std::string body = k.call("reduce", fmt::format("reduce<{}>", width),
                                    {k.integer(count), k.integer(size), k.divisor(inner),
                                     k.scalar(identity_of(kind, x.dtype)), combine, k.reader(x, width), out});
    const int64_t shared_bytes = along_x * along_y * width * static_cast<int64_t>(element_size(x.dtype));
    k.launch("reduce", body, geometry({ceil_div(count / width, along_x), 1}, {along_x, along_y}, shared_bytes),
             kMostThreads);
  };
  return call.result(Producer{launch});
}

/// A kernel over the runs along `x`'s last axis. `attributes` gives its last arguments.
Producer over_rows(const Term& x, const std::string& function, std::function<std::string(KernelWriter&)> attributes) {
  return {[=, attributes = std::move(attributes)](Builder& builder, const Term& value, const Term& to) {
    const int64_t size = x.dim(-1);
    const int64_t rows = x.size() / size;
    const int width = output_width(value, to, std::min({4, width_dividing(size), widest(x)}));
    // A few rows finish soonest with a thread for each vector; many, with several loads in flight from each thread.
    const int64_t kept = rows >= 8 * int64_t{builder.target().multiprocessors} || size / width > kMostThreads ? 4 : 1;
    const int64_t along_x = std::min(round_up(ceil_div(size / width, kept), kWarp), kMostThreads);
    const int64_t along_y = along_x == kWarp ? 4 : 1;
    KernelWriter k(builder);
    const std::string body =
        k.call("reduce", fmt::format("{}<{}, {}>", function, width, kept),
               {k.integer(rows), k.integer(size), k.reader(x, width), k.output(value, to, width), attributes(k)});
    k.launch(function, body, geometry({ceil_div(rows, along_y), 1}, {along_x, along_y}), kMostThreads);
  }};
}

Term lower_softmax(const Softmax& op, const Call& call) {
  const Axes order = with_axes_last({op.axis}, call.shape.rank());
  const Term x = permuted(call.builder.without_producer(call.operands[0]), order);
  Term y = call.result(over_rows(x, "softmax", [op](KernelWriter& /*k*/) { return fmt::format("{}", op.logarithm); }));
  if (op.axis == call.shape.rank() - 1) return y;
  const Term result = call.builder.allocate(call.dtype, call.shape, call.dtype);
  call.builder.store(y, permuted(result, order));
  return result;
}

Term lower_normalize(const Normalize& op, const Call& call) {
  const auto attributes = [op](KernelWriter& k) { return fmt::format("{}, {}", op.centre, k.real(op.epsilon)); };
  return call.result(over_rows(call.builder.without_producer(call.operands[0]), "normalize", attributes));
}

bool accepts_reduce(const Node& node) {
  const ReduceKind kind = node.op.as<Reduce>()->kind;
  const DType dtype = node.output().dtype();
  return kind <= ReduceKind::kMax && !is_half(dtype) && (kind != ReduceKind::kMean || is_float(dtype));
}

}  // namespace

Lowerings reduction_lowerings() {
  return {
      {.op = Reduce::kName, .lower = lower_with(lower_reduce), .accepts = accepts_reduce},
      {.op = Softmax::kName, .lower = lower_with(lower_softmax), .accepts = has_float32_result},
      {.op = Normalize::kName, .lower = lower_with(lower_normalize), .accepts = has_float32_result},
  };
}

}  // namespace runnel::cuda
