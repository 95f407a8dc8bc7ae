// Matrix products and convolutions, as A B' with both operands contiguous along the depth of the sum.
//
// A row of A is the window of one output pixel, gathered on the way to shared memory. At batch 1 there are too few
// tiles to fill a GPU, so the depth is shared out too: among a block's warps, and among the blocks of a cluster.
#pragma once

#include "window.cuh"

struct Problem {
  int rows;
  int columns;
  int depth;
  Divisor channels;  ///< The depth of one tap: a whole number of chunks.
  int a_stride;      ///< From pixel to pixel.
  int b_stride;
  int out_stride;
  int out_batch_stride;
  bool b_is_weight;
};

constexpr int kChunksInRow = 8;
constexpr int kWarpRows = 32;
constexpr int kWarpColumns = 32;
constexpr int kMostSplits = 8;

/// A row of a tile spans all the banks, so its chunks are permuted to keep a column's apart.
INLINE int tile_index(int row, int chunk) { return row * kChunksInRow + (chunk ^ row % kChunksInRow); }

/// One warp's sums. `add` takes two chunks of depth from tiles that start at the warp's first row and column.
template <class T>
struct WarpTile;

template <>
struct WarpTile<float16> {
  float sums[kWarpRows / 16][kWarpColumns / 8][4] = {};

  INLINE void add(const Chunk* a, const Chunk* b, int chunk) {
    const int lane = threadIdx.x % kWarp;
    Fragments left[kWarpRows / 16];
#pragma unroll
    for (int i = 0; i < kWarpRows / 16; ++i)
      left[i] = load_fragments(a + tile_index(16 * i + lane % 16, chunk + lane / 16));
#pragma unroll
    for (int j = 0; j < kWarpColumns / 16; ++j) {
      const Fragments right = load_fragments(b + tile_index(16 * j + lane % 8 + lane / 16 * 8, chunk + lane / 8 % 2));
#pragma unroll
      for (int i = 0; i < kWarpRows / 16; ++i) {
        multiply_add(sums[i][2 * j], left[i], right, 0);
        multiply_add(sums[i][2 * j + 1], left[i], right, 1);
      }
    }
  }

  INLINE void save(float* to, int stride) const {
    const int lane = threadIdx.x % kWarp;
#pragma unroll
    for (int i = 0; i < kWarpRows / 8; ++i) {
#pragma unroll
      for (int j = 0; j < kWarpColumns / 8; ++j) {
        const float* pair = &sums[i / 2][j][i % 2 * 2];
        store(to + (8 * i + lane / 4) * stride + 8 * j + lane % 4 * 2, Vec<float, 2>{pair[0], pair[1]});
      }
    }
  }
};

template <>
struct WarpTile<float> {
  float sums[kWarpRows / 4][kWarpColumns / 8] = {};

  // Lanes form a grid of 4 by 8. Each quad is a square of it, so that its 16-byte loads are served in pairs.
  INLINE static int lane_row() { return threadIdx.x / 2 % 2 + threadIdx.x / 16 % 2 * 2; }
  INLINE static int lane_column() { return threadIdx.x % 2 + threadIdx.x / 4 % 4 * 2; }

  INLINE void add(const Chunk* a, const Chunk* b, int first_chunk) {
    const auto read = [](const Chunk* from) { return load<4>(reinterpret_cast<const float*>(from)); };
#pragma unroll
    for (int chunk = 0; chunk < 2; ++chunk) {
      Vec<float, 4> left[kWarpRows / 4];
#pragma unroll
      for (int i = 0; i < kWarpRows / 4; ++i) left[i] = read(a + tile_index(4 * i + lane_row(), first_chunk + chunk));
#pragma unroll
      for (int j = 0; j < kWarpColumns / 8; ++j) {
        const Vec<float, 4> right = read(b + tile_index(8 * j + lane_column(), first_chunk + chunk));
#pragma unroll
        for (int i = 0; i < kWarpRows / 4; ++i) sums[i][j] = add_products(sums[i][j], left[i], right);
      }
    }
  }

  INLINE void save(float* to, int stride) const {
#pragma unroll
    for (int i = 0; i < kWarpRows / 4; ++i) {
#pragma unroll
      for (int j = 0; j < kWarpColumns / 8; ++j) to[(4 * i + lane_row()) * stride + 8 * j + lane_column()] = sums[i][j];
    }
  }
};

template <int kRows_, int kColumns_, int kSlices_, int kStages_, bool kIsSplit_>
struct Tiling {
  static constexpr int kRows = kRows_;
  static constexpr int kColumns = kColumns_;
  static constexpr int kSlices = kSlices_;  ///< The warps that share the depth of one part of the tile.
  static constexpr int kStages = kStages_;
  static constexpr bool kIsSplit = kIsSplit_;  ///< Whether the blocks along y share it too.

  static constexpr int kWarpsInSlice = kRows / kWarpRows * (kColumns / kWarpColumns);
  static constexpr int kThreads = kWarp * kWarpsInSlice * kSlices;
  static constexpr int kSumsStride = kColumns + 8;
};

/// Adds up the slices' sums, which lie in the shared memory of each block of the cluster, and writes the results.
template <class Tile, int kWidth, class Out>
INLINE void finish_tile(const float* sums, int rows, int columns, int first, int out_stride, Out out) {
  constexpr int kVectorsInRow = Tile::kColumns / kWidth;
  constexpr int kVectors = Tile::kRows * kVectorsInRow;
  constexpr int kAtOnce = Tile::kIsSplit ? 1 : (kVectors / Tile::kThreads < 4 ? kVectors / Tile::kThreads : 4);
  const int splits = Tile::kIsSplit ? gridDim.y : 1;

  // Positions past the edge repeat the last one inside, so that no load waits behind a branch.
  const auto row_of = [&](int vector) { return min(vector / kVectorsInRow, rows - 1); };
  const auto column_of = [&](int vector) { return min(vector % kVectorsInRow * kWidth, columns - kWidth); };
  const auto position = [&](int vector) { return first + row_of(vector) * out_stride + column_of(vector); };
  const auto finished = [&](int vector) {
    auto total = splat<kWidth>(0.F);
#pragma unroll
    for (int block = 0; block < (Tile::kIsSplit ? kMostSplits : 1); ++block) {
      const float* from = (Tile::kIsSplit ? in_block(sums, min(block, splits - 1)) : sums) +
                          row_of(vector) * Tile::kSumsStride + column_of(vector);
#pragma unroll
      for (int slice = 0; slice < Tile::kSlices; ++slice) {
        const auto part =
            block < splits ? load<kWidth>(from + slice * Tile::kRows * Tile::kSumsStride) : splat<kWidth>(0.F);
        total = apply(Plus(), total, part);
      }
    }
    return out.finish(position(vector), total);
  };

  const int begin = Tile::kIsSplit ? blockIdx.y * kVectors / splits : 0;
  const int end = Tile::kIsSplit ? (blockIdx.y + 1) * kVectors / splits : kVectors;
#pragma unroll 1
  for (int start = begin + threadIdx.x; start < end; start += kAtOnce * Tile::kThreads) {
    decltype(finished(0)) values[kAtOnce];
#pragma unroll
    for (int k = 0; k < kAtOnce; ++k) values[k] = finished(start + k * Tile::kThreads);
#pragma unroll
    for (int k = 0; k < kAtOnce; ++k) {
      const int vector = start + k * Tile::kThreads;
      if (vector / kVectorsInRow < rows && vector % kVectorsInRow * kWidth < columns)
        out.put(position(vector), values[k]);
    }
  }
}

/// `a_of` and `b_of` give the operands of one product of the batch.
template <class T, class Tile, int kWidth, int kRank, class A, class B, class Out>
INLINE void product(Problem p, Divisor row_tiles, Divisor column_tiles, Window<kRank> window, A a_of, B b_of, Out out) {
  constexpr int kChunk = sizeof(Chunk) / sizeof(T);
  constexpr int kStepDepth = kChunk * kChunksInRow;
  constexpr int kRowsAtOnce = Tile::kThreads / kChunksInRow;
  constexpr int kStageSize = (Tile::kRows + Tile::kColumns) * kChunksInRow;
  constexpr int kAhead = Tile::kStages - 1;
  Chunk* const shared = shared_memory<Chunk>();

  const int tile = blockIdx.x;
  const int first_column = tile % column_tiles * Tile::kColumns;
  const int first_row = tile / column_tiles % row_tiles * Tile::kRows;
  const int batch = tile / column_tiles / row_tiles;
  const int all_steps = (p.depth - 1) / kStepDepth + 1;
  const int first_step = Tile::kIsSplit ? all_steps * blockIdx.y / gridDim.y : 0;
  const int steps = Tile::kIsSplit ? all_steps * (blockIdx.y + 1) / gridDim.y - first_step : all_steps;

  // A thread fetches one chunk of every few rows. Rows past the edge repeat the last, and their sums are dropped.
  const int my_chunk = threadIdx.x % kChunksInRow;
  const int my_row = threadIdx.x / kChunksInRow;
  const T* const a = a_of(batch);
  const T* b_rows[Tile::kColumns / kRowsAtOnce];
  typename Window<kRank>::Point corners[Tile::kRows / kRowsAtOnce];
#pragma unroll
  for (int j = 0; j < Tile::kColumns / kRowsAtOnce; ++j) {
    b_rows[j] = b_of(batch) + min(first_column + my_row + j * kRowsAtOnce, p.columns - 1) * p.b_stride;
  }
#pragma unroll
  for (int i = 0; i < Tile::kRows / kRowsAtOnce; ++i) {
    corners[i] = window.corner(min(first_row + my_row + i * kRowsAtOnce, p.rows - 1));
  }

  const auto depth_at = [&](int step) { return (first_step + step) * kStepDepth + my_chunk * kChunk; };
  const auto fetch_a = [&](int step) {
    Chunk* to = shared + step % Tile::kStages * kStageSize + tile_index(my_row, my_chunk);
    const int k = depth_at(step);
    const auto tap = window.tap(kRank > 0 ? k / p.channels : 0);
    const int channel = kRank > 0 ? k % p.channels : k;
#pragma unroll
    for (int i = 0; i < Tile::kRows / kRowsAtOnce; ++i) {
      const bool wanted = k < p.depth && window.is_inside(corners[i], tap);
      const int from = wanted ? (corners[i].pixel + tap.pixel) * p.a_stride + channel : 0;
      fetch(to + i * Tile::kThreads, a + from, wanted);
    }
  };
  const auto fetch_b = [&](int step) {
    Chunk* to = shared + step % Tile::kStages * kStageSize + tile_index(Tile::kRows + my_row, my_chunk);
    const int k = depth_at(step);
#pragma unroll
    for (int j = 0; j < Tile::kColumns / kRowsAtOnce; ++j) {
      fetch(to + j * Tile::kThreads, b_rows[j] + (k < p.depth ? k : 0), k < p.depth);
    }
  };

  // Weights come from device memory while the kernel before this one is still at work.
  if (!p.b_is_weight) await_earlier_kernels();
  for (int step = 0; step < min(kAhead, steps); ++step) fetch_b(step);
  if (p.b_is_weight) {
    for (int step = kAhead + my_chunk; first_row == 0 && step < steps; step += kChunksInRow) {
      for (const T* row : b_rows) prefetch(row + (first_step + step) * kStepDepth);
    }
    await_earlier_kernels();
  }
  for (int step = 0; step < kAhead; ++step) {
    if (step < steps) fetch_a(step);
    end_fetch_group();
  }

  const int warp = threadIdx.x / kWarp;
  const int slice = warp / Tile::kWarpsInSlice;
  const int warp_row = warp % (Tile::kRows / kWarpRows) * kWarpRows;
  const int warp_column = warp % Tile::kWarpsInSlice / (Tile::kRows / kWarpRows) * kWarpColumns;
  WarpTile<T> mine;
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    await_fetches<kAhead - 1>();
    if (step + kAhead < steps) {
      fetch_a(step + kAhead);
      fetch_b(step + kAhead);
    }
    end_fetch_group();
    const Chunk* stage = shared + step % Tile::kStages * kStageSize;
#pragma unroll
    for (int pair = 0; pair < kChunksInRow / 2; pair += Tile::kSlices) {
      mine.add(stage + warp_row * kChunksInRow, stage + (Tile::kRows + warp_column) * kChunksInRow, 2 * (pair + slice));
    }
  }

  await_fetches<0>();
  float* sums = reinterpret_cast<float*>(shared);
  mine.save(sums + (slice * Tile::kRows + warp_row) * Tile::kSumsStride + warp_column, Tile::kSumsStride);
  Tile::kIsSplit ? await_cluster() : __syncthreads();
  const int first = batch * p.out_batch_stride + first_row * p.out_stride + first_column;
  finish_tile<Tile, kWidth>(sums, p.rows - first_row, p.columns - first_column, first, p.out_stride, out);
  if (Tile::kIsSplit) await_cluster();  // Others may still be reading this block's sums.
}

/// For at most `kRows` rows, where only the speed of reading B matters. A warp makes one column.
template <class T, int kRows, class Out>
INLINE void thin_product(Problem p, const T* a, const T* b, Out out) {
  constexpr int kChunk = sizeof(Chunk) / sizeof(T);
  constexpr int kLine = 128 / sizeof(T);
  const int lane = threadIdx.x;
  const int column = blockIdx.x * blockDim.y + threadIdx.y;
  b += min(column, p.columns - 1) * p.b_stride;
  for (int k = lane * kLine; p.b_is_weight && k < p.depth; k += kWarp * kLine) prefetch(b + k);
  await_earlier_kernels();

  float sums[kRows] = {};
#pragma unroll 4
  for (int k = lane * kChunk; k < p.depth; k += kWarp * kChunk) {
    const auto weights = load<kChunk>(b + k);
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      sums[row] = add_products(sums[row], load<kChunk>(a + min(row, p.rows - 1) * p.a_stride + k), weights);
    }
  }
  float mine = 0;
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
    const float total = across_lanes(sums[row], Plus());
    if (lane == row) mine = total;
  }
  if (lane < p.rows && column < p.columns) out(lane * p.out_stride + column, splat<1>(mine));
}
