// A model as NNRt's calls describe it.
#pragma once

#include <memory>
#include <vector>

#include "neural_network_runtime/operation_builder.hpp"
#include "runnel/model.hpp"

namespace runnel::nnrt {

struct Network {
  std::vector<ModelTensor> tensors;
  std::vector<Primitive> operations;
  std::vector<uint32_t> inputs;
  std::vector<uint32_t> outputs;
  bool is_finished = false;
};

/// Outputs whose names start so follow the network's own, and exist to keep its assertions from being dropped.
inline constexpr std::string_view kAssertionPrefix = "nnrt assertion ";

Model compile(const Network& network);

/// Whether an operation can be compiled by itself.
bool is_available(const Network& network, const Primitive& operation);

}  // namespace runnel::nnrt

// NOLINTNEXTLINE(readability-identifier-naming)
struct OH_NNModel {
  /// Compilations share it.
  std::shared_ptr<runnel::nnrt::Network> network = std::make_shared<runnel::nnrt::Network>();
  std::unique_ptr<bool[]> available;
};
