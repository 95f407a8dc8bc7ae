// Large products go to cuBLASLt and cuDNN, whose kernels use each generation's own matrix instructions.
#include <cmath>

#include "cuda/lower/product.h"

namespace runnel::cuda {
namespace {

/// What the libraries can do to a result: relu(product + bias + residual).
struct Epilogue {
  std::optional<Address> bias{};
  std::optional<Address> residual{};
  bool relu = false;
};

bool is_aligned(const Term& term, DType dtype) {
  return term.is_in_memory() && term.stored_as == dtype && term.first().offset % kAlignment == 0;
}

bool is_plain(const Term& term, DType dtype) { return is_aligned(term, dtype) && term.layout.is_dense(); }

bool is_bias(const Term& term, const Product& product) {
  const Layout layout = merged(term.layout);
  return is_aligned(term, product.a.stored_as) && layout.shape == Shape{product.rows, product.columns()} &&
         layout.strides == Strides{0, 1};
}

template <Operator T>
const T* op_of(const Term& term) {
  return term.formula && term.formula->node != nullptr ? term.formula->node->op.as<T>() : nullptr;
}

bool add_summands(const Term& term, const Product& product, Epilogue& epilogue) {
  if (term.is_in_memory()) {
    std::optional<Address>& slot = is_bias(term, product) ? epilogue.bias : epilogue.residual;
    const bool fits = !slot && (is_bias(term, product) || is_plain(term, product.a.stored_as));
    slot = term.first();
    return fits;
  }
  if (producer_of(term) == nullptr) return false;
  const Terms& operands = term.formula->operands;
  if (operands.empty()) return true;  // The product itself.
  const auto* binary = op_of<Binary>(term);
  return binary != nullptr && binary->kind == BinaryKind::kAdd && add_summands(operands[0], product, epilogue) &&
         add_summands(operands[1], product, epilogue);
}

std::optional<Epilogue> as_epilogue(const Term& value, const Product& product) {
  const auto* unary = op_of<Unary>(value);
  Epilogue epilogue{.relu = unary != nullptr && *unary == Unary{UnaryKind::kClamp, 0, HUGE_VAL}};
  const bool fits = add_summands(epilogue.relu ? value.formula->operands[0] : value, product, epilogue);
  return fits ? std::optional(epilogue) : std::nullopt;
}

/// cuDNN pads both ends alike, which will do as long as the output has the same size.
std::optional<RunnelCudaWindowAxis> window_axis(const Sliding& sliding, int axis) {
  if (axis < 0) return RunnelCudaWindowAxis{1, 1, 1, 1, 1, 0};
  const WindowAxis& along = sliding.window[axis];
  const int64_t room = sliding.input[axis] + 2 * along.pad_before - along.span();
  if (room < 0 || room / along.stride + 1 != sliding.output[axis] || along.pad_before >= along.span()) {
    return std::nullopt;
  }
  const auto word = [](int64_t value) { return static_cast<int32_t>(value); };
  return RunnelCudaWindowAxis{word(sliding.input[axis]), word(sliding.output[axis]), word(along.size),
                              word(along.stride),        word(along.dilation),       word(along.pad_before)};
}

std::optional<LibraryCall> as_library_call(const Product& product) {
  const DType dtype = product.a.stored_as;
  const auto rank = static_cast<int>(product.sliding.window.size());
  if (product.batch() != 1 || rank > 2 || product.columns() % chunk_size(dtype) != 0) return std::nullopt;
  if (!is_plain(product.a, dtype) || !is_plain(product.b, dtype)) return std::nullopt;
  LibraryCall call{.is_convolution = rank > 0, .a = product.a.first(), .b = product.b.first()};
  call.product.is_float16 = product.is_half() ? 1 : 0;
  call.product.rows = static_cast<int32_t>(product.rows / product.sliding.output.count());
  call.product.columns = static_cast<int32_t>(product.columns());
  call.product.depth = static_cast<int32_t>(product.a.dim(-1));
  for (int i = 0; i < 2 && call.is_convolution; ++i) {
    const std::optional<RunnelCudaWindowAxis> axis = window_axis(product.sliding, rank - 2 + i);
    if (!axis) return std::nullopt;
    call.product.window[i] = *axis;
  }
  return call;
}

/// Measured on an H100. Runnel's own kernel beat cuDNN's float32 convolutions at every batch size.
bool is_worth_a_library(const Product& product) {
  const double flops = 2.0 * static_cast<double>(product.rows) * static_cast<double>(product.b.size());
  if (product.depth() < 64 || product.columns() < 64) return false;
  return product.is_half() ? flops >= 6.5e8 : flops >= 9e8 && product.sliding.window.empty();
}

void add_nodes(const Term& term, Launch& launch) {
  if (!term.formula) return;
  for (const Term& operand : term.formula->operands) add_nodes(operand, launch);
  if (term.formula->node != nullptr) launch.nodes.push_back(term.formula->node);
  launch.flops += term.formula->flops;
}

}  // namespace

bool try_library(Builder& builder, const Product& product, const Term& value, const Term& to) {
  std::optional<LibraryCall> call = is_worth_a_library(product) ? as_library_call(product) : std::nullopt;
  if (!call) return false;
  const DType dtype = product.a.stored_as;
  const std::optional<Epilogue> fused = is_plain(to, dtype) ? as_epilogue(value, product) : std::nullopt;
  // A float16 result that the plan did not ask for could overflow.
  if (!fused && product.is_half() && !product.has_weights()) return false;

  const Term result = fused ? to : builder.allocate(DType::kFloat32, {to.size()}, dtype);
  const Epilogue epilogue = fused.value_or(Epilogue{});
  call->bias = epilogue.bias;
  call->residual = epilogue.residual;
  call->product.relu = epilogue.relu ? 1 : 0;
  call->out = result.first();
  if (call->is_convolution && !call->bias) {
    call->bias = builder.table(Tensor::zeros(dtype, {product.columns()})).address;
  }

  Launch launch{.call = *call, .dtype = dtype, .shape = to.shape()};
  launch.name = fmt::format("{} product {}x{}x{}, {}", dtype, product.rows, product.columns(), product.depth(),
                            call->is_convolution ? "cuDNN" : "cuBLASLt");
  add_nodes(value, launch);
  builder.add(std::move(launch));
  if (!fused) builder.store(value, to, result);
  return true;
}

}  // namespace runnel::cuda
