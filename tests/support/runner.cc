#include "support/runner.h"

#include <gtest/gtest.h>

#include <cstring>

#include "runtime/reference.h"

namespace runnel::test {

Runner::Runner(const std::shared_ptr<const Device>& device, const std::shared_ptr<const Graph>& graph, int threads)
    : Runner(*device->compile(graph), *graph, threads) {}

Runner::Runner(const Executable& executable, const Graph& graph, int threads)
    : execution_(executable.start()), output_count_(graph.outputs().size()), context_(threads) {
  context_.least_shared_flops = 0;  // Small examples stand for large ones.
}

Runner::Runner(const std::shared_ptr<const Graph>& graph) : Runner(make_reference_device(1), graph) {}

std::vector<Tensor> Runner::run(std::span<const Value> inputs) {
  return run(inputs, std::vector<Value>(output_count_));
}

std::vector<Tensor> Runner::run(std::span<const Value> inputs, std::vector<Value> outputs) {
  profile_.clear();
  context_.profile = &profile_;
  execution_->run(inputs, outputs, context_);
  std::vector<Tensor> tensors;
  for (const Value& output : outputs) tensors.push_back(output.tensor());
  return tensors;
}

std::vector<Tensor> Runner::run_into(std::span<const Value> inputs, std::span<const Tensor> expected) {
  constexpr int64_t kMargin = 64;
  constexpr char kFiller = '\xFF';
  std::vector<Tensor> buffers;
  std::vector<Value> offered;
  for (const Tensor& like : expected) {
    const Tensor& buffer = buffers.emplace_back(Tensor::empty(like.dtype(), {like.size() + kMargin}));
    std::memset(buffer.data(), kFiller, buffer.byte_size());
    offered.emplace_back(buffer.strided(like.shape()));
  }
  std::vector<Tensor> outputs = run(inputs, std::move(offered));
  for (size_t i = 0; i < buffers.size(); ++i) {
    const std::string_view bytes(buffers[i].data<char>(), buffers[i].byte_size());
    EXPECT_EQ(bytes.find_first_not_of(kFiller, expected[i].byte_size()), std::string_view::npos)
        << "the run wrote past the end of output " << i;
  }
  return outputs;
}

std::vector<std::string> Runner::kernels() const {
  std::vector<std::string> names;
  for (const StepProfile& step : profile_) names.push_back(step.kernel);
  return names;
}

}  // namespace runnel::test
