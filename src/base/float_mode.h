// The processor's floating-point control flags.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace runnel {

/// Sets this thread's mode, and restores it when it ends. Exception flags that were raised before stay raised.
class FloatModeScope {
 public:
  explicit FloatModeScope(uint64_t mode) : outer_(read()) {
    if (mode != (outer_ & ~kRaised)) write(mode);
  }
  FloatModeScope(const FloatModeScope&) = delete;
  FloatModeScope& operator=(const FloatModeScope&) = delete;
  ~FloatModeScope() {
    if (current() != (outer_ & ~kRaised)) write(outer_);
  }

  static uint64_t current() { return read() & ~kRaised; }

  // Both modes round to nearest and trap nothing. `kFlushDenormals` also treats denormals as zero: they can cost a
  // hundred cycles each.
#if defined(__x86_64__)
  static constexpr uint64_t kStandard = 0x1F80;
  static constexpr uint64_t kFlushDenormals = 0x9FC0;

 private:
  static constexpr uint64_t kRaised = 0x3F;  // The exception flags, which share the mode's register.
  static uint64_t read() { return _mm_getcsr(); }
  static void write(uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
  static constexpr uint64_t kStandard = 0;
  static constexpr uint64_t kFlushDenormals = 1 << 24;

 private:
  static constexpr uint64_t kRaised = 0;
  static uint64_t read() {
    uint64_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void write(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
  static constexpr uint64_t kStandard = 0;
  static constexpr uint64_t kFlushDenormals = 0;

 private:
  static constexpr uint64_t kRaised = 0;
  static uint64_t read() { return 0; }
  static void write(uint64_t /*bits*/) {}
#endif

  uint64_t outer_;
};

}  // namespace runnel
