#include <algorithm>
#include <ostream>

#include "base/elements.h"
#include "base/error.h"
#include "runnel/array.hpp"

namespace runnel {
namespace {

constexpr int64_t kMostShownWhole = 1000;
constexpr int64_t kShownAtEachEnd = 3;

std::string format_element(const Tensor& scalar) {
  const DType dtype = scalar.dtype();
  if (dtype == DType::kString) return fmt::format("\"{}\"", *scalar.data<std::string>());
  if (dtype == DType::kBool) return only_element<int64_t>(scalar) != 0 ? "true" : "false";
  if (family_of(dtype) == TypeFamily::kComplex) {
    const DType part = dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
    const Tensor parts = Tensor::wrap(part, scalar.data(), {2});
    return fmt::format("({}, {})", format_element(parts.strided({})), format_element(parts.strided({}, {}, 1)));
  }
  // The shortest text that reads back the same is shorter for a float than for the double that holds it.
  if (is_float(dtype) && dtype != DType::kFloat64) {
    return fmt::format("{}", static_cast<float>(only_element<double>(scalar)));
  }
  return with_wide_type(dtype, [&]<class T>() { return fmt::format("{}", only_element<T>(scalar)); });
}

class Printer {
 public:
  explicit Printer(const Tensor& tensor) : tensor_(tensor) {}

  std::string print() {
    part(0, 0);  // Finds the width.
    return part(0, 0);
  }

 private:
  std::string part(int axis, int64_t offset) {
    if (axis == tensor_.rank()) {
      const std::string text = format_element(tensor_.strided({}, {}, offset));
      if (tensor_.rank() > 1 && tensor_.dtype() != DType::kString) width_ = std::max(width_, text.size());
      return fmt::format("{:>{}}", text, width_);
    }
    const int64_t size = tensor_.dim(axis);
    const bool is_elided = tensor_.size() > kMostShownWhole && size > 2 * kShownAtEachEnd;
    std::vector<std::string> items;
    for (int64_t i = 0; i < size; ++i) {
      if (is_elided && i == kShownAtEachEnd) {
        items.emplace_back("...");
        i = size - kShownAtEachEnd;
      }
      items.push_back(part(axis + 1, offset + i * tensor_.strides()[axis]));
    }
    const int line_breaks = tensor_.rank() - 1 - axis;
    const std::string gap = std::string(line_breaks, '\n') + std::string(line_breaks > 0 ? axis + 1 : 1, ' ');
    return "[" + join(items, "," + gap) + "]";
  }

  const Tensor& tensor_;
  size_t width_ = 0;
};

}  // namespace

std::string to_string(const Array& array) {
  std::string text = to_string(array.info());
  if (!array.name().empty()) text += fmt::format(" \"{}\"", array.name());
  if (array.is_recorded() || !array.value().is_tensor()) return text;
  const Tensor& tensor = array.tensor();
  if (tensor.size() == 0 || tensor.space() != MemorySpace{}) return text;
  return text + (tensor.rank() > 1 ? "\n" : " ") + Printer(tensor).print();
}

std::ostream& operator<<(std::ostream& stream, const Array& array) { return stream << to_string(array); }

}  // namespace runnel
