#include "cuda/kernel_writer.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/elements.h"
#include "cuda/builder.h"

namespace runnel::cuda {
namespace {

/// Whether each vector of `width` elements is contiguous, and aligned to its size.
bool has_whole_vectors(const Layout& layout, int width) {
  const auto is_aligned = [&](int64_t stride) { return stride % width == 0; };
  return width == 1 || (layout.strides.back() == 1 && is_aligned(layout.offset) &&
                        std::all_of(layout.strides.begin(), layout.strides.end() - 1, is_aligned));
}

std::string lambda(std::string_view parameters, std::string_view result) {
  return fmt::format("[&]({}) {{ return {}; }}", parameters, result);
}

}  // namespace

std::string compute_type(DType dtype) { return to_string(is_half(dtype) ? DType::kFloat32 : dtype); }

std::string KernelWriter::parameter(std::string_view type, std::variant<uint64_t, Address> argument) {
  std::string name = 'p' + std::to_string(call_.arguments.size());
  parameters_.append(parameters_.empty() ? "" : ", ").append(type).append(" ").append(name);
  call_.arguments.push_back(argument);
  return name;
}

std::string KernelWriter::integer(int64_t value) {
  check_fits_index(value);
  return parameter("int", static_cast<uint32_t>(value));
}

std::string KernelWriter::divisor(int64_t value) {
  check_fits_index(value);
  const auto d = static_cast<uint64_t>(value);
  const uint64_t multiplier = ((std::bit_ceil(d) - d) << 32U) / d + 1;
  return parameter("Divisor", d | multiplier << 32U);
}

std::string KernelWriter::real(double value, DType dtype) {
  if (dtype == DType::kFloat64) return parameter("double", std::bit_cast<uint64_t>(value));
  return parameter("float", std::bit_cast<uint32_t>(static_cast<float>(value)));
}

std::string KernelWriter::scalar(const Tensor& value) {
  if (is_half(value.dtype())) return real(only_element<double>(value));
  uint64_t bits = 0;
  std::memcpy(&bits, value.data(), value.byte_size());
  return parameter(to_string(value.dtype()), bits);
}

std::string KernelWriter::pointer(const Term& term) { return parameter(to_string(term.stored_as) + "*", term.first()); }

std::string KernelWriter::fault(const Node& node, std::string message) {
  const std::string record = parameter("int64*", Address{Address::Base::kFaultRecord});
  return fmt::format("Fault{{{}, {}}}", record, integer(builder_.add_fault({&node, std::move(message)})));
}

std::string KernelWriter::offset(const Layout& layout, std::string_view index) {
  const Layout simple = merged(layout);
  if (simple.is_dense()) return std::string(index);
  std::string text = fmt::format("offset({}", index);
  for (int axis = simple.shape.rank() - 1; axis >= 0; --axis) {
    const int64_t stride = simple.strides[axis];
    if (axis > 0) text += ", " + divisor(simple.shape[axis]);
    text += ", " + (stride == 0 || stride == 1 ? std::to_string(stride) : integer(stride));
  }
  return text + ")";
}

std::string KernelWriter::formula(const Formula& formula, int width) {
  std::string text = formula.write(*this, formula, width);
  if (formula.node != nullptr) launch_.nodes.push_back(formula.node);
  launch_.flops += formula.flops;
  return text;
}

/// Reads what a term is a view of, at offsets from the term's first element.
std::string KernelWriter::source_reader(const Term& term, int width) {
  if (term.is_in_memory()) return lambda("int i", fmt::format("load<{}>({} + i)", width, pointer(term)));
  std::string read = lambda("int i", formula(*term.formula, width));
  if (term.layout.offset == 0) return read;
  return lambda("int i", fmt::format("{}(i + {})", read, integer(term.layout.offset)));
}

std::string KernelWriter::elements(const Term& term, int width) {
  if (term.formula && term.is_in_order()) return formula(*term.formula, width);
  const Layout layout = merged(term.layout);
  const std::string at = offset(layout, "i");
  if (has_whole_vectors(layout, width) && (term.is_in_memory() || width <= term.formula->widest)) {
    return fmt::format("{}({})", source_reader(term, width), at);
  }
  const std::string read_one = source_reader(term, 1);
  if (layout.strides.back() == 0) return fmt::format("splat<{}>({}({})[0])", width, read_one, at);
  return fmt::format("read_strided<{}>({}, {}, {})", width, read_one, at, integer(layout.strides.back()));
}

std::string KernelWriter::reader(const Term& term, int width) { return lambda("int i", elements(term, width)); }

std::string KernelWriter::output(const Term& value, const Term& to, int width) {
  launch_.dtype = to.stored_as;
  launch_.shape = to.shape();
  const std::string finish = lambda("int i, const auto& result", elements(value, width));
  const Layout layout = merged(to.layout);
  const std::string first = pointer(to);
  const std::string address = fmt::format("{} + {}", first, offset(layout, "i"));
  const std::string store = has_whole_vectors(layout, width)
                                ? fmt::format("store({}, values)", address)
                                : fmt::format("store_strided({}, {}, values)", address, integer(layout.strides.back()));
  return fmt::format("output({}, {})", finish, lambda("int i, const auto& values", store));
}

std::string KernelWriter::call(std::string_view header, std::string_view function,
                               std::initializer_list<std::string> arguments) {
  include(header);
  return fmt::format("{}({})", function, join(arguments));
}

void KernelWriter::describe(const Node& node, double flops, const Term& result) {
  launch_ = {.call = {}, .nodes = {&node}, .dtype = result.stored_as, .shape = result.shape(), .flops = flops};
}

void KernelWriter::launch(std::string name, std::string_view body, const RunnelCudaGeometry& geometry,
                          uint32_t most_threads) {
  for (const std::string& header : headers_) call_.source += fmt::format("#include \"{}.cuh\"\n", header);
  call_.source += fmt::format("extern \"C\" __global__ void __launch_bounds__({}) kernel({}) {{\n  {};\n}}\n",
                              std::max(most_threads, geometry.block[0] * geometry.block[1]), parameters_, body);
  call_.geometry = geometry;
  launch_.name = std::move(name);
  launch_.call = std::move(call_);
  builder_.add(std::move(launch_));
}

int output_width(const Term& value, const Term& to, int most) { return std::min({widest(value), widest(to), most}); }

RunnelCudaGeometry geometry(std::array<int64_t, 2> blocks, std::array<int64_t, 2> threads, int64_t shared_bytes) {
  const auto word = [](int64_t value) { return static_cast<uint32_t>(value); };
  return {{word(blocks[0]), word(blocks[1])}, {word(threads[0]), word(threads[1])}, word(shared_bytes), 0};
}

}  // namespace runnel::cuda
