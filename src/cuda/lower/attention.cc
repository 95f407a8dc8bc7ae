// Attention.
#include "ops/attention.h"

#include "base/range.h"
#include "cuda/lowering.h"

namespace runnel::cuda {
namespace {

constexpr int64_t kWarps = 4;
constexpr int64_t kDeepest = 256;  // So that the tiles fit the shared memory of every supported GPU.

/// The sizes of a block's tiles; see kernels/attention.cuh.
struct Tiles {
  int64_t queries;
  int64_t keys;
  int64_t shared_bytes;
};

Tiles tiles_for(DType dtype, int64_t depth, int64_t value_depth) {
  const auto row_bytes = [&](int64_t size) { return 16 * (ceil_div(size, chunk_size(dtype)) + 1); };
  const int64_t queries = kWarps * (dtype == DType::kFloat16 ? 16 : 4);
  const int64_t keys = std::max(depth, value_depth) > 128 ? 32 : 64;
  const int64_t stage = keys * (row_bytes(depth) + row_bytes(value_depth));
  return {queries, keys, queries * row_bytes(depth) + stage + (dtype == DType::kFloat16 ? stage : queries * keys * 4)};
}

/// A stride is 0 where its axis repeats.
std::array<std::string, 4> write_strides(KernelWriter& k, const Term& term, int count) {
  std::array<std::string, 4> strides;
  for (int axis = 0; axis < count; ++axis)
    strides[axis] = k.integer(term.dim(axis) == 1 ? 0 : term.layout.strides[axis]);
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
  const Terms& given = call.operands;
  const int64_t depth = given[Attention::kQueries].dim(3);
  const int64_t value_depth = call.shape[3];
  if (std::max(depth, value_depth) > kDeepest) {
    fail(ErrorCode::kUnsupported, "the CUDA device takes attention heads of up to {} elements", kDeepest);
  }
  // A float32 cache of keys would cost more to convert than tensor cores save on a few queries.
  const Term& given_keys = given[Attention::kKeys];
  const bool reads_cache = given_keys.stored_as == DType::kFloat32 && call.shape[1] <= 16;
  const bool suits_tensor_cores = depth == value_depth && depth % 16 == 0 && depth <= 128 && !reads_cache;
  const DType dtype = suits_tensor_cores ? call.builder.target().product_type() : DType::kFloat32;
  const Term queries = call.builder.in_chunks(given[Attention::kQueries], dtype);
  const Term keys = call.builder.in_chunks(given_keys, dtype);
  const Term values = call.builder.in_chunks(given[Attention::kValues], dtype);
  std::optional<Term> mask;
  if (call.has(Attention::kMask)) mask = call.builder.in_memory(given[Attention::kMask]);

  const auto launch = [=, shape = call.shape](Builder& builder, const Term& value, const Term& to) {
    const Tiles tiles = tiles_for(dtype, depth, value_depth);
    const int64_t query_tiles = ceil_div(shape[1], tiles.queries);
    const int width = dtype == DType::kFloat16 ? 2 : 1;
    // The kernel's width is fixed, so steps that cannot match it get a kernel of their own.
    const bool is_fused = output_width(value, to, width) == width;
    const Term result = is_fused ? to : builder.allocate(DType::kFloat32, shape, DType::kFloat32);

    KernelWriter k(builder);
    const std::array problem = {k.integer(shape[1]),
                                k.integer(keys.dim(1)),
                                k.divisor(shape[2]),
                                k.divisor(shape[2] / keys.dim(2)),
                                k.divisor(query_tiles),
                                k.real(op.scale),
                                fmt::format("{}", op.zero_if_all_masked)};
    const std::string body =
        k.call("attention", fmt::format("attention<{}, {}, {}, {}>", kWarps, tiles.keys, depth, value_depth),
               {fmt::format("AttentionProblem{{{}}}", join(problem)), write_heads(k, queries), write_heads(k, keys),
                write_heads(k, values), write_mask(k, mask),
                k.output(is_fused ? value : kernel_result(shape), result, width)});
    k.launch(fmt::format("{} attention", dtype), body,
             geometry({shape[0] * shape[2] * query_tiles, 1}, {32 * kWarps, 1}, tiles.shared_bytes));
    if (!is_fused) builder.store(value, to, result);
  };
  return call.result(Producer{launch});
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
