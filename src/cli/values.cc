#include "cli/values.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "base/function_ref.h"
#include "base/text.h"

namespace runnel::cli {
namespace {

constexpr int64_t kElementsShown = 10;
constexpr int64_t kItemsShown = 2;

std::string first_of(int64_t count, int64_t shown, FunctionRef<std::string(int64_t)> describe) {
  std::vector<std::string> items;
  for (int64_t i = 0; i < std::min(count, shown); ++i) items.push_back(describe(i));
  if (count > shown) items.emplace_back("…");
  return join(items);
}

std::string quoted_element(const Tensor& tensor, int64_t index) {
  const std::string text = element_text(tensor, index);
  return tensor.dtype() == DType::kString ? "\"" + text + "\"" : text;
}

std::string preview_tensor(const Tensor& tensor) {
  const auto statistics = tensor.size() > kElementsShown ? statistics_of(tensor) : std::nullopt;
  if (!statistics) {
    return "[" + first_of(tensor.size(), kElementsShown, [&](int64_t i) { return quoted_element(tensor, i); }) + "]";
  }
  const std::string warning = statistics->not_finite > 0 ? fmt::format("; {} not finite", statistics->not_finite) : "";
  return fmt::format("min {:.6g}, mean {:.6g}, max {:.6g}{}", statistics->least, statistics->mean, statistics->most,
                     warning);
}

}  // namespace

Tensor as_reals(const Tensor& tensor) {
  if (family_of(tensor.dtype()) != TypeFamily::kComplex) return tensor;
  const Tensor dense = tensor.dense();
  Shape shape = dense.shape();
  shape.push_back(2);
  return Tensor::wrap(dense.dtype() == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64, dense.data(), shape, {},
                      dense.owner());
}

std::string element_text(const Tensor& tensor, int64_t index) {
  const Tensor element = tensor.strided({}, {}, index);
  switch (family_of(tensor.dtype())) {
    case TypeFamily::kString: return *element.data<std::string>();
    case TypeFamily::kBool: return only_element<int64_t>(element) != 0 ? "true" : "false";
    case TypeFamily::kFloat: return fmt::format("{:.6g}", only_element<double>(element));
    case TypeFamily::kUnsigned: return std::to_string(only_element<uint64_t>(element));
    case TypeFamily::kComplex: {
      const std::vector<double> parts = widen<double>(as_reals(element));
      return fmt::format("{:.6g}{:+.6g}i", parts[0], parts[1]);
    }
    default: return std::to_string(only_element<int64_t>(element));
  }
}

std::optional<Statistics> statistics_of(const Value& value) {
  if (!value.is_tensor() || !is_number(value.dtype()) || value.tensor().size() == 0) return std::nullopt;
  std::vector<double> values = widen<double>(value.tensor());
  const auto not_finite = static_cast<int64_t>(std::erase_if(values, [](double x) { return !std::isfinite(x); }));
  if (values.empty()) return Statistics{NAN, NAN, NAN, not_finite};
  const auto [least, most] = std::ranges::minmax(values);
  double mean = 0;
  for (const double x : values) mean += x / static_cast<double>(values.size());
  return Statistics{least, mean, most, not_finite};
}

std::string preview(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::kTensor: return preview_tensor(value.tensor().dense());
    case Value::Kind::kSequence: {
      const std::vector<Value>& items = value.sequence();
      return "[" + first_of(std::ssize(items), kItemsShown, [&](int64_t i) { return preview(items[i]); }) + "]";
    }
    case Value::Kind::kMap: {
      const Map& map = value.map();
      const auto entry = [&](int64_t i) { return quoted_element(map.keys, i) + ": " + quoted_element(map.values, i); };
      return "{" + first_of(map.keys.size(), kElementsShown, entry) + "}";
    }
    case Value::Kind::kNone: break;
  }
  return "";
}

}  // namespace runnel::cli
