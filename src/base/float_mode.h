// The processor's floating-point control flags.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace runnel {

/// Sets this thread's flags, and restores them when it ends.
class FloatModeScope {
 public:
  explicit FloatModeScope(uint64_t mode) : outer_(current()) {
    if (mode != outer_) set(mode);
  }
  FloatModeScope(const FloatModeScope&) = delete;
  FloatModeScope& operator=(const FloatModeScope&) = delete;
  ~FloatModeScope() {
    if (current() != outer_) set(outer_);
  }

  // `kFlushDenormals` rounds to nearest, traps nothing, and treats denormals as zero: they can cost a hundred cycles
  // each. The exception flags that are already set stay out of `current`, so that a mode is not set for their sake.
#if defined(__x86_64__)
  static constexpr uint64_t kFlushDenormals = 0x9FC0;
  static uint64_t current() { return _mm_getcsr() & ~0x3FU; }

 private:
  static void set(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr uint64_t kFlushDenormals = 1 << 24;
  static uint64_t current() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }

 private:
  static void set(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
  static constexpr uint64_t kFlushDenormals = 0;
  static uint64_t current() { return 0; }

 private:
  static void set(uint64_t /*mode*/) {}
#endif

  uint64_t outer_;
};

}  // namespace runnel
