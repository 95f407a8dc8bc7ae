// Attention for a few queries. The keys are cut into spans of a fixed length, each of which gives a share of the
// result. So there are tasks for all threads however few the heads, and the sums never depend on how many threads run.
#include <algorithm>

#include "cpu/attention/heads.h"

namespace runnel::cpu {
namespace {

constexpr int64_t kSpan = AttendToSpan::kMostKeys;

class DirectAttention {
 public:
  explicit DirectAttention(const Heads& heads)
      : h_(heads),
        spans_(ceil_div(h_.keys, kSpan)),
        rows_(h_.group * h_.queries),
        share_size_(round_up(h_.value_depth + AttendToSpan::kShareExtra, 16)),
        shares_(h_.run.workspace<float>(h_.items * h_.key_heads * rows_ * spans_ * share_size_)) {}

  void run() const {
    const int64_t groups = h_.items * h_.key_heads;
    const auto floats = static_cast<double>(groups * h_.keys * (h_.depth + h_.value_depth));
    const double nanoseconds =
        h_.target.memory_nanoseconds(floats) + h_.target.product_nanoseconds(2 * floats * static_cast<double>(rows_));
    parallel_for(groups * spans_, h_.run.threads_for(nanoseconds),
                 [&](int64_t task, int seat) { attend(task / spans_, task % spans_, seat); });

    const double merging = 30 + h_.target.pass_nanoseconds(static_cast<double>(spans_ * share_size_));
    h_.run.for_ranges(groups * rows_, merging, [&](Range rows, int /*seat*/) {
      for (int64_t row = rows.begin; row < rows.end; ++row) merge(row_at(row));
    });
  }

 private:
  /// One query of one head.
  struct Row {
    int64_t item;
    int64_t head;
    int64_t query;
    Rows shares;  ///< By span.
  };

  Row row_at(int64_t index) const {
    const int64_t heads = h_.key_heads * h_.group;
    return {index / h_.queries / heads,
            index / h_.queries % heads,
            index % h_.queries,
            {shares_ + index * spans_ * share_size_, share_size_}};
  }

  void attend(int64_t group, int64_t span, int seat) const {
    const int64_t item = group / h_.key_heads;
    const Range seen = h_.visible_keys(item, {0, h_.queries});
    const Range keys{std::max(seen.begin, span * kSpan), std::min(seen.end, (span + 1) * kSpan)};
    if (keys.empty()) return;

    const int64_t key_floats = kSpan * h_.widened_size(Attention::kKeys);
    auto* widened = h_.run.scratch<float>(seat, key_floats + kSpan * h_.widened_size(Attention::kValues));
    AttendToSpan p{.keys = h_.floats_of(Attention::kKeys, item, group % h_.key_heads, keys, widened),
                   .values = h_.floats_of(Attention::kValues, item, group % h_.key_heads, keys, widened + key_floats),
                   .key_count = keys.size(),
                   .depth = h_.depth,
                   .value_depth = h_.value_depth,
                   .scale = static_cast<float>(h_.op.scale)};
    const int64_t passes = ceil_div(rows_, AttendToSpan::kMostQueries);
    for (int64_t pass = 0; pass < passes; ++pass) {
      const Range rows = part_of(rows_, passes, pass);
      p.query_count = rows.size();
      for (int64_t i = 0; i < rows.size(); ++i) {
        const Row row = row_at(group * rows_ + rows.begin + i);
        const Range visible = h_.visible_keys(item, row.query);
        p.queries[i] = {.elements = h_.queries_of(item, row.head).row(row.query),
                        .mask = h_.mask_of(item, row.head).from(row.query, keys.begin),
                        .first_key = std::clamp(visible.begin, keys.begin, keys.end) - keys.begin,
                        .end_key = std::clamp(visible.end, keys.begin, keys.end) - keys.begin,
                        .share = row.shares.row(span)};
      }
      h_.target.kernels.attend_to_span(p);
    }
  }

  void merge(const Row& row) const {
    const Range seen = h_.visible_keys(row.item, row.query);
    const int64_t first = seen.begin / kSpan;
    const Extent extent{seen.empty() ? 0 : ceil_div(seen.end, kSpan) - first, h_.value_depth};
    h_.target.kernels.merge_shares(row.shares.from(first), extent, h_.op.zero_if_all_masked,
                                   h_.results_of(row.item, row.head).row(row.query));
  }

  const Heads& h_;
  int64_t spans_;
  int64_t rows_;  // That share a key head.
  int64_t share_size_;
  float* shares_;
};

}  // namespace

void attend_directly(const Heads& heads) { DirectAttention(heads).run(); }

}  // namespace runnel::cpu
