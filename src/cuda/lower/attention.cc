// Attention.
#include "ops/attention.h"

#include "base/range.h"
#include "cuda/lowering.h"

namespace runnel::cuda {
namespace {

constexpr int64_t kDeepest = 256;  // So that the tiles fit the shared memory of every supported GPU.

/// One of the functions in kernels/attention.cuh, for certain depths.
struct Kernel {
  std::string name;
  std::string function;
  /// Of the queries, keys and values. Without one, it reads each as it is stored.
  std::optional<DType> dtype;
  int width;  ///< Of its output.
  int64_t queries_in_block;
  int64_t warps;
  int64_t shared_bytes;
};

Kernel tiled_kernel(DType dtype, int64_t depth, int64_t value_depth) {
  constexpr int64_t kWarps = 4;
  const bool is_half = dtype == DType::kFloat16;
  const auto row_bytes = [&](int64_t size) { return 16 * (ceil_div(size, chunk_size(dtype)) + 1); };
  const int64_t queries = kWarps * (is_half ? 16 : 4);
  const int64_t keys = std::max(depth, value_depth) > 128 ? 32 : 64;
  const int64_t stage = keys * (row_bytes(depth) + row_bytes(value_depth));
  return {.name = fmt::format("{} attention", dtype),
          .function = fmt::format("attention<{}, {}, {}, {}>", kWarps, keys, depth, value_depth),
          .dtype = dtype,
          .width = is_half ? 2 : 1,
          .queries_in_block = queries,
          .warps = kWarps,
          .shared_bytes = queries * row_bytes(depth) + stage + (is_half ? stage : queries * keys * 4)};
}

Kernel thin_kernel(int64_t depth, int64_t value_depth) {
  constexpr int64_t kWarps = 8;
  constexpr int64_t kThreads = kWarps * kWarp;
  const int64_t lanes = std::max<int64_t>(8, power_of_two_from(ceil_div(std::max(depth, value_depth), 4)));
  return {.name = "thin attention",
          .function = fmt::format("thin_attention<{}, {}, {}, {}>", kWarps, lanes, depth, value_depth),
          .dtype = std::nullopt,
          .width = 1,
          .queries_in_block = 1,
          .warps = kWarps,
          .shared_bytes = (kThreads * 4 + kThreads / lanes * 2) * 4};
}

Kernel choose_kernel(const Call& call) {
  const Term& keys = call.operands[Attention::kKeys];
  const int64_t queries = call.shape[1];
  const int64_t depth = keys.dim(3);
  const int64_t value_depth = call.shape[3];
  const int64_t deepest = std::max(depth, value_depth);
  if (deepest > kDeepest) {
    fail(ErrorCode::kUnsupported, "the CUDA device takes attention heads of up to {} elements", kDeepest);
  }
  if (queries <= 4 && deepest <= 4 * kWarp) return thin_kernel(depth, value_depth);
  // A float32 cache of keys would cost more to convert than tensor cores save on a few queries.
  const bool reads_cache = keys.stored_as == DType::kFloat32 && queries <= 16;
  const bool suits_tensor_cores = depth == value_depth && depth % 16 == 0 && depth <= 128 && !reads_cache;
  return tiled_kernel(suits_tensor_cores ? call.builder.target().product_type() : DType::kFloat32, depth, value_depth);
}

/// A stride is 0 where its axis repeats.
std::array<std::string, 4> write_strides(KernelWriter& k, const Term& term, int count) {
  std::array<std::string, 4> strides;
  for (int axis = 0; axis < count; ++axis) {
    strides[axis] = k.integer(term.dim(axis) == 1 ? 0 : term.layout.strides[axis]);
  }
  return strides;
}

std::string write_heads(KernelWriter& k, const Term& term) {
  const std::string first = k.pointer(term);
  const auto strides = write_strides(k, term, 3);
  return fmt::format("Heads<{}>{{{}, {}}}", term.stored_as, first, join(std::span(strides).first(3)));
}

std::string write_mask(KernelWriter& k, const std::optional<Term>& mask) {
  if (!mask) return "[](int, int, int, int) { return 0.F; }";
  const std::string first = k.pointer(*mask);
  const auto strides = write_strides(k, *mask, 4);
  return fmt::format(
      "[&](int batch, int head, int query, int key) {{ return float({}[batch * {} + head * {} + query * {} + key * "
      "{}]); }}",
      first, strides[0], strides[1], strides[2], strides[3]);
}

Term lower_attention(const Attention& op, const Call& call) {
  const Kernel kernel = choose_kernel(call);
  const auto in_chunks = [&](Attention::Input input) {
    const Term& given = call.operands[input];
    return call.builder.in_chunks(given, kernel.dtype.value_or(given.formula ? given.storage_type() : given.stored_as));
  };
  const Term queries = in_chunks(Attention::kQueries);
  const Term keys = in_chunks(Attention::kKeys);
  const Term values = in_chunks(Attention::kValues);
  std::optional<Term> mask;
  if (call.has(Attention::kMask)) mask = call.builder.in_memory(call.operands[Attention::kMask]);

  // It is stored at once, so that a longer cache changes nothing for the nodes after it.
  const Shape& shape = call.shape;
  const Term result = call.builder.allocate(call.dtype, shape, call.may_be_half ? DType::kFloat16 : call.dtype);
  const int64_t query_tiles = ceil_div(shape[1], kernel.queries_in_block);
  KernelWriter k(call.builder);
  k.describe(call.node, call.flops, result);
  const std::array problem = {k.integer(shape[1]),
                              k.integer(keys.dim(1)),
                              k.divisor(shape[2]),
                              k.divisor(shape[2] / keys.dim(2)),
                              k.divisor(query_tiles),
                              k.real(op.scale),
                              fmt::format("{}", op.zero_if_all_masked)};
  const std::string body =
      k.call("attention", kernel.function,
             {fmt::format("AttentionProblem{{{}}}", join(problem)), write_heads(k, queries), write_heads(k, keys),
              write_heads(k, values), write_mask(k, mask), k.output(kernel_result(shape), result, kernel.width)});
  k.launch(kernel.name, body,
           geometry({shape[0] * shape[2] * query_tiles, 1}, {kernel.warps * kWarp, 1}, kernel.shared_bytes));
  return result;
}

bool accepts_attention(const Node& node) {
  return has_float32_result(node) && !provably_less(kDeepest, node.input(Attention::kQueries).dim(3)) &&
         !provably_less(kDeepest, node.output().dim(3));
}

}  // namespace

Lowerings attention_lowerings() {
  return {{.op = Attention::kName,
           .lower = lower_with(lower_attention),
           .accepts = accepts_attention,
           .half_inputs = 0b111}};
}

}  // namespace runnel::cuda
