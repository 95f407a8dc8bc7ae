// RUNNEL_RANDOM_GRAPHS sets how many graphs to try, and RUNNEL_FIRST_SEED where to start.
#include <cstdlib>
#include <thread>

#include "base/dtype.h"
#include "cpu/device.h"
#include "support/random_graph.h"
#include "support/runner.h"

namespace runnel::test {
namespace {

int from_environment(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoi(text) : otherwise;
}

void expect_agreement_as_shapes_change(int seed) {
  RandomGraph random(seed);
  const std::vector<cpu::Isa> isas = cpu::supported_isas();
  const cpu::Isa isa = isas[seed % isas.size()];
  SCOPED_TRACE(fmt::format("on {}\n{}fused:\n{}", isa, *random.graph(), *cpu::fuse(random.graph(), isa)));
  const int threads = 1 + seed / static_cast<int>(isas.size()) % 3;
  Runner reference(random.graph());
  Runner tuned(cpu::make_device(isa, threads), random.graph(), threads);

  std::vector<std::vector<Value>> runs(4);
  for (std::vector<Value>& inputs : runs) inputs = random.draw_inputs();
  runs.push_back(runs[0]);  // On a schedule whose arena has moved since.
  for (size_t run = 0; run < runs.size(); ++run) {
    SCOPED_TRACE(
        fmt::format("run {}, with the knob at {}: {}", run, runs[run][0].values<int64_t>()[0], join(runs[run])));
    const std::vector<Tensor> expected = reference.run(runs[run]);
    const std::vector<Tensor> actual = run % 2 == 0 ? tuned.run(runs[run]) : tuned.run_into(runs[run], expected);
    for (size_t i = 0; i < expected.size(); ++i) {
      const Tolerance tolerance = is_float(expected[i].dtype()) ? random.tolerance() : kExact;
      ASSERT_TRUE(is_close(actual[i], expected[i], tolerance)) << "output " << i;
    }
  }
}

TEST(RandomGraphs, GiveTheReferencesResults) {
  const int first = from_environment("RUNNEL_FIRST_SEED", 0);
  const int count = from_environment("RUNNEL_RANDOM_GRAPHS", 1000);
  for (int seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    EXPECT_NO_THROW(expect_agreement_as_shapes_change(seed));
  }
}

TEST(RandomGraphs, GiveEightThreadsTheResultsOfOne) {
  for (int seed = 0; seed < 60; ++seed) {
    RandomGraph random(seed);
    const auto device = cpu::make_device(cpu::chosen_isa(), 2);
    const std::vector<Value> inputs = random.draw_inputs();
    const std::vector<Tensor> expected = Runner(device, random.graph()).run(inputs);
    const auto shared = device->compile(random.graph());  // It has not run, so the threads race to what it makes late.
    const auto serve = [&] {
      const std::vector<Tensor> actual = Runner(*shared, *random.graph(), 2).run(inputs);
      for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(is_same(actual[i], expected[i])) << "seed " << seed;
    };
    std::array<std::jthread, 8> threads;
    for (std::jthread& thread : threads) thread = std::jthread(serve);
  }
}

}  // namespace
}  // namespace runnel::test
