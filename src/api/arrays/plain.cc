#include "api/arrays/plain.h"

#include <cmath>

#include "base/elements.h"
#include "base/error.h"

namespace runnel {
namespace {

const Plain::List* as_list(const Plain& plain) { return std::get_if<Plain::List>(&plain.value); }

/// Going by the first item of each list.
Shape outline(const Plain& plain) {
  Shape shape;
  for (const Plain::List* list = as_list(plain); list != nullptr; list = as_list(list->front())) {
    shape.push_back(std::ssize(*list));
    if (list->empty()) break;
  }
  return shape;
}

/// Checked before any memory is taken, because the first items alone may promise far more than there is.
void check_regular(const Plain& plain, const Shape& shape, int axis) {
  const Plain::List* list = as_list(plain);
  const bool is_regular = axis == shape.rank() ? list == nullptr : list != nullptr && std::ssize(*list) == shape[axis];
  require(is_regular, "the lists are ragged: not all of them fit the shape {}", shape);
  if (list == nullptr) return;
  for (const Plain& item : *list) check_regular(item, shape, axis + 1);
}

class Filler {
 public:
  Filler(const Tensor& tensor, Integers integers) : dtype_(tensor.dtype()), integers_(integers), next_(tensor.data()) {}

  void operator()(const Plain::List& list) {
    for (const Plain& item : list) std::visit(*this, item.value);
  }

  void operator()(const std::string& text) {
    require(dtype_ == DType::kString, "the string \"{}\" cannot be {}", text, dtype_);
    *reinterpret_cast<std::string*>(take_place()) = text;
  }

  template <Wide T>
  void operator()(T number) {
    require(is_number_or_bool(dtype_), "the number {} cannot be {}", number, dtype_);
    std::byte* place = take_place();
    store_elements<T>({&number, 1}, dtype_, place);
    const long double held = read(place);
    const bool may_round = is_float(dtype_) && (std::same_as<T, double> || integers_ == Integers::kMayRound);
    const bool is_rounded = may_round && (std::isnan(number) || (std::isfinite(number) && std::isfinite(held)));
    require(held == static_cast<long double>(number) || is_rounded, "{} cannot hold the number {}", dtype_, number);
  }

 private:
  std::byte* take_place() { return std::exchange(next_, next_ + element_size(dtype_)); }

  /// In a type that holds every 64-bit integer and every double.
  long double read(const std::byte* place) const {
    return with_wide_type(dtype_, [&]<class T>() {
      T held{};
      load_elements<T>(dtype_, place, 1, {&held, 1});
      return static_cast<long double>(held);
    });
  }

  DType dtype_;
  Integers integers_;
  std::byte* next_;
};

}  // namespace

Plain::Plain(const Plain& other) = default;
Plain::Plain(Plain&& other) noexcept = default;
Plain& Plain::operator=(const Plain& other) = default;
Plain& Plain::operator=(Plain&& other) noexcept = default;
Plain::~Plain() = default;

DType wider_type(DType a, DType b) {
  if (a == b || b == DType::kUndefined) return a;
  if (a == DType::kUndefined) return b;
  require(a != DType::kString && b != DType::kString, "strings and numbers cannot share a tensor");
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (a == DType::kBool || b == DType::kBool) return a == DType::kBool ? b : a;
  if (bit_width(a) == bit_width(b) && bit_width(a) < 64) return DType::kInt64;
  return bit_width(a) > bit_width(b) || a == DType::kUint64 ? a : b;
}

DType natural_type(const Plain& plain) {
  DType dtype = plain.dtype;
  if (const Plain::List* list = as_list(plain)) {
    for (const Plain& item : *list) dtype = wider_type(dtype, natural_type(item));
  }
  return dtype;
}

Tensor to_tensor(const Plain& plain, DType dtype, Integers integers) {
  const Shape shape = outline(plain);
  check_regular(plain, shape, 0);
  if (dtype == DType::kUndefined) dtype = natural_type(plain);
  Tensor tensor = Tensor::empty(dtype != DType::kUndefined ? dtype : DType::kFloat32, shape);
  std::visit(Filler(tensor, integers), plain.value);
  return tensor;
}

}  // namespace runnel
