// From a network to a compiled model, through a builder.
#include <algorithm>
#include <unordered_map>

#include "nnrt/descriptions.h"
#include "nnrt/model.h"
#include "nnrt/translation.h"

namespace runnel::nnrt {
namespace {

class Assembler {
 public:
  explicit Assembler(const Network& network) : network_(network) {}

  void add_input(uint32_t index, std::string name) {
    TensorInfo info = to_info(network_.tensors[index]);
    info.name = std::move(name);
    define(index, builder_.input(info));
  }

  bool knows(uint32_t index) const { return arrays_.contains(index) || !network_.tensors[index].data.empty(); }

  void add(const Primitive& operation) {
    std::vector<Array> inputs;
    inputs.reserve(operation.inputs.size());
    for (const uint32_t index : operation.inputs) inputs.push_back(array(index));
    const std::vector<Array> results = Translation(builder_, operation, network_.tensors, inputs).results();
    for (size_t i = 0; i < results.size(); ++i) define(operation.outputs[i], results[i]);
  }

  void add_output(uint32_t index, const std::string& name) { builder_.output(name, array(index)); }

  Model build() const { return builder_.build(); }

 private:
  void define(uint32_t index, const Array& value) {
    check(arrays_.emplace(index, value).second, "tensor {} gets a value twice", index);
  }

  Array array(uint32_t index) const {
    check(knows(index), "tensor {} is not an input, a constant or the result of an operation", index);
    return arrays_.contains(index) ? arrays_.at(index) : view_of(network_.tensors[index]);
  }

  const Network& network_;
  Builder builder_;
  std::unordered_map<uint32_t, Array> arrays_;
};

/// Operations may come in any order. One pass takes them all if each follows those that it reads from.
void add_operations(const Network& network, Assembler& assembler) {
  std::vector<const Primitive*> waiting;
  for (const Primitive& operation : network.operations) waiting.push_back(&operation);
  const auto add = [&](const Primitive* operation) {
    try {
      assembler.add(*operation);
    } catch (const std::exception& error) {
      throw Failure(current_code(), fmt::format("operation {}, of type {}: {}", operation - network.operations.data(),
                                                static_cast<int>(operation->operation), error.what()));
    }
  };
  while (!waiting.empty()) {
    const size_t added = std::erase_if(waiting, [&](const Primitive* operation) {
      const bool is_ready =
          std::ranges::all_of(operation->inputs, [&](uint32_t index) { return assembler.knows(index); });
      if (is_ready) add(operation);
      return is_ready;
    });
    if (added == 0) add(waiting[0]);  // Fails, and names what is missing.
  }
}

}  // namespace

Model compile(const Network& network) {
  Assembler assembler(network);
  for (size_t i = 0; i < network.inputs.size(); ++i) assembler.add_input(network.inputs[i], fmt::format("input{}", i));
  add_operations(network, assembler);
  for (size_t i = 0; i < network.outputs.size(); ++i) {
    assembler.add_output(network.outputs[i], fmt::format("output{}", i));
  }
  for (const Primitive& operation : network.operations) {
    if (operation.operation != OH_NN_OPS_ASSERT) continue;
    assembler.add_output(operation.outputs[0], fmt::format("{}{}", kAssertionPrefix, operation.outputs[0]));
  }
  return assembler.build();
}

bool is_available(const Network& network, const Primitive& operation) {
  return guarded([&] {
           Assembler assembler(network);
           for (const uint32_t index : operation.inputs) {
             if (!assembler.knows(index)) assembler.add_input(index, fmt::format("tensor{}", index));
           }
           assembler.add(operation);
         }) == OH_NN_SUCCESS;
}

}  // namespace runnel::nnrt
