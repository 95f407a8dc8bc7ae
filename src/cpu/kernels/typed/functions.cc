// The common functions of float64, within four units in the last place.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/typed/functions.cc"
#include <hwy/foreach_target.h>

#include <cfloat>

#include <hwy/contrib/math/math-inl.h>

#include "cpu/kernels/typed/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::typed::HWY_NAMESPACE {
namespace {

using enum Operation;
using Tag = hn::ScalableTag<double>;
using Vec = hn::Vec<Tag>;

constexpr Tag kTag;
constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(kTag));

/// Highway's functions have a range. What lies outside it goes through the C library.
template <class Inside>
HWY_INLINE Vec within(Vec x, double low, double high, const Inside& inside, double (*outside)(double)) {
  const auto is_inside = hn::And(x >= hn::Set(kTag, low), x <= hn::Set(kTag, high));
  const Vec y = inside(hn::IfThenElse(is_inside, x, hn::Set(kTag, 1)));
  if (HWY_LIKELY(hn::AllTrue(kTag, is_inside))) return y;
  std::array<double, kLanes> lanes;
  hn::StoreU(x, kTag, lanes.data());
  for (double& lane : lanes) lane = outside(lane);
  return hn::IfThenElse(is_inside, y, hn::LoadU(kTag, lanes.data()));
}

HWY_INLINE Vec exp(Vec x) {
  constexpr double kLargest = 700;
  return within(x, -kLargest, kLargest, [](Vec v) RUNNEL_INLINE { return hn::Exp(kTag, v); }, std::exp);
}

template <Operation kOperation>
HWY_INLINE Vec compute(Vec x) {
  constexpr double kLeastLogarithm = 1e-300;
  constexpr double kFlatTangent = 300;
  const Vec one = hn::Set(kTag, 1);
  switch (kOperation) {
    case kFloor: return hn::Floor(x);
    case kCeil: return hn::Ceil(x);
    case kRound: return hn::CopySign(hn::Round(x), x);  // Highway's emulation loses the sign of a zero.
    case kReciprocal: return one / x;
    case kSqrt: return hn::Sqrt(x);
    case kExp: return exp(x);
    case kLog:
      return within(x, kLeastLogarithm, DBL_MAX, [](Vec v) RUNNEL_INLINE { return hn::Log(kTag, v); }, std::log);
    case kSigmoid: return one / (one + exp(hn::Neg(x)));
    default:
      return within(x, -kFlatTangent, kFlatTangent, [](Vec v) RUNNEL_INLINE { return hn::Tanh(kTag, v); }, std::tanh);
  }
}

template <Operation kOperation>
HWY_NOINLINE void map_vectors(const double* from, double* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) hn::StoreU(compute<kOperation>(hn::LoadU(kTag, from + i)), kTag, to + i);
}

/// The last few elements go through a padded copy.
template <Operation kOperation>
bool map(const void* operands, const void* /*b*/, const void* /*c*/, void* results, int64_t count) {
  const auto* from = static_cast<const double*>(operands);
  auto* to = static_cast<double*>(results);
  const int64_t whole = count / kLanes * kLanes;
  map_vectors<kOperation>(from, to, whole);
  if (whole == count) return true;
  std::array<double, kLanes> rest;
  rest.fill(1);
  std::copy(from + whole, from + count, rest.begin());
  map_vectors<kOperation>(rest.data(), rest.data(), kLanes);
  std::copy_n(rest.begin(), count - whole, to + whole);
  return true;
}

Map float64_function(Operation operation) {
  constexpr std::array kMaps = {map<kFloor>, map<kCeil>, map<kRound>,   map<kReciprocal>, map<kSqrt>,
                                map<kExp>,   map<kLog>,  map<kSigmoid>, map<kTanh>};  // In the order of Operation.
  return operation >= kFloor ? kMaps.at(static_cast<size_t>(operation) - static_cast<size_t>(kFloor)) : nullptr;
}

void add_function_kernels(Kernels& kernels) { kernels.float64_function = float64_function; }

}  // namespace
}  // namespace runnel::cpu::typed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu::typed {
RUNNEL_EXPORT_KERNELS(add_function_kernels)
}  // namespace runnel::cpu::typed
#endif
