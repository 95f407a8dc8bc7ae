// What is left of quantization once the products have taken their share: it joins the steps around it.
#include <algorithm>

#include "cpu/coding.h"
#include "cpu/elementwise.h"
#include "cpu/steps.h"

namespace runnel::cpu {
namespace {

class RecodeStep final : public Step {
 public:
  explicit RecodeStep(const Target& target) : target_(target) {}

  std::optional<int> overwrites() const override { return 0; }

  Task prepare(const EvalContext& /*operands*/) const override {
    return {"table", [this](const EvalContext& c) {
              c.run().for_ranges(c.output().size(), target_.pass_nanoseconds(1), [&](Range part, int /*seat*/) {
                target_.kernels.recode(c.input(1).data<uint8_t>(), {c.input(0).data<uint8_t>() + part.begin, 0},
                                       {c.output().data<uint8_t>() + part.begin, 0}, {1, part.size()});
              });
            }};
  }

 private:
  const Target& target_;
};

class FlipSignStep final : public Step {
 public:
  explicit FlipSignStep(const Target& target) : target_(target) {}

  Task prepare(const EvalContext& operands) const override {
    const auto flip = target_.kernels.flip_codes;
    const int64_t count = operands.output().size();
    const double nanoseconds = target_.pass_nanoseconds(0.25);
    const auto flip_part = [flip](const EvalContext& c, Range part) {
      flip(c.input(0).data<uint8_t>() + part.begin, c.output().data<uint8_t>() + part.begin, part.size());
    };
    constexpr int64_t kFewCodes = 16 << 10;
    if (count <= kFewCodes) return {"flip sign", [=](const EvalContext& c) { flip_part(c, {0, count}); }};
    return {"flip sign", [=](const EvalContext& c) {
              c.run().for_ranges(count, nanoseconds, [&](Range part, int /*seat*/) { flip_part(c, part); });
            }};
  }

 private:
  const Target& target_;
};

/// With one scale and one zero point that are computed, as in dynamic quantization.
class QuantizeStep final : public Step {
 public:
  explicit QuantizeStep(const Target& target) : target_(target) {}

  static bool suits(const Node& node) {
    return is_tuned_code(node.output().dtype()) && product(node.input(1).shape()) == 1 &&
           product(node.input(2).shape()) == 1;
  }

  Task prepare(const EvalContext& /*operands*/) const override {
    return {"quantize", [this](const EvalContext& c) {
              const Tensor& codes = c.output();
              float zero_point = 0;
              target_.kernels.decode({codes.dtype()}, c.input(2).data(), &zero_point, 1);
              const Coding coding{codes.dtype(), *c.input(1).data<float>(), static_cast<int32_t>(zero_point)};
              c.run().for_ranges(codes.size(), target_.pass_nanoseconds(1), [&](Range part, int /*seat*/) {
                target_.kernels.encode(coding, c.input(0).data<float>() + part.begin,
                                       codes.data() + part.begin * element_size(codes.dtype()), part.size());
              });
            }};
  }

 private:
  const Target& target_;
};

/// Whether a node's codes are of a tuned type, but its parameters are no `Coding`: computed, say, or for each channel.
bool has_free_parameters(const Node& node) {
  return !node.is_constant && is_tuned_code(node.input(2).dtype()) && !coding_of(node);
}

/// With a scale of 1 and a zero point of 0.
Wire unit_conversion(const Op& op, Wire x, DType codes) {
  return emit(op, {x, x.graph().scalar(DType::kFloat32, 1), x.graph().scalar(codes, 0)});
}

Wire as_real(Wire codes) { return unit_conversion(Dequantize{}, codes, codes.dtype()); }

Wire rounded_to_codes(Wire steps, Wire zero_point) {
  return unit_conversion(Quantize{}, unary(UnaryKind::kRound, steps) + as_real(zero_point), zero_point.dtype());
}

Wire expand_quantize(const Quantize& /*op*/, const Node& node) {
  if (!has_free_parameters(node) || QuantizeStep::suits(node)) return {};
  return rounded_to_codes(node.input(0) / node.input(1), node.input(2));
}

Wire expand_requantize(const Requantize& /*op*/, const Node& node) {
  if (node.is_constant || !is_tuned_code(node.output().dtype())) return {};
  return rounded_to_codes(cast(node.input(0), DType::kFloat32) * node.input(1), node.input(2));
}

Wire expand_dequantize(const Dequantize& /*op*/, const Node& node) {
  return has_free_parameters(node) ? (as_real(node.input(0)) - as_real(node.input(2))) * node.input(1) : Wire();
}

/// Products of codes that no chain has taken, such as those of two stacks of matrices. Floats hold their sums exactly.
Wire expand_integer_matmul(const MatMul& op, const Node& node) {
  constexpr int64_t kLongestInFloat32 = (1 << 24) / (UINT8_MAX * UINT8_MAX);
  const DType wide = provably_less(node.input(0).dim(-1), kLongestInFloat32) ? DType::kFloat32 : DType::kFloat64;
  Wires inputs;
  for (const Wire& x : node.inputs) {
    const auto is_byte = [](Wire codes) { return bit_width(codes.dtype()) == 8; };
    if (node.is_constant || x.op<Centre>() == nullptr || !std::ranges::all_of(x.producer()->inputs, is_byte)) return {};
    inputs.push_back(cast(as_real(x.operand(0)) - as_real(x.operand(1)), wide));
  }
  return cast(emit(op, inputs), DType::kInt32);
}

/// The coding of the input, if `wire` comes from a program that only decodes.
std::optional<Coding> decoded_from(Wire wire) {
  const auto* op = wire.op<Elementwise>();
  const bool only_decodes = op != nullptr && op->program == identity_program() && op->output.is_plain();
  return only_decodes && !op->inputs[0].is_plain() ? std::optional(op->inputs[0]) : std::nullopt;
}

Wire decode_as_program(const Target& target, const Node& node) {
  const bool is_cast = node.op.as<Cast>() != nullptr && is_float_work(node) && is_tuned_code(node.input(0).dtype());
  const std::optional<Coding> coding = is_cast ? Coding{node.input(0).dtype()} : coding_behind(node.output());
  return coding ? emit(Elementwise{&target, identity_program(), {*coding}}, {node.input(0)}) : Wire();
}

Wire decode_within_program(const Elementwise& op, const Node& node) {
  Elementwise fused = op;
  Wires inputs = node.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Coding> coding = decoded_from(inputs[i]);
    if (!coding) continue;
    fused.inputs[i] = *coding;
    inputs[i] = inputs[i].operand(0);
  }
  return emit(fused, inputs);
}

Wire encode_within_producer(const Target& target, const Node& node) {
  const std::optional<Coding> coding = node.op.as<Quantize>() != nullptr ? coding_of(node) : std::nullopt;
  if (!coding) return {};
  const Wire x = node.input(0);
  if (const auto* resize = x.op<Resize>(); resize != nullptr && x.uses() == 1 && is_tuned(*resize, *x.producer())) {
    if (const std::optional<Coding> input = decoded_from(x.operand(0))) {
      Wires inputs = x.producer()->inputs;
      inputs[0] = inputs[0].operand(0);
      return emit(CodedResize{&target, *resize, *input, *coding}, inputs);
    }
  }
  const bool joins = x.op<Elementwise>() != nullptr && (x.uses() == 1 || decoded_from(x));
  Elementwise op = joins ? *x.op<Elementwise>() : Elementwise{&target, identity_program()};
  op.output = *coding;
  return emit(op, joins ? x.producer()->inputs : Wires{x});
}

Wire resize_codes(const Target& target, const Node& node) {
  const auto* op = node.op.as<Resize>();
  const Coding coding{node.output().dtype()};
  const bool suits = op != nullptr && !node.is_constant && op->mode == Resize::Mode::kNearest &&
                     is_tuned_code(coding.dtype) && is_tuned(*op, node);
  return suits ? emit(CodedResize{&target, *op, coding, coding}, node.inputs) : Wire();
}

}  // namespace

StepPtr make_step(const Target& target, const Quantize& /*op*/, const Node& node) {
  return QuantizeStep::suits(node) ? std::make_unique<QuantizeStep>(target) : nullptr;
}

StepPtr make_step(const Target& target, const FlipSign& /*op*/, const Node& /*node*/) {
  return std::make_unique<FlipSignStep>(target);
}

StepPtr make_step(const Target& target, const Recode& /*op*/, const Node& /*node*/) {
  return std::make_unique<RecodeStep>(target);
}

Rules code_expanding_rules() {
  return {rule("expand-quantize", expand_quantize), rule("expand-requantize", expand_requantize),
          rule("expand-dequantize", expand_dequantize), rule("expand-integer-matmul", expand_integer_matmul)};
}

Rules coding_rules(const Target& target) {
  return {rule("decode-program", target, decode_as_program), rule("fuse-decode", decode_within_program),
          rule("fuse-encode", target, encode_within_producer), rule("resize-codes", target, resize_codes)};
}

}  // namespace runnel::cpu
