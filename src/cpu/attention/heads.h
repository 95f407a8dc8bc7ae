// The operands of attention, head by head, and the two ways to compute it.
#pragma once

#include "cpu/target.h"
#include "ops/attention.h"

namespace runnel::cpu {

/// One run of an attention step. An item is a position in the batch.
class Heads {
 public:
  Heads(const Target& cpu, const Attention& attention, const EvalContext& c);

  Rows queries_of(int64_t item, int64_t head) const;
  Rows results_of(int64_t item, int64_t head) const;
  /// Null without a mask.
  Operand mask_of(int64_t item, int64_t head) const;
  bool is_causal() const { return c_.has(Attention::kOffsets); }
  Range visible_keys(int64_t item, int64_t query) const;
  /// Those that any of the queries sees.
  Range visible_keys(int64_t item, Range some_queries) const;

  /// The keys or the values at some positions. They are read where they lie, unless they have to be widened.
  ConstRows floats_of(Attention::Input input, int64_t item, int64_t key_head, Range positions, float* widened) const;
  /// The floats that `floats_of` needs for each position.
  int64_t widened_size(Attention::Input input) const;

  const Target& target;
  const Attention& op;
  RunContext& run;
  int64_t items;
  int64_t queries;
  int64_t keys;
  int64_t key_heads;
  int64_t group;  ///< The query heads of each key head.
  int64_t depth;
  int64_t value_depth;

 private:
  const EvalContext& c_;
};

/// For a few queries: reads each key and value once, for all the heads that share it.
void attend_directly(const Heads& heads);

/// For many: packs a head's keys and values, and takes blocks of queries through the tile driver.
void attend_in_blocks(const Heads& heads);

}  // namespace runnel::cpu
