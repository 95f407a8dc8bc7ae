#include "cpu/device.h"

#include <fstream>

#include "base/cpu_limits.h"
#include "base/float_mode.h"
#include "cpu/chain.h"
#include "cpu/elementwise.h"
#include "cpu/typed_steps.h"
#include "rewrite/rules.h"
#include "runtime/plan.h"

namespace runnel::cpu {
namespace {

template <class... Ops>
StepPtr first_step(const Target& target, const Node& node) {
  StepPtr step;
  const auto attempt = [&](const auto* op) {
    if (op != nullptr) step = make_step(target, *op, node);
  };
  (attempt(node.op.as<Ops>()), ...);
  return step;
}

StepPtr tuned_step(const Target& target, const Node& node) {
  // These check their own types, and the rest are for float32.
  if (StepPtr step = first_step<Binary, Cast, Chain, CodedResize, Cumulative, Elementwise, FlipSign, MatMul, Quantize,
                                Recode, Reduce, Select, TopK, Unary>(target, node)) {
    return step;
  }
  if (node.outputs.empty() || !is_float_work(node)) return nullptr;
  return first_step<Attention, Gru, LayerNorm, Lstm, OverlapAdd, Resize, Sample, Softmax>(target, node);
}

std::shared_ptr<const Graph> fuse_for(const Target& target, std::shared_ptr<const Graph> graph) {
  const bool is_quantized = has_one_of<Quantize, Dequantize, Centre>(*graph);
  const auto apply = [&](std::initializer_list<Rules> groups) { graph = rewrite(std::move(graph), joined(groups)); };
  if (is_quantized) apply({code_rules()});
  graph = optimize(std::move(graph), /*widen_halves=*/true);
  if (is_quantized) apply({simplifying_rules(), code_rules()});
  if (has_one_of<OverlapAdd>(*graph)) apply({overlap_rules(), simplifying_rules(), folding_rules()});

  // What registers can do to a tile is claimed first, and the rest becomes programs, which are fused whole.
  apply(
      {{pad_as_concat(), narrow_cache_rule(target)}, row_rules(target), layer_rules(target), code_layer_rules(target)});
  if (is_quantized) apply({code_expanding_rules()});
  apply({elementwise_rules(target)});
  apply({chain_rules(), {lone_comparison_rule()}});
  if (is_quantized) apply({coding_rules(target)});
  return graph;
}

class CpuDevice final : public Device {
 public:
  CpuDevice(const Target& target, int threads) : target_(target), threads_(threads) {}

  std::shared_ptr<const Executable> compile(std::shared_ptr<const Graph> graph) const override {
    const StepSource source{.make_step = [&target = target_](const Node& node) { return tuned_step(target, node); },
                            .copy = make_copy_step(target_),
                            .float_mode = FloatModeScope::kFlushDenormals};
    return std::make_shared<Plan>(shared_from_this(), fuse_for(target_, std::move(graph)), source, threads_);
  }

  std::string variant() const override {
    // Named one by one, so that no member can be forgotten.
    const auto& [kernels, cache_floats, pairs_products, rounds_products] = target_;
    return fmt::format("cpu {}, cache {}, pairs {}, rounds {}", kernels.isa, cache_floats, pairs_products,
                       rounds_products);
  }

 private:
  const Target& target_;
  int threads_;
};

std::string processor_name() {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    if (line.starts_with("model name") && line.find(": ") != std::string::npos) return line.substr(line.find(": ") + 2);
  }
  return "unnamed";
}

}  // namespace

std::shared_ptr<const Device> make_device(Isa isa, int threads, Precision precision) {
  return std::make_shared<CpuDevice>(target_for(isa, precision), threads);
}

std::shared_ptr<const Graph> fuse(std::shared_ptr<const Graph> graph, Isa isa, Precision precision) {
  return fuse_for(target_for(isa, precision), std::move(graph));
}

Tensor dense_copy(const Tensor& tensor, RunContext& run) {
  const Value from = tensor;
  Value to = Tensor::empty(tensor.dtype(), tensor.shape());
  const std::array inputs = {&from};
  const std::array outputs = {&to};
  const EvalContext operands(inputs, outputs, run);
  static const StepPtr kCopy = make_copy_step(target_for(chosen_isa(), Precision::kFull));
  if (tensor.size() > 0) kCopy->prepare(operands).run(operands);
  return to.tensor();
}

DeviceInfo describe_device() {
  const ThreadCount threads = default_thread_count();
  return {"cpu",
          true,
          {{"processor", processor_name()},
           {"instruction sets", join(supported_isas())},
           {"in use", to_string(chosen_isa())},
           {"threads", fmt::format("{} ({})", threads.count, threads.reason)}}};
}

}  // namespace runnel::cpu
