// Reductions, softmax and normalization. Sums are taken in a fixed order, so results repeat bit for bit.
#pragma once

#include "common.cuh"

/// Over the middle axis of [outer, size, inner]. A block's x runs along the results, and its y along the middle axis.
template <int kWidth, class T, class Combine, class Reader, class Out>
INLINE void reduce(int count, int size, Divisor inner, T identity, Combine combine, Reader read, Out out) {
  Vec<T, kWidth>* mine = shared_memory<Vec<T, kWidth>>() + threadIdx.y * blockDim.x + threadIdx.x;
  const uint32 i = (blockIdx.x * blockDim.x + threadIdx.x) * kWidth;
  await_earlier_kernels();

  auto total = splat<kWidth>(identity);
  if (i < count) {
    const int first = int(i) / inner * size * inner.value + int(i) % inner;
#pragma unroll 4
    for (int at = threadIdx.y; at < size; at += blockDim.y)
      total = apply(combine, total, read(first + at * inner.value));
  }
  for (int half = blockDim.y / 2; half > 0; half /= 2) {
    if (threadIdx.y >= half && threadIdx.y < 2 * half) *mine = total;
    __syncthreads();
    if (threadIdx.y < half) total = apply(combine, total, mine[half * blockDim.x]);
  }
  if (i < count && threadIdx.y == 0) out(i, total);
}

/// A run along the last axis, which the threads of one y share. Each keeps its first few vectors in registers.
template <int kWidth, int kKept, class Reader>
class Row {
 public:
  INLINE Row(int rows, int size, Reader read) : read_(read) {
    const int row = blockIdx.x * blockDim.y + threadIdx.y;
    first_ = min(row, rows - 1) * size;
    size_ = row < rows ? size : 0;
    await_earlier_kernels();
#pragma unroll
    for (int k = 0; k < kKept; ++k) kept_[k] = read(first_ + min(column(k), size - kWidth));
  }

  template <class Function, class Combine>
  INLINE float fold(Function function, Combine combine, float identity) const {
    float total = identity;
    visit([&](int, const Vec<float, kWidth>& x) {
#pragma unroll
      for (int lane = 0; lane < kWidth; ++lane) total = combine(total, function(x[lane]));
    });
    total = across_lanes(total, combine);
    if (blockDim.x == kWarp) return total;

    __shared__ float by_warp[kWarp];  // A row of several warps has the block to itself.
    __syncthreads();
    if (threadIdx.x % kWarp == 0) by_warp[threadIdx.x / kWarp] = total;
    __syncthreads();
    return across_lanes(threadIdx.x % kWarp < blockDim.x / kWarp ? by_warp[threadIdx.x % kWarp] : identity, combine);
  }

  template <class Function, class Out>
  INLINE void write(Function function, Out out) const {
    visit([&](int i, const Vec<float, kWidth>& x) { out(i, apply(function, x)); });
  }

 private:
  INLINE int column(int k) const { return (k * blockDim.x + threadIdx.x) * kWidth; }

  template <class Visitor>
  INLINE void visit(Visitor visitor) const {
#pragma unroll
    for (int k = 0; k < kKept; ++k) {
      if (column(k) < size_) visitor(first_ + column(k), kept_[k]);
    }
#pragma unroll 1
    for (uint32 at = column(kKept); at < size_; at += blockDim.x * kWidth) visitor(first_ + at, read_(first_ + at));
  }

  Reader read_;
  int first_;
  int size_;
  Vec<float, kWidth> kept_[kKept];
};

template <int kWidth, int kKept, class Reader, class Out>
INLINE void softmax(int rows, int size, Reader read, Out out, bool logarithm) {
  const Row<kWidth, kKept, Reader> row(rows, size, read);
  const float largest = row.fold([](float x) { return x; }, Largest(), -INFINITY);
  if (logarithm) {
    // The sum is taken less 1, so that the result of a likely class, which is near 0, keeps its digits.
    const float peaks = row.fold([&](float x) { return x - largest == 0 ? 1.F : 0.F; }, Plus(), 0);
    const float rest = row.fold([&](float x) { return x - largest == 0 ? 0 : expf(x - largest); }, Plus(), 0);
    const float shift = log1pf(rest + (peaks - 1));
    row.write([&](float x) { return x - largest - shift; }, out);
  } else {
    const float factor = 1 / row.fold([&](float x) { return expf(x - largest); }, Plus(), 0);
    row.write([&](float x) { return expf(x - largest) * factor; }, out);
  }
}

template <int kWidth, int kKept, class Reader, class Out>
INLINE void normalize(int rows, int size, Reader read, Out out, bool centre, float epsilon) {
  const Row<kWidth, kKept, Reader> row(rows, size, read);
  const float mean = centre ? row.fold([](float x) { return x; }, Plus(), 0) / size : 0;
  const float variance = row.fold([&](float x) { return (x - mean) * (x - mean); }, Plus(), 0) / size;
  const float factor = 1 / sqrtf(variance + epsilon);
  row.write([&](float x) { return (x - mean) * factor; }, out);
}
