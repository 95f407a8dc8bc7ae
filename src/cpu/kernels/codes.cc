// What is done to codes besides multiplying them.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/codes.cc"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <limits>

#include "cpu/kernels/codes-inl.h"
#include "cpu/kernels/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

/// Calls `body(first, tag)` for vectors of bytes that cover `count`, the widest that fit. The last may overlap the one
/// before, so doing an element twice must do no harm.
template <size_t kMost = hn::MaxLanes(hn::ScalableTag<uint8_t>()), class Body>
HWY_INLINE void cover_bytes(int64_t count, const Body& body) {
  constexpr auto kCount = static_cast<int64_t>(kMost);
  if constexpr (kMost > 1) {
    if (count < kCount) return cover_bytes<(kMost > 8 ? kMost / 2 : 1)>(count, body);
  }
  for (int64_t first = 0; first < count; first += kCount) {
    body(std::min(first, count - kCount), hn::CappedTag<uint8_t, kMost>());
  }
}

void copy_codes(ConstCodeRows from, CodeRows to, Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    cover_bytes(extent.columns, [&](int64_t i, auto tag) RUNNEL_INLINE {
      hn::StoreU(hn::LoadU(tag, from.row(row) + i), tag, to.row(row) + i);
    });
  }
}

void flip_codes(const uint8_t* from, uint8_t* to, int64_t count) {
  cover_bytes(count, [=](int64_t i, auto tag) RUNNEL_INLINE {
    hn::StoreU(hn::Xor(hn::LoadU(tag, from + i), hn::Set(tag, 0x80)), tag, to + i);
  });
}

void maximize_codes(ConstCodeRows from, CodeRows to, Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    cover_bytes(extent.columns, [&](int64_t i, auto tag) RUNNEL_INLINE {
      hn::StoreU(hn::Max(hn::LoadU(tag, from.row(row) + i), hn::LoadU(tag, to.row(row) + i)), tag, to.row(row) + i);
    });
  }
}

void interleave_codes(const std::array<const uint8_t*, 4>& from, uint8_t* to, int64_t count) {
  cover_bytes(count, [from, to](int64_t i, auto tag) RUNNEL_INLINE {
    hn::StoreInterleaved4(hn::LoadU(tag, from[0] + i), hn::LoadU(tag, from[1] + i), hn::LoadU(tag, from[2] + i),
                          hn::LoadU(tag, from[3] + i), tag, to + 4 * i);
  });
}

/// Returns how many it has done. A byte shuffle looks up sixteen entries, and the high bits pick among the results.
HWY_INLINE int64_t recode_vectors([[maybe_unused]] const uint8_t* table, [[maybe_unused]] const uint8_t* from,
                                  [[maybe_unused]] uint8_t* to, [[maybe_unused]] int64_t count) {
  int64_t done = 0;
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  const hn::ScalableTag<uint8_t> tag;
  for (constexpr auto kCount = static_cast<int64_t>(hn::MaxLanes(tag)); done + kCount <= count; done += kCount) {
    const auto codes = hn::LoadU(tag, from + done);
    const auto low_bits = hn::And(codes, hn::Set(tag, 15));
    hn::Vec<decltype(tag)> found[16];
    RUNNEL_UNROLL for (int i = 0; i < 16; ++i) found[i] =
        hn::TableLookupBytes(hn::LoadDup128(tag, table + 16 * i), low_bits);
    RUNNEL_UNROLL for (int step = 1; step < 16; step *= 2) {
      const auto is_upper = hn::TestBit(codes, hn::Set(tag, 16 * step));
      RUNNEL_UNROLL for (int i = 0; i < 16; i += 2 * step) found[i] =
          hn::IfThenElse(is_upper, found[i + step], found[i]);
    }
    hn::StoreU(found[0], tag, to + done);
  }
#endif
  return done;
}

void recode(const uint8_t* table, ConstCodeRows from, CodeRows to, Extent extent) {
  extent = extent.merged_for(from, to);
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* codes = from.row(row);
    uint8_t* results = to.row(row);
    for (int64_t i = recode_vectors(table, codes, results, extent.columns); i < extent.columns; ++i) {
      results[i] = table[codes[i]];
    }
  }
}

#if HWY_TARGET == HWY_AVX3

/// With VBMI, one permutation looks up 128 entries. Assembly keeps the compiler from using that extension elsewhere.
void recode_by_halves(const uint8_t* table, ConstCodeRows from, CodeRows to, Extent extent) {
  const hn::ScalableTag<uint8_t> tag;
  constexpr auto kCount = static_cast<int64_t>(hn::MaxLanes(tag));
  const auto look_up = [&](auto codes, const uint8_t* half) RUNNEL_INLINE {
    asm("vpermi2b %2, %1, %0"
        : "+v"(codes.raw)
        : "v"(hn::LoadU(tag, half).raw), "v"(hn::LoadU(tag, half + kCount).raw));
    return codes;
  };
  extent = extent.merged_for(from, to);
  for (int64_t row = 0; row < extent.rows; ++row) {
    for (int64_t i = 0; i < extent.columns; i += kCount) {
      const auto present = hn::FirstN(tag, std::min(extent.columns - i, kCount));
      const auto codes = hn::MaskedLoad(present, tag, from.row(row) + i);
      const auto is_upper = hn::TestBit(codes, hn::Set(tag, 128));
      hn::BlendedStore(hn::IfThenElse(is_upper, look_up(codes, table + 2 * kCount), look_up(codes, table)), present,
                       tag, to.row(row) + i);
    }
  }
}

#endif

template <class Body>
HWY_INLINE void with_code_type(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::kUint8: return body(uint8_t{});
    case DType::kInt8: return body(int8_t{});
    case DType::kUint16: return body(uint16_t{});
    default: return body(int16_t{});
  }
}

void decode(const Coding& coding, const void* from, float* to, int64_t count) {
  const Vec scale = splat(coding.scale);
  const Ints zero_point = splat_int(coding.zero_point);
  with_code_type(coding.dtype, [&]<class Code>(Code /*type*/) RUNNEL_INLINE {
    for_each_vector(count, [&](int64_t i, auto lanes) RUNNEL_INLINE {
      lanes.store(to_floats(load_codes(static_cast<const Code*>(from) + i, lanes) - zero_point) * scale, to + i);
    });
  });
}

void encode(const Coding& coding, const float* from, void* to, int64_t count) {
  const Vec scale = splat(coding.scale);
  with_code_type(coding.dtype, [&]<class Code>(Code /*type*/) RUNNEL_INLINE {
    const auto steps = [&](int32_t code) { return static_cast<float>(code - coding.zero_point); };
    const Rounding round({steps(std::numeric_limits<Code>::min()), steps(std::numeric_limits<Code>::max())},
                         coding.zero_point);
    for_each_vector(count, [&](int64_t i, auto lanes) RUNNEL_INLINE {
      store_codes(round.codes(lanes.load(from + i) / scale), static_cast<Code*>(to) + i, lanes);
    });
  });
}

void add_code_kernels(Kernels& kernels) {
  kernels.copy_codes = copy_codes;
  kernels.transpose_codes = transpose<uint8_t>;
  kernels.interleave_codes = interleave_codes;
  kernels.flip_codes = flip_codes;
  kernels.maximize_codes = maximize_codes;
  kernels.recode = recode;
#if HWY_TARGET == HWY_AVX3
  if (has_dot_products(kernels.isa) && __builtin_cpu_supports("avx512vbmi")) kernels.recode = recode_by_halves;
#endif
  kernels.decode = decode;
  kernels.encode = encode;
}

}  // namespace
}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
RUNNEL_EXPORT_KERNELS(add_code_kernels)
}  // namespace runnel::cpu
#endif
