// Running a compilation.
#include <algorithm>
#include <cstring>
#include <mutex>

#include "neural_network_runtime/neural_network_runtime.h"
#include "nnrt/compilation.h"
#include "nnrt/descriptions.h"
#include "nnrt/model.h"
#include "nnrt/status.h"
#include "runnel/error.hpp"

using namespace runnel;        // NOLINT(google-build-using-namespace)
using namespace runnel::nnrt;  // NOLINT(google-build-using-namespace)

namespace {

struct InputPort {
  explicit InputPort(const TensorInfo& info) : desc(to_desc(info)) {
    for (const int32_t size : desc.shape) {
      least.push_back(size == -1 ? 1 : size);
      most.push_back(size == -1 ? INT32_MAX : size);
    }
  }

  /// A checked view of the caller's memory.
  Tensor view(OH_NN_DataType type, std::span<const int32_t> shape, const void* data, size_t size) const {
    const auto fits = [](int32_t declared, int32_t given) { return declared == -1 || declared == given; };
    const bool is_scalar = shape.empty() && desc.shape == std::vector{1};
    check(type == desc.data_type, "{} takes {}", desc.name, to_dtype(desc.data_type));
    check(!is_dynamic(shape) && (is_scalar || std::ranges::equal(desc.shape, shape, fits)),
          "{} has the shape [{}], and cannot take [{}]", desc.name, join(desc.shape), join(shape));
    check(data != nullptr && size >= checked_byte_size(type, shape), "the buffer for {} is too small", desc.name);
    return Tensor::wrap(to_dtype(type), data, to_shape(shape));
  }

  NN_TensorDesc desc;
  std::vector<size_t> least;
  std::vector<size_t> most;
  std::optional<Tensor> standing;  // What the older calls have set.
};

struct OutputPort {
  explicit OutputPort(const TensorInfo& info) : desc(to_desc(info)), latest_shape(desc.shape) {}

  void check_room(std::span<const std::byte> buffer, size_t needed) const {
    check(buffer.size() >= needed, "{} needs {} bytes, but its buffer has {}", desc.name, needed, buffer.size());
  }

  NN_TensorDesc desc;
  std::vector<int32_t> latest_shape;
  std::span<std::byte> standing;
};

template <class Ports>
auto& port_at(Ports& ports, size_t index) {
  check(index < ports.size(), "there is no input or output {} among {}", index, ports.size());
  return ports[index];
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
struct OH_NNExecutor {
  explicit OH_NNExecutor(const Model& model)
      : inputs(model.inputs().begin(), model.inputs().end()), session(model.session()) {
    for (const TensorInfo& output : model.outputs()) {
      if (!output.name.starts_with(kAssertionPrefix)) outputs.emplace_back(output);
    }
  }

  void run(std::span<const Input> fed, std::span<const std::span<std::byte>> buffers) {
    const Outputs results = compute(fed);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& result = results[i].tensor();
      std::vector<int32_t>& shape = outputs[i].latest_shape;
      if (result.rank() > 0) shape.assign(result.shape().begin(), result.shape().end());
    }
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].check_room(buffers[i], results[i].tensor().byte_size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      std::memcpy(buffers[i].data(), results[i].tensor().data(), results[i].tensor().byte_size());
    }
  }

  /// The arguments have been checked, so whatever goes wrong here is a failure of the run.
  Outputs compute(std::span<const Input> fed) {
    try {
      return session.run(fed);
    } catch (const Error& error) {
      throw Failure(error.code() == ErrorCode::kOutOfMemory ? OH_NN_MEMORY_ERROR : OH_NN_FAILED, error.what());
    }
  }

  std::vector<InputPort> inputs;
  std::vector<OutputPort> outputs;
  Session session;
  std::mutex mutex;
};

OH_NNExecutor* OH_NNExecutor_Construct(OH_NNCompilation* compilation) {
  return construct([&] {
    check(at(compilation).built.has_value(), "the compilation has not been built");
    return OH_NNExecutor(*compilation->built);
  });
}

void OH_NNExecutor_Destroy(OH_NNExecutor** executor) { destroy(executor); }

OH_NN_ReturnCode OH_NNExecutor_GetInputCount(const OH_NNExecutor* executor, size_t* count) {
  return guarded([&] { at(count) = at(executor).inputs.size(); });
}

OH_NN_ReturnCode OH_NNExecutor_GetOutputCount(const OH_NNExecutor* executor, size_t* count) {
  return guarded([&] { at(count) = at(executor).outputs.size(); });
}

NN_TensorDesc* OH_NNExecutor_CreateInputTensorDesc(const OH_NNExecutor* executor, size_t index) {
  return construct([&] { return port_at(at(executor).inputs, index).desc; });
}

NN_TensorDesc* OH_NNExecutor_CreateOutputTensorDesc(const OH_NNExecutor* executor, size_t index) {
  return construct([&] { return port_at(at(executor).outputs, index).desc; });
}

OH_NN_ReturnCode OH_NNExecutor_GetInputDimRange(const OH_NNExecutor* executor, size_t index, size_t** least,
                                                size_t** most, size_t* rank) {
  return guarded([&] {
    auto& port = const_cast<InputPort&>(port_at(at(executor).inputs, index));
    std::tie(vacant(least), vacant(most), at(rank)) =
        std::tuple(port.least.data(), port.most.data(), port.least.size());
  });
}

OH_NN_ReturnCode OH_NNExecutor_GetOutputShape(OH_NNExecutor* executor, uint32_t index, int32_t** shape,
                                              uint32_t* rank) {
  return guarded([&] {
    std::vector<int32_t>& sizes = port_at(at(executor).outputs, index).latest_shape;
    std::tie(vacant(shape), at(rank)) = std::pair(sizes.data(), sizes.size());
  });
}

OH_NN_ReturnCode OH_NNExecutor_RunSync(OH_NNExecutor* executor, NN_Tensor* inputs[], size_t input_count,
                                       NN_Tensor* outputs[], size_t output_count) {
  return guarded([&] {
    const std::lock_guard lock(at(executor).mutex);
    check(input_count == executor->inputs.size() && output_count == executor->outputs.size(),
          "the model has {} inputs and {} outputs", executor->inputs.size(), executor->outputs.size());
    std::vector<Input> fed;
    for (const NN_Tensor* input : items(inputs, input_count)) {
      const auto& [desc, bytes] = at(input);
      fed.push_back(
          {{}, executor->inputs[fed.size()].view(desc.data_type, desc.shape, bytes.data(), bytes.byte_size())});
    }
    std::vector<std::span<std::byte>> buffers;
    for (const NN_Tensor* output : items(outputs, output_count)) {
      const NN_TensorDesc& wanted = executor->outputs[buffers.size()].desc;
      check(at(output).desc.data_type == wanted.data_type, "{} is {}", wanted.name, to_dtype(wanted.data_type));
      buffers.emplace_back(output->bytes.data(), output->bytes.byte_size());
    }
    executor->run(fed, buffers);
    for (size_t i = 0; i < output_count; ++i) outputs[i]->desc.shape = executor->outputs[i].latest_shape;
  });
}

OH_NN_ReturnCode OH_NNExecutor_SetInput(OH_NNExecutor* executor, uint32_t index, const OH_NN_Tensor* tensor,
                                        const void* data, size_t size) {
  return guarded([&] {
    InputPort& port = port_at(at(executor).inputs, index);
    const OH_NN_Tensor& given = at(tensor);
    port.standing = port.view(given.dataType, items(given.dimensions, given.dimensionCount), data, size).clone();
  });
}

OH_NN_ReturnCode OH_NNExecutor_SetOutput(OH_NNExecutor* executor, uint32_t index, void* buffer, size_t size) {
  return guarded([&] {
    OutputPort& port = port_at(at(executor).outputs, index);
    const std::span bytes = items(static_cast<std::byte*>(buffer), size);
    port.check_room(bytes, checked_byte_size(port.desc.data_type, port.desc.shape));
    port.standing = bytes;
  });
}

OH_NN_ReturnCode OH_NNExecutor_Run(OH_NNExecutor* executor) {
  return guarded([&] {
    const std::lock_guard lock(at(executor).mutex);
    std::vector<Input> fed;
    for (const InputPort& port : executor->inputs) {
      check(port.standing.has_value(), "{} has not been set", port.desc.name);
      fed.push_back({{}, *port.standing});
    }
    std::vector<std::span<std::byte>> buffers;
    for (const OutputPort& port : executor->outputs) {
      check(!port.standing.empty(), "{} has not been set", port.desc.name);
      buffers.push_back(port.standing);
    }
    executor->run(fed, buffers);
  });
}
