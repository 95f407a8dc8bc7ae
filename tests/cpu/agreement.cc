#include "cpu/agreement.h"

#include <cstring>

#include "cpu/device.h"
#include "support/runner.h"

namespace runnel::test {
namespace {

testing::AssertionResult has_same_bits(const Tensor& actual, const Tensor& expected) {
  const bool is_copy =
      actual.shape() == expected.shape() && std::memcmp(actual.data(), expected.data(), actual.byte_size()) == 0;
  return is_copy ? testing::AssertionSuccess() : is_same(actual, expected);
}

}  // namespace

std::string expect_agreement(Example& example, const Wires& outputs, const Tolerance& tolerance) {
  example.graph->set_outputs(outputs);
  SCOPED_TRACE(to_string(*example.graph));
  const std::vector<Tensor> expected = Runner(example.graph).run(example.inputs);
  std::string kernels;
  for (const cpu::Isa isa : cpu::supported_isas()) {
    std::vector<Tensor> on_one_thread;
    for (const int threads : {1, 2, 5}) {
      Runner runner(cpu::make_device(isa, threads), example.graph, threads);
      const std::vector<Tensor> actual = runner.run_into(example.inputs, expected);
      const std::string ran = join(runner.kernels(), "; ");
      if (threads == 1) on_one_thread = actual;
      for (size_t i = 0; i < actual.size(); ++i) {
        EXPECT_TRUE(threads == 1 ? is_close(actual[i], expected[i], tolerance)
                                 : has_same_bits(actual[i], on_one_thread[i]))
            << fmt::format("output {} on {} with {} threads, through {}", i, isa, threads, ran);
      }
      kernels += ran + "\n";
    }
  }
  return kernels;
}

std::string expect_agreement_on_seeds(int count, FunctionRef<Wire(Example&)> build, const Tolerance& tolerance) {
  std::string kernels;
  for (int seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Example example(seed);
    kernels += expect_agreement(example, {build(example)}, tolerance);
  }
  return kernels;
}

}  // namespace runnel::test
