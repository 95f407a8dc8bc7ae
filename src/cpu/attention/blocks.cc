// Attention for many queries, a block of one head's at a time, so that the scores never leave the cache.
#include <algorithm>
#include <memory>
#include <optional>
#include <type_traits>

#include "cpu/attention/heads.h"
#include "cpu/tile_driver.h"

namespace runnel::cpu {
namespace {

constexpr int64_t kBlock = 24;

/// Int16 takes longer to pack, and cannot skip what is masked, so it is for long sequences that are seen whole.
Panels::Form form_for(const Heads& h) {
  constexpr int64_t kLong = 128;
  const bool is_whole = h.mask_of(0, 0).stride == 0 && !h.is_causal();
  return h.target.rounds_products && std::min(h.queries, h.keys) >= kLong && is_whole ? Panels::Form::kScaled
                                                                                      : Panels::Form::kPlain;
}

/// One thread's work. It keeps the keys and values that it packed last, which its next block most often needs too.
class BlockWorker {
 public:
  BlockWorker(const Heads& heads, int seat)
      : h_(heads),
        kernels_(h_.target.kernels),
        key_panels_(h_.target, h_.depth, h_.keys, form_for(heads)),
        value_panels_(h_.target, h_.keys, h_.value_depth, key_panels_.form()) {
    const int64_t longest = std::max({h_.keys, h_.depth, h_.value_depth});
    const int64_t stride = round_up(longest, 32) + 16;  // Odd in cache lines, so that rows use all the sets.
    const int64_t widened = h_.keys * std::max(h_.widened_size(Attention::kKeys), h_.widened_size(Attention::kValues));
    const int64_t spare =
        std::max({widened, scratch_floats(key_panels_, kBlock), scratch_floats(value_panels_, kBlock)});
    keys_ = h_.run.scratch<float>(seat, key_panels_.size() + value_panels_.size() + kBlock * stride + spare);
    values_ = keys_ + key_panels_.size();
    scores_ = {values_ + value_panels_.size(), stride};
  }

  void attend(int64_t item, int64_t head, Range queries) {
    pack_head(item, head / h_.group);
    const Rows q = h_.queries_of(item, head).from(queries.begin);
    const Rows y = h_.results_of(item, head).from(queries.begin);
    const Operand mask = h_.mask_of(item, head).from(queries.begin, 0);
    const int64_t rows = queries.size();
    const bool sees_all = h_.visible_keys(item, queries.begin) == Range{0, h_.keys} &&
                          h_.visible_keys(item, queries.end - 1) == Range{0, h_.keys};
    const int64_t end = sees_all ? end_of_unmasked(q, mask, rows) : h_.visible_keys(item, queries).end;

    Range panels{0, 1};
    while (key_panels_.columns_of(panels.end - 1).end < end) ++panels.end;
    multiply(h_.target, {q, rows, keys_, key_panels_, scores_, nullptr, {}, spare()}, panels);
    if (sees_all) {
      softmax(scores_, mask, {rows, end});
    } else {
      for (int64_t row = 0; row < rows; ++row) {
        softmax_of_visible(scores_.from(row), mask.from(row, 0), h_.visible_keys(item, queries.begin + row), end);
      }
    }
    weigh_values(rows, std::max<int64_t>(end, 1), y);
  }

 private:
  /// For widening keys and values, and for scaling rows.
  float* spare() const { return scores_.row(kBlock); }

  void pack_head(int64_t item, int64_t key_head) {
    if (packed_head_ == item * h_.key_heads + key_head) return;
    packed_head_ = item * h_.key_heads + key_head;
    key_bound_.reset();
    const ConstRows k = h_.floats_of(Attention::kKeys, item, key_head, {0, h_.keys}, spare());
    pack(kernels_, {k.data, 1, k.stride}, key_panels_, keys_);
    const ConstRows v = h_.floats_of(Attention::kValues, item, key_head, {0, h_.keys}, spare());
    pack(kernels_, {v.data, v.stride, 1}, value_panels_, values_);
  }

  void softmax(Rows scores, Operand mask, Extent extent) const {
    kernels_.softmax({.input = scores,
                      .output = scores,
                      .extent = extent,
                      .scale = static_cast<float>(h_.op.scale),
                      .mask = mask,
                      .zero_if_all_masked = h_.op.zero_if_all_masked});
  }

  void softmax_of_visible(Rows row, Operand mask, Range visible, int64_t end) const {
    if (visible.empty()) {
      std::fill_n(row.data, std::max<int64_t>(end, 1), h_.op.zero_if_all_masked ? 0 : NAN);
      return;
    }
    softmax(row.from(0, visible.begin), mask.from(0, visible.begin), {1, visible.size()});
    std::fill(row.data, row.data + visible.begin, 0);
    std::fill(row.data + visible.end, row.data + end, 0);
  }

  /// The first rows of a panel are a panel too.
  void weigh_values(int64_t rows, int64_t keys, Rows y) const {
    if (keys == h_.keys) {
      return multiply(h_.target, {scores_, rows, values_, value_panels_, y, nullptr, {}, spare()}, value_panels_.all());
    }
    for (int64_t panel = 0; panel < value_panels_.count(); ++panel) {
      const Range columns = value_panels_.columns_of(panel);
      const Panels first_rows(h_.target, keys, columns.size());
      multiply(h_.target,
               {scores_, rows, values_ + value_panels_.offset_of(panel), first_rows, y.from(0, columns.begin)},
               first_rows.all());
    }
  }

  /// The keys from here on have the weight 0 for all these queries, whatever their scores turn out to be.
  int64_t end_of_unmasked(ConstRows q, Operand mask, int64_t rows) {
    constexpr float kMasked = -1000;
    constexpr double kUnderflow = 120;  // e to the minus this is 0 in float32.
    if (mask.data == nullptr || mask.is_splat || key_panels_.form() != Panels::Form::kPlain) return h_.keys;
    const int64_t mask_rows = mask.stride == 0 ? 1 : rows;
    int64_t end = h_.keys;
    float most_masked = -HUGE_VALF;
    for (int64_t panel = key_panels_.count() - 1; panel > 0; --panel) {
      const Range columns = key_panels_.columns_of(panel);
      const float most = reduce(Reduction::kMax, mask.from(0, columns.begin), {mask_rows, columns.size()});
      if (!(most < kMasked)) break;
      most_masked = std::max(most_masked, most);
      end = columns.begin;
    }
    if (end == h_.keys) return end;

    std::array<float, kBlock> peaks{};
    kernels_.reduce_rows[static_cast<size_t>(Reduction::kMax)](mask, {mask_rows, end}, 1, peaks.data());
    const float least_peak = reduce(Reduction::kMin, {peaks.data(), 0}, {1, mask_rows});
    const double most_score =
        std::abs(h_.op.scale) * static_cast<double>(h_.depth) * magnitude(q, {rows, h_.depth}) * key_bound();
    return least_peak > kMasked && most_masked + 2 * most_score + kUnderflow < least_peak ? end : h_.keys;
  }

  /// The largest magnitude of a key's elements. NaN if a value is not finite, as no weight would then hide it.
  double key_bound() {
    const auto of_packed = [&](const float* packed, const Panels& panels) {
      return magnitude({packed, panels.lanes()}, {panels.body_size() / panels.lanes(), panels.lanes()});
    };
    if (!key_bound_) {
      key_bound_ = std::isfinite(of_packed(values_, value_panels_)) ? of_packed(keys_, key_panels_) : NAN;
    }
    return *key_bound_;
  }

  /// Like `reduce`, it is NaN if any element is.
  double magnitude(ConstRows matrix, Extent extent) const {
    return std::max(reduce(Reduction::kMax, matrix, extent), -reduce(Reduction::kMin, matrix, extent));
  }

  /// It overwrites the scores.
  float reduce(Reduction reduction, ConstRows matrix, Extent extent) const {
    float result = 0;
    kernels_.reduce_columns[static_cast<size_t>(reduction)](matrix, extent, 1, scores_.data);
    kernels_.reduce_rows[static_cast<size_t>(reduction)](scores_, {1, extent.columns}, 1, &result);
    return result;
  }

  const Heads& h_;
  const Kernels& kernels_;
  Panels key_panels_;
  Panels value_panels_;
  float* keys_;
  float* values_;
  Rows scores_;
  int64_t packed_head_ = -1;
  std::optional<double> key_bound_;
};

}  // namespace

void attend_in_blocks(const Heads& heads) {
  const int64_t per_item = heads.key_heads * heads.group;
  const int64_t blocks = ceil_div(heads.queries, kBlock);
  const auto multiplies = static_cast<double>(heads.items * per_item * (heads.queries + 8)) *
                          static_cast<double>(heads.keys * (heads.depth + heads.value_depth));
  const int threads = heads.run.threads_for(heads.target.product_nanoseconds(multiplies));

  static_assert(std::is_trivially_destructible_v<BlockWorker>);
  auto* workers = heads.run.workspace<std::optional<BlockWorker>>(threads);
  std::uninitialized_default_construct_n(workers, threads);
  parallel_for(heads.items * per_item * blocks, threads, [&](int64_t task, int seat) {
    if (!workers[seat]) workers[seat].emplace(heads, seat);
    const int64_t head = task / blocks;
    const int64_t first = task % blocks * kBlock;
    workers[seat]->attend(head / per_item, head % per_item, {first, std::min(first + kBlock, heads.queries)});
  });
}

}  // namespace runnel::cpu
