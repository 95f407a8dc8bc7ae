// All the PTX that kernels use. The tests' emulator has its own version of this file.
#pragma once

#define INLINE __device__ __forceinline__

INLINE unsigned short to_float16_bits(float x) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

INLINE unsigned short to_bfloat16_bits(float x) {
  unsigned short bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

INLINE float from_float16_bits(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

INLINE float approximate_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// From Hopper on, a kernel starts while the one before it still runs. It may touch nothing but weights before this.
INLINE void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

INLINE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

/// Sixteen bytes, the unit in which tiles move.
using Chunk = uint4;

/// The block's dynamic shared memory.
template <class T>
INLINE T* shared_memory() {
  extern __shared__ Chunk chunks[];
  return reinterpret_cast<T*>(chunks);
}

INLINE unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

/// Starts a copy to shared memory. Unless `wanted`, it writes zeros and reads nothing.
INLINE void fetch(void* to, const void* from, bool wanted) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
               "r"(wanted ? 16 : 0)
               : "memory");
}

INLINE void end_fetch_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits for all of the block's groups of fetches but the last `kPending`.
template <int kPending>
INLINE void await_fetches() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
  __syncthreads();
}

/// Four 8x8 matrices of float16, spread over a warp.
struct Fragments {
  unsigned parts[4];
};

/// Lanes 8j to 8j + 7 give the rows of matrix j.
INLINE Fragments load_fragments(const Chunk* row) {
  Fragments f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f.parts[0]), "=r"(f.parts[1]), "=r"(f.parts[2]), "=r"(f.parts[3])
               : "r"(shared_address(row))
               : "memory");
  return f;
}

INLINE Fragments load_transposed_fragments(const Chunk* row) {
  Fragments f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f.parts[0]), "=r"(f.parts[1]), "=r"(f.parts[2]), "=r"(f.parts[3])
               : "r"(shared_address(row))
               : "memory");
  return f;
}

/// Adds the product of a 16x16 `a` and half `half` of `b`, which is 16x8. A lane's sums are those of columns
/// 2 * (lane % 4) and the next, in row lane / 4 and then in the row 8 further on.
INLINE void multiply_add(float (&sums)[4], const Fragments& a, const Fragments& b, int half) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
      "%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a.parts[0]), "r"(a.parts[1]), "r"(a.parts[2]), "r"(a.parts[3]), "r"(b.parts[2 * half]),
        "r"(b.parts[2 * half + 1]));
}

INLINE unsigned pack_halves(float low, float high) {
  unsigned packed;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(packed) : "f"(high), "f"(low));
  return packed;
}

// The blocks of a cluster run at once and can read each other's shared memory. The planner asks for that from Hopper
// on.

INLINE void await_cluster() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive.aligned;\nbarrier.cluster.wait.aligned;" ::: "memory");
#endif
}

INLINE const float* in_block(const float* shared, int block) {
#if __CUDA_ARCH__ >= 900
  asm("mapa.u64 %0, %0, %1;" : "+l"(shared) : "r"(block));
#endif
  return shared;
}
