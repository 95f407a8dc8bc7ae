#include "cuda/executable.h"

#include <list>

#include "base/growing.h"
#include "cuda/region_planner.h"
#include "graph/evaluate.h"
#include "runtime/reference.h"
#include "runtime/subgraphs.h"

namespace runnel::cuda {
namespace {

class GpuExecutable final : public Executable {
 public:
  GpuExecutable(const std::shared_ptr<const Device>& device, const Allocator& memory, Planner planned, int threads)
      : allocator(memory),
        gpu(memory.gpu()),
        planner(std::move(planned)),
        constants(evaluate_constants(planner.graph(), threads)),
        is_read_by_host(planner.graph().edge_count()),
        subgraphs(device, planner.graph()) {
    find_host_reads();
    move_weights(threads);
  }

  std::unique_ptr<Execution> start() const override;

  LoadedProgram load(Program program, int threads) const {
    std::vector<RunnelCudaKernel*> kernels = gpu.kernels_of(program, threads);
    return {std::move(program), std::move(kernels)};
  }

  Allocator allocator;
  Gpu& gpu;
  Planner planner;
  std::vector<Value> constants;       ///< By edge id; only those that the CPU needs.
  std::vector<bool> is_read_by_host;  ///< By edge id.
  std::vector<Tensor> weights;
  CompiledSubgraphs subgraphs;

 private:
  void find_host_reads() {
    for (const Stage& stage : planner.stages()) {
      for (const Node* node : stage.host_nodes) {
        for (const Wire& input : node->inputs) {
          if (input) is_read_by_host[input.id()] = true;
        }
      }
      for (const Region::Input& input : stage.region.inputs) {
        if (input.is_setting) is_read_by_host[input.wire.id()] = true;
      }
    }
  }

  void move_weights(int threads) {
    Runner runner(allocator);
    RunContext run;
    for (const Weight& weight : planner.weights()) {
      LoadedProgram packing = load(planner.plan_packing(weight), threads);
      Value packed = empty_offer(gpu.space());
      runner.run(packing, {}, std::span(&constants[weight.wire.id()], 1), std::span(&packed, 1), run);
      weights.push_back(packed.tensor());
    }
    for (const Weight& weight : planner.weights()) {
      const bool is_output = std::ranges::count(planner.graph().outputs(), weight.wire) != 0;
      if (!is_output && !is_read_by_host[weight.wire.id()]) constants[weight.wire.id()] = {};
    }
  }
};

class GpuExecution final : public Execution {
 public:
  explicit GpuExecution(std::shared_ptr<const GpuExecutable> model)
      : model_(std::move(model)),
        graph_(model_->planner.graph()),
        runner_(model_->allocator),
        subgraphs_(model_->subgraphs),
        values_(model_->constants) {
    for (const Stage& stage : model_->planner.stages()) plans_.push_back({{model_->planner, stage.region}});
  }

  void run(std::span<const Value> inputs, std::span<Value> outputs, RunContext& run) override {
    check_not_forked();
    const auto forget = [](GpuExecution* execution) { execution->forget_values(); };
    const std::unique_ptr<GpuExecution, decltype(forget)> forgetting(this, forget);

    const auto is_on_gpu = [&](const Value& value) { return this->is_on_gpu(value); };
    if (std::ranges::any_of(inputs, is_on_gpu) || std::ranges::any_of(outputs, is_on_gpu)) {
      runner_.follow_default_stream();
    }
    for (Value& offer : outputs) {  // A block that a state has outgrown is of no more use.
      if (lies_in_growing_block(offer)) offer = empty_offer(model_->gpu.space());
    }
    for (size_t i = 0; i < inputs.size(); ++i) define(graph_.inputs()[i], inputs[i]);
    for (size_t index = 0; index < plans_.size(); ++index) {
      const Stage& stage = model_->planner.stages()[index];
      for (const Node* node : stage.host_nodes) run_on_host(*node, run);
      if (!stage.region.nodes.empty()) run_region(stage.region, plans_[index], outputs, run);
    }
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = delivered(i, outputs[i]);
  }

  bool takes_growing_tensors() const override { return true; }

 private:
  /// The latest first, each with the sizes and settings that it suits.
  using Programs = std::list<std::pair<std::string, LoadedProgram>>;

  struct Plans {
    RegionPlanner planner;
    Programs kept{};
  };

  bool is_on_gpu(const Value& value) const {
    return value.is_tensor() && value.tensor().space() == model_->gpu.space();
  }

  void define(Wire wire, const Value& value) {
    const bool must_move = is_on_gpu(value) && model_->is_read_by_host[wire.id()];
    values_[wire.id()] = must_move ? runner_.copy(value.tensor()) : value;
    defined_.push_back(wire.id());
  }

  void forget_values() {
    for (const int id : defined_) values_[id] = {};
    defined_.clear();
    region_inputs_.clear();
    region_outputs_.clear();
  }

  void run_on_host(const Node& node, RunContext& run) {
    run.check_interrupt();
    for (const Wire& output : node.outputs) defined_.push_back(output.id());
    const size_t step = run.profile != nullptr ? run.profile->size() : 0;
    evaluate_node(node, values_, run, subgraphs_);
    if (run.profile != nullptr) (*run.profile)[step].kernel += " on the CPU";
  }

  LoadedProgram plan(Plans& plans, int threads) const {
    return model_->load(plans.planner.plan(region_inputs_), threads);
  }

  LoadedProgram& program_for(const Region& region, Plans& plans, int threads) {
    constexpr size_t kMostPrograms = 64;
    Programs& programs = plans.kept;
    const auto append = [&](const void* data, size_t bytes) { key_.append(static_cast<const char*>(data), bytes); };
    key_.clear();
    for (size_t i = 0; i < region.inputs.size(); ++i) {
      const Tensor& input = region_inputs_[i].tensor();
      append(input.shape().begin(), input.shape().size() * sizeof(int64_t));
      if (region.inputs[i].is_setting) append(input.data(), input.byte_size());
    }
    const auto found = std::ranges::find(programs, key_, &Programs::value_type::first);
    if (found != programs.end()) {
      programs.splice(programs.begin(), programs, found);
    } else {
      LoadedProgram loaded = plan(plans, threads);
      if (programs.size() == kMostPrograms) programs.pop_back();
      programs.emplace_front(key_, std::move(loaded));
    }
    return programs.front().second;
  }

  /// Which of the graph's outputs is the first to be that wire; their count if none is.
  size_t output_index(Wire wire) const { return std::ranges::find(graph_.outputs(), wire) - graph_.outputs().begin(); }

  void run_region(const Region& region, Plans& plans, std::span<const Value> offers, RunContext& run) {
    region_inputs_.clear();
    for (const Region::Input& input : region.inputs) region_inputs_.push_back(values_[input.wire.id()]);
    region_outputs_.clear();
    for (const Wire& wire : region.outputs) {
      const size_t index = output_index(wire);
      const Value offer = index < offers.size() ? offers[index] : empty_offer(model_->gpu.space());
      region_outputs_.push_back(model_->is_read_by_host[wire.id()] ? Value() : offer);
    }
    // A program for a growing tensor suits only its present length and room, so it is not kept.
    std::optional<LoadedProgram> passing;
    if (std::ranges::any_of(region_inputs_, lies_in_growing_block)) passing = plan(plans, run.threads());
    LoadedProgram& program = passing ? *passing : program_for(region, plans, run.threads());
    run.check_interrupt();
    runner_.run(program, model_->weights, region_inputs_, region_outputs_, run);
    for (size_t i = 0; i < region.outputs.size(); ++i) define(region.outputs[i], region_outputs_[i]);
  }

  /// An output, in the memory space of what was offered for it.
  Value delivered(size_t index, const Value& offer) {
    const Wire wire = graph_.outputs()[index];
    const Value& value = values_[wire.id()];
    if (!is_on_gpu(value)) {
      const bool must_move = is_on_gpu(offer) && value.is_tensor() && value.dtype() != DType::kString;
      if (must_move) return runner_.copy(value.tensor().dense(), offer);
      const bool is_in_offer = value.is_tensor() && offer.is_tensor() && value.tensor().data() == offer.tensor().data();
      return is_in_offer && output_index(wire) == index ? value : retained(value);
    }
    const bool was_made_for_it = wire.producer() != nullptr && output_index(wire) == index;
    const bool takes_any_form = is_on_gpu(offer) && offer.tensor().data() == nullptr;
    return was_made_for_it && (takes_any_form || !growth_axis(value)) ? value : runner_.copy(value.tensor(), offer);
  }

  std::shared_ptr<const GpuExecutable> model_;
  const Graph& graph_;
  Runner runner_;
  SubgraphExecutions subgraphs_;
  std::vector<Plans> plans_;   // By stage.
  std::vector<Value> values_;  // By edge id.
  std::vector<int> defined_;   // The values of this run.
  std::vector<Value> region_inputs_;
  std::vector<Value> region_outputs_;
  std::string key_;
};

std::unique_ptr<Execution> GpuExecutable::start() const {
  check_not_forked();
  return std::make_unique<GpuExecution>(std::static_pointer_cast<const GpuExecutable>(shared_from_this()));
}

}  // namespace

std::shared_ptr<const Executable> make_executable(const std::shared_ptr<const Device>& device,
                                                  const Allocator& allocator, Planner planner, int threads) {
  return std::make_shared<GpuExecutable>(device, allocator, std::move(planner), threads);
}

}  // namespace runnel::cuda
