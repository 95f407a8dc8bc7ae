#include "tvm/program.h"

#include <algorithm>
#include <cstring>
#include <deque>

#include "base/copy_bytes.h"
#include "base/strided.h"
#include "runtime/plan.h"
#include "runtime/profile.h"

namespace runnel::tvm {
namespace {

/// Stands for "__copy", which moves a tensor between devices and is not in the library.
int copy_tensor(Argument* arguments, TypeCode* /*codes*/, int count, Argument* /*result*/, TypeCode* /*result_code*/,
                void* /*resource*/) {
  if (count != 2) return -1;
  const Tensor from = from_dlpack(*static_cast<const DLTensor*>(arguments[0].handle));
  const Tensor to = from_dlpack(*static_cast<const DLTensor*>(arguments[1].handle));
  if (from.byte_size() != to.byte_size()) return -1;
  std::memmove(to.data(), from.data(), to.byte_size());
  return 0;
}

class ProgramExecution final : public Execution {
 public:
  explicit ProgramExecution(std::shared_ptr<const Program> program)
      : program_(std::move(program)),
        graph_(program_->graph),
        host_(program_->allocator),
        own_blocks_(program_->constant_blocks),
        blocks_(own_blocks_.size()),
        is_written_(own_blocks_.size()) {
    for (const Call& call : graph_.calls) {
      BoundCall& bound = calls_.emplace_back();
      for (const int entry : call.inputs) bind(entry, call.flattens, bound);
      for (const int entry : call.outputs) bind(entry, call.flattens, bound);
      for (const int entry : call.outputs) is_written_[graph_.entries[entry].block] = true;
    }
  }

  void run(std::span<const Value> inputs, std::span<Value> outputs, RunContext& run) override {
    place_blocks(inputs);
    host_.threads = run.threads();
    for (size_t i = 0; i < calls_.size(); ++i) {
      run.check_interrupt();
      run.profile != nullptr ? call_profiled(i, run) : call(i);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor result = tensor_of(graph_.outputs[i]);
      provide_output(result.dtype(), result.shape(), outputs[i]);
      copy_elements(result, outputs[i].tensor());
    }
  }

 private:
  struct Operand {
    int block;
    Tensor form;
    DLTensor described;
  };

  struct BoundCall {
    std::vector<Argument> arguments;
    std::vector<TypeCode> codes;
  };

  void bind(int entry, bool flattens, BoundCall& call) {
    const auto& [dtype, shape, block] = graph_.entries[entry];
    Operand& operand = operands_.emplace_back(
        Operand{block, Tensor::wrap(dtype, nullptr, flattens ? Shape{shape.count()} : shape), {}});
    operand.described = to_dlpack(operand.form);
    call.arguments.push_back({.handle = &operand.described});
    call.codes.push_back(kTensor);
  }

  Tensor tensor_of(int index) const {
    const Entry& entry = graph_.entries[index];
    return Tensor::wrap(entry.dtype, blocks_[entry.block], entry.shape);
  }

  void place_blocks(std::span<const Value> inputs) {
    for (size_t block = 0; block < blocks_.size(); ++block) {
      if (!own_blocks_[block]) own_blocks_[block] = program_->allocator(program_->block_sizes[block]);
      blocks_[block] = own_blocks_[block].get();
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      const int entry = program_->inputs[i].entry;
      const int block = graph_.entries[entry].block;
      const Tensor& given = inputs[i].tensor();
      const bool is_aligned = reinterpret_cast<uintptr_t>(given.data()) % kAlignment == 0;
      if (is_aligned && !is_written_[block] && given.byte_size() == program_->block_sizes[block]) {
        blocks_[block] = given.data();
      } else {
        copy_elements(given, tensor_of(entry));
      }
    }
    for (Operand& operand : operands_) operand.described.data = blocks_[operand.block];
  }

  void call(size_t index) {
    try {
      host_.call(program_->functions[index], calls_[index].arguments, calls_[index].codes);
    } catch (const Error& error) {
      fail(error.code(), "the artifact's function {} failed: {}", graph_.calls[index].function, error.what());
    }
  }

  void call_profiled(size_t index, RunContext& run) {
    const Call& step = graph_.calls[index];
    Value result = step.outputs.empty() ? Value() : tensor_of(step.outputs[0]);
    Value* const shown = &result;
    const ProfiledStep profiled(run, nullptr, step.function, {&shown, 1}, 0);
    call(index);
  }

  std::shared_ptr<const Program> program_;
  const GraphPlan& graph_;
  Host host_;
  std::vector<std::shared_ptr<std::byte>> own_blocks_;
  std::vector<std::byte*> blocks_;  // Those, or the inputs that can be read where they lie.
  std::vector<bool> is_written_;
  std::deque<Operand> operands_;
  std::vector<BoundCall> calls_;
};

}  // namespace

Program::Program(const Artifact& artifact, Allocator allocate)
    : graph(artifact.graph),
      allocator(std::move(allocate)),
      library(artifact.library),
      block_sizes(graph.storage_ids.size()) {
  for (const Call& call : graph.calls) {
    functions.push_back(call.function == "__copy" ? copy_tensor : library.function(call.function));
  }
  for (const Entry& entry : graph.entries) {
    const int64_t bytes = round_up(entry.shape.count() * static_cast<int64_t>(element_size(entry.dtype)), 4);
    block_sizes[entry.block] = std::max<size_t>(block_sizes[entry.block], bytes);
  }
  for (const int64_t id : graph.storage_ids) {
    constant_blocks.emplace_back(std::shared_ptr<void>(), static_cast<std::byte*>(library.linked_parameter(id)));
  }
  std::ranges::copy_if(artifact.inputs, std::back_inserter(inputs),
                       [&](const NamedEntry& input) { return !constant_blocks[graph.entries[input.entry].block]; });

  for (const auto& [name, stored] : artifact.weights) {
    const int index = std::ranges::find(graph.arguments, name, &NamedEntry::name)->entry;
    const Entry& entry = graph.entries[index];
    std::shared_ptr<std::byte>& block = constant_blocks[entry.block];
    if (block) continue;
    block = allocator(block_sizes[entry.block]);
    copy_bytes(stored.bytes(), block.get());
    stored.release_pages();
    weights.push_back({artifact.describe(name, index), Tensor::wrap(entry.dtype, block.get(), entry.shape, {}, block)});
  }
}

std::unique_ptr<Execution> Program::start() const {
  return std::make_unique<ProgramExecution>(std::static_pointer_cast<const Program>(shared_from_this()));
}

}  // namespace runnel::tvm
