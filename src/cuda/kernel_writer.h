// Writes the entry function of one kernel, and collects its arguments.
#pragma once

#include <array>
#include <bit>
#include <initializer_list>
#include <set>
#include <string>
#include <string_view>

#include "cuda/term.h"

namespace runnel::cuda {

inline constexpr int64_t kWarp = 32;

inline int64_t power_of_two_from(int64_t count) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
}

/// The type in which kernels compute elements of `dtype`.
std::string compute_type(DType dtype);

/// Functions that return a string give an expression for use in the kernel's body.
class KernelWriter {
 public:
  explicit KernelWriter(Builder& builder) : builder_(builder) {}

  // Each of these adds a parameter.
  std::string integer(int64_t value);
  std::string divisor(int64_t value);
  std::string real(double value, DType dtype = DType::kFloat32);
  std::string scalar(const Tensor& value);
  /// To the first element of a term in memory.
  std::string pointer(const Term& term);
  /// See `Fault`.
  std::string fault(const Node& node, std::string message);

  /// Where the element at position `index` lies, from the first.
  std::string offset(const Layout& layout, std::string_view index);
  /// The `width` elements from position `i` on.
  std::string elements(const Term& term, int width);
  /// A function from a position to those elements.
  std::string reader(const Term& term, int width);
  /// The `Output` that makes the kernel's result into `value`, and stores that in `to`.
  std::string output(const Term& value, const Term& to, int width);

  /// A call of a function in `kernels/<header>.cuh`.
  std::string call(std::string_view header, std::string_view function, std::initializer_list<std::string> arguments);
  void include(std::string_view header) { headers_.emplace(header); }

  /// For profiles, where no formula in the kernel names the node.
  void describe(const Node& node, double flops, const Term& result);

  /// Adds the launch to the program. `most_threads` is for kernels whose blocks vary with the shape.
  void launch(std::string name, std::string_view body, const RunnelCudaGeometry& geometry, uint32_t most_threads = 0);

 private:
  std::string parameter(std::string_view type, std::variant<uint64_t, Address> argument);
  std::string source_reader(const Term& term, int width);
  std::string formula(const Formula& formula, int width);

  Builder& builder_;
  std::set<std::string> headers_;
  std::string parameters_;
  KernelCall call_;
  Launch launch_;
};

/// The largest width, up to `most`, at which `value` can be computed and stored in `to`.
int output_width(const Term& value, const Term& to, int most);

/// The counts are along x and y.
RunnelCudaGeometry geometry(std::array<int64_t, 2> blocks, std::array<int64_t, 2> threads, int64_t shared_bytes = 0);

}  // namespace runnel::cuda
