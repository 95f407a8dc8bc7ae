// Attention with a running softmax, so that the scores never reach device memory. A block takes some queries of one
// head through all the keys, a tile at a time.
#pragma once

#include "common.cuh"

/// [batch, positions, heads, depth], contiguous along the depth and padded with zeros to whole chunks.
template <class T>
struct Heads {
  const T* data;
  int batch_stride;
  int position_stride;
  int head_stride;

  /// Starts to copy `kRows` positions of `kChunks` chunks each, with zeros from position `end` on. A row of the tile
  /// has a spare chunk, which keeps columns off each other's banks.
  template <int kRows, int kChunks>
  INLINE void fetch_tile(Chunk* tile, int batch, int head, int first, int end) const {
    const T* from = data + batch * batch_stride + head * head_stride;
    for (int i = threadIdx.x; i < kRows * kChunks; i += blockDim.x) {
      const int position = first + i / kChunks;
      const auto* row = reinterpret_cast<const Chunk*>(from + min(position, end - 1) * position_stride);
      fetch(tile + i / kChunks * (kChunks + 1) + i % kChunks, row + i % kChunks, position < end);
    }
  }

  /// Four elements from `at` along the depth, or zeros unless they are `wanted`. Loads without branches overlap.
  INLINE Vec<float, 4> read(int batch, int head, int position, int at, bool wanted) const {
    const T* from = data + batch * batch_stride + head * head_stride + (wanted ? position * position_stride + at : 0);
    return apply([&](float x) { return wanted ? x : 0.F; }, load<4>(from));
  }
};

struct AttentionProblem {
  int queries;
  int keys;
  Divisor heads;
  Divisor heads_in_group;  ///< That share a head of keys and values.
  Divisor query_tiles;
  float scale;
  bool zero_if_all_masked;
};

/// What one block works on.
struct AttentionBlock {
  const AttentionProblem& p;
  int first_query;
  int head;
  int key_head;
  int batch;

  INLINE AttentionBlock(const AttentionProblem& problem, int queries_in_tile) : p(problem) {
    const int block = blockIdx.x;
    first_query = block % p.query_tiles * queries_in_tile;
    head = block / p.query_tiles % p.heads;
    key_head = head / p.heads_in_group;
    batch = block / p.query_tiles / p.heads;
  }

  template <class Mask>
  INLINE float score(float product, int query, int key, Mask mask) const {
    const float score = product * p.scale + mask(batch, head, min(query, p.queries - 1), min(key, p.keys - 1));
    return key < p.keys ? score : -INFINITY;
  }

  INLINE float normalizer(float total) const { return total == 0 && p.zero_if_all_masked ? 0 : 1 / total; }
  INLINE int output_row(int query) const { return (batch * p.queries + query) * p.heads.value + head; }
};

/// The largest score so far, and one lane's share of the sum of the weights.
template <bool kIsApproximate>
struct RunningSoftmax {
  float largest = -INFINITY;
  float total = 0;

  /// Gives the factor by which earlier sums shrink.
  INLINE float raise_to(float candidate) {
    const float before = largest;
    largest = fmaxf(largest, candidate);
    const float factor = power(before - reference());
    total *= factor;
    return factor;
  }

  INLINE float weigh(float score) {
    const float weight = power(score - reference());
    total += weight;
    return weight;
  }

  INLINE static float power(float x) { return kIsApproximate ? approximate_exp2(x * 1.442695041F) : expf(x); }
  INLINE float reference() const { return largest == -INFINITY ? 0 : largest; }
};

/// In float32. A warp has four queries; its lanes stand first for keys, and then for positions along the depth.
template <int kWarps, int kKeys, int kDepth, int kValueDepth, class Mask, class Out>
INLINE void attention(AttentionProblem p, Heads<float> q, Heads<float> k, Heads<float> v, Mask mask, Out out) {
  constexpr int kMine = 4;
  constexpr int kChunks = (kDepth + 3) / 4;
  constexpr int kValueChunks = (kValueDepth + 3) / 4;
  constexpr int kSums = (kValueDepth + kWarp - 1) / kWarp;
  Chunk* const shared = shared_memory<Chunk>();
  Chunk* const queries = shared;
  Chunk* const keys = queries + kWarps * kMine * (kChunks + 1);
  Chunk* const values = keys + kKeys * (kChunks + 1);
  const auto floats = [](Chunk* chunk) { return reinterpret_cast<float*>(chunk); };
  const int lane = threadIdx.x % kWarp;
  const int first_row = threadIdx.x / kWarp * kMine;
  float* const weights = floats(values + kKeys * (kValueChunks + 1)) + first_row * kKeys;

  const AttentionBlock block(p, kWarps * kMine);
  await_earlier_kernels();
  q.fetch_tile<kWarps * kMine, kChunks>(queries, block.batch, block.head, block.first_query, p.queries);
  RunningSoftmax<false> softmax[kMine];
  float sums[kMine][kSums] = {};
  for (int first_key = 0; first_key < p.keys; first_key += kKeys) {
    __syncthreads();
    k.fetch_tile<kKeys, kChunks>(keys, block.batch, block.key_head, first_key, p.keys);
    v.fetch_tile<kKeys, kValueChunks>(values, block.batch, block.key_head, first_key, p.keys);
    end_fetch_group();
    await_fetches<0>();
    if (block.first_query + first_row >= p.queries) continue;

    float scores[kMine][kKeys / kWarp] = {};
#pragma unroll 4
    for (int chunk = 0; chunk < kChunks; ++chunk) {
#pragma unroll
      for (int j = 0; j < kKeys / kWarp; ++j) {
        const auto key = load<4>(floats(keys + (j * kWarp + lane) * (kChunks + 1) + chunk));
#pragma unroll
        for (int i = 0; i < kMine; ++i) {
          scores[i][j] =
              add_products(scores[i][j], load<4>(floats(queries + (first_row + i) * (kChunks + 1) + chunk)), key);
        }
      }
    }
#pragma unroll
    for (int i = 0; i < kMine; ++i) {
      float largest = -INFINITY;
#pragma unroll
      for (int j = 0; j < kKeys / kWarp; ++j) {
        scores[i][j] = block.score(scores[i][j], block.first_query + first_row + i, first_key + j * kWarp + lane, mask);
        largest = fmaxf(largest, scores[i][j]);
      }
      const float factor = softmax[i].raise_to(across_lanes(largest, Largest()));
#pragma unroll
      for (int d = 0; d < kSums; ++d) sums[i][d] *= factor;
#pragma unroll
      for (int j = 0; j < kKeys / kWarp; ++j) weights[i * kKeys + j * kWarp + lane] = softmax[i].weigh(scores[i][j]);
    }
    __syncwarp();
#pragma unroll 4
    for (int key = 0; key < kKeys; key += 4) {
#pragma unroll
      for (int d = 0; d < kSums; ++d) {
        const int at = min(d * kWarp + lane, kValueDepth - 1);
        const auto column = by_lane<4>([&](int j) { return floats(values + (key + j) * (kValueChunks + 1))[at]; });
#pragma unroll
        for (int i = 0; i < kMine; ++i)
          sums[i][d] = add_products(sums[i][d], load<4>(weights + i * kKeys + key), column);
      }
    }
  }

#pragma unroll
  for (int i = 0; i < kMine; ++i) {
    const int query = block.first_query + first_row + i;
    const float factor = block.normalizer(across_lanes(softmax[i].total, Plus()));
#pragma unroll
    for (int d = 0; d < kSums; ++d) {
      const int at = d * kWarp + lane;
      if (query < p.queries && at < kValueDepth)
        out(block.output_row(query) * kValueDepth + at, splat<1>(sums[i][d] * factor));
    }
  }
}

/// On tensor cores. A warp has 16 queries, and its scores become the next product's operand without leaving registers.
template <int kWarps, int kKeys, int kDepth, int kValueDepth, class Mask, class Out>
INLINE void attention(AttentionProblem p, Heads<float16> q, Heads<float16> k, Heads<float16> v, Mask mask, Out out) {
  static_assert(kDepth == kValueDepth && kDepth % 16 == 0);
  constexpr int kMine = 16;
  constexpr int kChunks = kDepth / 8;
  constexpr int kStride = kChunks + 1;
  Chunk* const shared = shared_memory<Chunk>();
  const int lane = threadIdx.x % kWarp;
  const int first_row = threadIdx.x / kWarp * kMine;
  const AttentionBlock block(p, kWarps * kMine);
  const int my_query = block.first_query + first_row + lane / 4;  // And the one 8 further on.

  // Keys and then values, in two stages that take turns.
  const auto stage_at = [&](int first_key) {
    return shared + (kWarps * kMine + first_key / kKeys % 2 * 2 * kKeys) * kStride;
  };
  const auto fetch_keys = [&](int first_key) {
    k.fetch_tile<kKeys, kChunks>(stage_at(first_key), block.batch, block.key_head, first_key, p.keys);
    v.fetch_tile<kKeys, kChunks>(stage_at(first_key) + kKeys * kStride, block.batch, block.key_head, first_key, p.keys);
    end_fetch_group();
  };
  await_earlier_kernels();
  q.fetch_tile<kWarps * kMine, kChunks>(shared, block.batch, block.head, block.first_query, p.queries);
  fetch_keys(0);

  RunningSoftmax<true> softmax[2];
  float sums[kDepth / 8][4] = {};
  for (int first_key = 0; first_key < p.keys; first_key += kKeys) {
    await_fetches<0>();
    if (first_key + kKeys < p.keys) fetch_keys(first_key + kKeys);
    if (block.first_query + first_row >= p.queries) continue;
    const Chunk* keys = stage_at(first_key);
    const Chunk* values = keys + kKeys * kStride;

    float scores[kKeys / 8][4] = {};
#pragma unroll
    for (int chunk = 0; chunk < kChunks; chunk += 2) {
      const Fragments left = load_fragments(shared + (first_row + lane % 16) * kStride + chunk + lane / 16);
#pragma unroll
      for (int j = 0; j < kKeys / 16; ++j) {
        const Fragments right =
            load_fragments(keys + (16 * j + lane % 8 + lane / 16 * 8) * kStride + chunk + lane / 8 % 2);
        multiply_add(scores[2 * j], left, right, 0);
        multiply_add(scores[2 * j + 1], left, right, 1);
      }
    }
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      float largest = -INFINITY;
#pragma unroll
      for (int j = 0; j < kKeys / 4; ++j) {
        float& score = scores[j / 2][2 * i + j % 2];
        score = block.score(score, my_query + 8 * i, first_key + j / 2 * 8 + lane % 4 * 2 + j % 2, mask);
        largest = fmaxf(largest, score);
      }
      const float factor = softmax[i].raise_to(across_lanes<4>(largest, Largest()));
#pragma unroll
      for (int d = 0; d < kDepth / 4; ++d) sums[d / 2][2 * i + d % 2] *= factor;
#pragma unroll
      for (int j = 0; j < kKeys / 4; ++j) scores[j / 2][2 * i + j % 2] = softmax[i].weigh(scores[j / 2][2 * i + j % 2]);
    }
#pragma unroll
    for (int j = 0; j < kKeys / 16; ++j) {
      const float(&low)[4] = scores[2 * j];
      const float(&high)[4] = scores[2 * j + 1];
      const Fragments left{pack_halves(low[0], low[1]), pack_halves(low[2], low[3]), pack_halves(high[0], high[1]),
                           pack_halves(high[2], high[3])};
#pragma unroll
      for (int chunk = 0; chunk < kChunks; chunk += 2) {
        const Fragments right = load_transposed_fragments(values + (16 * j + lane % 16) * kStride + chunk + lane / 16);
        multiply_add(sums[chunk], left, right, 0);
        multiply_add(sums[chunk + 1], left, right, 1);
      }
    }
  }

#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const float factor = block.normalizer(across_lanes<4>(softmax[i].total, Plus()));
    if (my_query + 8 * i >= p.queries) continue;
#pragma unroll
    for (int d = 0; d < kDepth / 8; ++d) {
      out(block.output_row(my_query + 8 * i) * kDepth + 8 * d + lane % 4 * 2,
          Vec<float, 2>{sums[d][2 * i] * factor, sums[d][2 * i + 1] * factor});
    }
  }
}

/// For a few queries, as in decoding, where only the speed of reading the keys and values matters. A block has one
/// query, and shares the keys out among teams of `kLanes` lanes. A lane has four positions along the depth.
template <int kWarps, int kLanes, int kDepth, int kValueDepth, class Q, class K, class V, class Mask, class Out>
INLINE void thin_attention(AttentionProblem p, Heads<Q> q, Heads<K> k, Heads<V> v, Mask mask, Out out) {
  using Softmax = RunningSoftmax<false>;
  constexpr int kTeams = kWarps * kWarp / kLanes;
  constexpr int kAtOnce = 8;
  const int team = threadIdx.x / kLanes;
  const int at = threadIdx.x % kLanes * 4;
  const AttentionBlock block(p, 1);
  await_earlier_kernels();
  const auto query = q.read(block.batch, block.head, block.first_query, at, at < kDepth);

  Softmax softmax;
  auto sums = splat<4>(0.F);
  for (int first_key = 0; first_key < p.keys; first_key += kTeams * kAtOnce) {
    const auto key_at = [&](int j) { return first_key + j * kTeams + team; };
    Vec<float, 4> keys[kAtOnce];
    Vec<float, 4> values[kAtOnce];
#pragma unroll
    for (int j = 0; j < kAtOnce; ++j) {
      keys[j] = k.read(block.batch, block.key_head, key_at(j), at, key_at(j) < p.keys && at < kDepth);
      values[j] = v.read(block.batch, block.key_head, key_at(j), at, key_at(j) < p.keys && at < kValueDepth);
    }
    float scores[kAtOnce];
    float largest = -INFINITY;
#pragma unroll
    for (int j = 0; j < kAtOnce; ++j) {
      const float product = across_lanes<kLanes>(add_products(0.F, query, keys[j]), Plus());
      scores[j] = block.score(product, block.first_query, key_at(j), mask);
      largest = fmaxf(largest, scores[j]);
    }
    const float factor = softmax.raise_to(largest);
    sums = apply([&](float sum) { return sum * factor; }, sums);
#pragma unroll
    for (int j = 0; j < kAtOnce; ++j) {
      const float weight = softmax.weigh(scores[j]);
      sums = apply([&](float sum, float value) { return fmaf(weight, value, sum); }, sums, values[j]);
    }
  }

  float* const team_sums = shared_memory<float>();
  Softmax* const teams = reinterpret_cast<Softmax*>(team_sums + kTeams * kLanes * 4);
  store(team_sums + threadIdx.x * 4, sums);
  if (at == 0) teams[team] = softmax;
  __syncthreads();
  if (threadIdx.x >= kValueDepth) return;
  Softmax all;
  for (int i = 0; i < kTeams; ++i) all.largest = fmaxf(all.largest, teams[i].largest);
  float sum = 0;
  for (int i = 0; i < kTeams; ++i) {
    const float share = Softmax::power(teams[i].largest - all.reference());
    all.total += share * teams[i].total;
    sum += share * team_sums[i * kLanes * 4 + threadIdx.x];
  }
  out(block.output_row(block.first_query) * kValueDepth + threadIdx.x, splat<1>(sum * block.normalizer(all.total)));
}
