#include "base/elements.h"

#include <algorithm>

#include "base/convert.h"
#include "base/error.h"
#include "base/narrow_float.h"

namespace runnel {
namespace {

/// Calls `body<T>()` with the C++ type of a number that has one, and tells whether it has.
template <class Body>
bool with_native_type(DType dtype, const Body& body) {
  const auto attempt = [&]<class... Types>() {
    return ((dtype == kDTypeOf<Types> && (body.template operator()<Types>(), true)) || ...);
  };
  return attempt
      .template operator()<float, int64_t, int32_t, double, int8_t, uint8_t, int16_t, uint16_t, uint32_t, uint64_t>();
}

template <class Stored, class T, class Decode>
void load_each(const std::byte* from, int64_t stride, std::span<T> to, const Decode& decode) {
  const auto* stored = reinterpret_cast<const Stored*>(from);
  if (stride == 1) {
    std::transform(stored, stored + to.size(), to.begin(), decode);  // Apart, so that it is vectorized.
    return;
  }
  for (int64_t i = 0; i < std::ssize(to); ++i) to[i] = decode(stored[i * stride]);
}

template <class Stored, class T, class Encode>
void store_each(std::span<const T> from, std::byte* to, const Encode& encode) {
  auto* stored = reinterpret_cast<Stored*>(to);
  for (size_t i = 0; i < from.size(); ++i) stored[i] = static_cast<Stored>(encode(from[i]));
}

}  // namespace

template <Wide T>
void load_elements(DType dtype, const std::byte* from, int64_t stride, std::span<T> to) {
  const auto native = [&]<class Stored>() {
    load_each<Stored>(from, stride, to, [](Stored value) { return convert<T>(value); });
  };
  if (with_native_type(dtype, native)) return;
  require(is_number_or_bool(dtype), "expected numbers, found {}", dtype);

  if (dtype == DType::kBool) {
    load_each<uint8_t>(from, stride, to, [](uint8_t value) { return static_cast<T>(value != 0); });
  } else if (is_float(dtype)) {
    const auto decode = [values = narrow_float_values(dtype)](uint16_t bits) { return convert<T>(values[bits]); };
    is_half(dtype) ? load_each<uint16_t>(from, stride, to, decode) : load_each<uint8_t>(from, stride, to, decode);
  } else {
    const int range = 1 << bit_width(dtype);
    const int sign = family_of(dtype) == TypeFamily::kSigned ? range / 2 : 0;
    load_each<uint8_t>(from, stride, to, [=](int bits) { return static_cast<T>(((bits % range) ^ sign) - sign); });
  }
}

template <Wide T>
void store_elements(std::span<const T> from, DType dtype, std::byte* to) {
  const auto native = [&]<class Stored>() {
    store_each<Stored>(from, to, [](T value) { return convert<Stored>(value); });
  };
  if (with_native_type(dtype, native)) return;
  require(is_number_or_bool(dtype), "cannot store numbers as {}", dtype);

  if (dtype == DType::kBool) {
    store_each<uint8_t>(from, to, [](T value) { return value != 0; });
  } else if (is_float(dtype)) {
    const auto encode = [=](T value) { return encode_narrow_float(dtype, static_cast<double>(value)); };
    is_half(dtype) ? store_each<uint16_t>(from, to, encode) : store_each<uint8_t>(from, to, encode);
  } else {
    const int64_t mask = (1 << bit_width(dtype)) - 1;
    store_each<uint8_t>(from, to, [=](T value) { return convert<int64_t>(value) & mask; });
  }
}

template <Wide T>
std::vector<T> widen(const Tensor& tensor) {
  const Tensor dense = tensor.dense();
  std::vector<T> values(dense.size());
  load_elements<T>(dense.dtype(), dense.data(), 1, values);
  return values;
}

template <Wide T>
void narrow(const std::vector<T>& values, Tensor& tensor) {
  if (std::ssize(values) != tensor.size()) fail(ErrorCode::kInternal, "{} values for {}", values.size(), tensor);
  store_elements<T>(values, tensor.dtype(), tensor.data());
}

template <Wide T>
T only_element(const Tensor& tensor) {
  require(tensor.size() == 1, "expected a single value, found {}", tensor);
  T value{};
  load_elements<T>(tensor.dtype(), tensor.data(), 1, std::span(&value, 1));
  return value;
}

#define RUNNEL_INSTANTIATE(T)                                                  \
  template void load_elements(DType, const std::byte*, int64_t, std::span<T>); \
  template void store_elements(std::span<const T>, DType, std::byte*);         \
  template std::vector<T> widen(const Tensor&);                                \
  template void narrow(const std::vector<T>&, Tensor&);                        \
  template T only_element(const Tensor&);
RUNNEL_INSTANTIATE(double)
RUNNEL_INSTANTIATE(int64_t)
RUNNEL_INSTANTIATE(uint64_t)
#undef RUNNEL_INSTANTIATE

}  // namespace runnel
