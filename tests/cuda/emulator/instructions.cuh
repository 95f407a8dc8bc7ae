// src/cuda/kernels/instructions.cuh and CUDA's built-ins, for the host. Layouts are those of NVIDIA's PTX manual.
#pragma once

#include "machine.h"

#define INLINE inline
#define __global__
#define __shared__ static
#define __launch_bounds__(threads)
#define threadIdx machine->thread->index
#define blockIdx machine->thread->block_index
#define blockDim machine->thread->block_size
#define gridDim machine->thread->grid_size

static const emulator::Machine* machine;

// What follows the kernel in its file.

template <class... Parameters>
constexpr unsigned count_parameters(void (*)(Parameters...)) {
  return sizeof...(Parameters);
}

template <class... Parameters>
void call_with_words(void (*kernel)(Parameters...), const unsigned long long* word) {
  // Braces fix the order in which arguments are evaluated.
  struct Call {
    Call(void (*function)(Parameters...), Parameters... arguments) { function(arguments...); }
  } call{kernel, *reinterpret_cast<const Parameters*>(word++)...};
}

#define EXPORT_KERNEL                                                                                   \
  extern "C" __attribute__((visibility("default"))) const emulator::Kernel emulated_kernel{             \
      count_parameters(kernel), [](const emulator::Machine* running, const unsigned long long* words) { \
        machine = running;                                                                              \
        call_with_words(kernel, words);                                                                 \
      }};

// Arithmetic.

#define FROM_LIBM(name)                                         \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }  \
  inline float name##f(float x) { return __builtin_##name##f(x); }
#define FROM_LIBM_OF_TWO(name)                                              \
  inline float name(float a, float b) { return __builtin_##name##f(a, b); } \
  inline double name(double a, double b) { return __builtin_##name(a, b); } \
  inline float name##f(float a, float b) { return __builtin_##name##f(a, b); }

// clang-format off
FROM_LIBM(fabs) FROM_LIBM(floor) FROM_LIBM(ceil) FROM_LIBM(rint) FROM_LIBM(sqrt) FROM_LIBM(erf)
FROM_LIBM(exp) FROM_LIBM(expm1) FROM_LIBM(log) FROM_LIBM(log1p)
FROM_LIBM(sin) FROM_LIBM(cos) FROM_LIBM(tan) FROM_LIBM(asin) FROM_LIBM(acos) FROM_LIBM(atan)
FROM_LIBM(sinh) FROM_LIBM(cosh) FROM_LIBM(tanh) FROM_LIBM(asinh) FROM_LIBM(acosh) FROM_LIBM(atanh)
FROM_LIBM_OF_TWO(pow) FROM_LIBM_OF_TWO(fmod) FROM_LIBM_OF_TWO(fmax) FROM_LIBM_OF_TWO(copysign)

inline float fmaf(float a, float b, float c) { return double(a) * b + c; }
// clang-format on
inline float __fmul_rn(float a, float b) { return a * b; }
inline int min(int a, int b) { return a < b ? a : b; }
inline float approximate_exp2(float x) { return __builtin_exp2f(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned long long>(a) * b >> 32; }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }

inline unsigned short to_float16_bits(float x) {
  const float size = fabs(x);
  const unsigned sign = __builtin_bit_cast(unsigned, x) >> 16 & 0x8000;
  if (!(size < 65520)) return sign | (x != x ? 0x7fff : 0x7c00);
  const int exponent = size < 0x1p-14F ? -14 : __builtin_ilogbf(size);
  return sign | ((exponent + 14 << 10) + int(rint(__builtin_ldexpf(size, 10 - exponent))));
}

inline float from_float16_bits(unsigned short bits) {
  const unsigned sign = (bits & 0x8000U) << 16;
  const unsigned rest = (bits & 0x7fffU) << 13;
  if ((bits & 0x7c00) == 0x7c00) return __uint_as_float(sign | 0x7f800000 | rest);
  return __uint_as_float(sign | rest) * 0x1p112F;
}

inline unsigned short to_bfloat16_bits(float x) {
  const unsigned bits = __builtin_bit_cast(unsigned, x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

inline unsigned pack_halves(float low, float high) { return to_float16_bits(low) | to_float16_bits(high) << 16; }

// Memory and barriers.

struct alignas(16) Chunk {
  char bytes[16];
};

template <class T>
T* shared_memory() {
  return reinterpret_cast<T*>(machine->thread->shared);
}

inline void __syncwarp() { machine->synchronize(emulator::Scope::kWarp); }
inline void __syncthreads() { machine->synchronize(emulator::Scope::kBlock); }
inline void await_cluster() { machine->synchronize(emulator::Scope::kCluster); }
inline void await_earlier_kernels() {}
inline void prefetch(const void*) {}
inline void fetch(void* to, const void* from, bool wanted) { machine->fetch(to, wanted ? from : nullptr); }
inline void end_fetch_group() { machine->end_fetch_group(); }

template <int kPending>
void await_fetches() {
  machine->await_fetches(kPending);
  __syncthreads();
}

inline const float* in_block(const float* shared, int block) {
  return shared + (block - int(blockIdx.y)) * int(machine->thread->shared_stride / sizeof(float));
}

// What a warp does together.

inline int my_lane() { return (threadIdx.y * blockDim.x + threadIdx.x) % 32; }

/// Gives a function from a lane to its value.
template <class T>
auto exchange(const T& mine) {
  const char* values = machine->exchange(&mine, sizeof(T));
  return
      [values](int lane) -> const T& { return *reinterpret_cast<const T*>(values + lane * emulator::kExchangeBytes); };
}

inline float __shfl_xor_sync(unsigned, float x, int distance) { return exchange(x)(my_lane() ^ distance); }

struct Fragments {
  unsigned parts[4];
};

/// A lane gets two neighbours of row lane / 4 of each matrix.
inline Fragments load_matrices(const Chunk* my_row, bool transposed) {
  const auto rows = exchange(*my_row);
  const int lane = my_lane();
  Fragments fragments;
  for (int matrix = 0; matrix < 4; ++matrix) {
    const auto at = [&](int row, int column) {
      return reinterpret_cast<const unsigned short*>(
          &rows(8 * matrix + (transposed ? column : row)))[transposed ? row : column];
    };
    fragments.parts[matrix] = at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16;
  }
  return fragments;
}

inline Fragments load_fragments(const Chunk* row) { return load_matrices(row, false); }
inline Fragments load_transposed_fragments(const Chunk* row) { return load_matrices(row, true); }

inline void multiply_add(float (&sums)[4], const Fragments& a, const Fragments& b, int half) {
  struct Operands {
    float a[4][2];
    float b[2][2];
  } mine;
  for (int i = 0; i < 8; ++i) mine.a[i / 2][i % 2] = from_float16_bits(a.parts[i / 2] >> i % 2 * 16);
  for (int i = 0; i < 4; ++i) mine.b[i / 2][i % 2] = from_float16_bits(b.parts[2 * half + i / 2] >> i % 2 * 16);
  const auto of = exchange(mine);
  const int lane = my_lane();
  for (int i = 0; i < 4; ++i) {
    const int row = lane / 4 + i / 2 * 8;
    const int column = lane % 4 * 2 + i % 2;
    for (int k = 0; k < 16; ++k) {
      sums[i] += of(row % 8 * 4 + k % 8 / 2).a[row / 8 + k / 8 * 2][k % 2] * of(column * 4 + k % 8 / 2).b[k / 8][k % 2];
    }
  }
}
