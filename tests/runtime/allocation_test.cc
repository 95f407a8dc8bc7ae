// Replaces the test program's operator new with one that counts. Tensors are seen too: each has a counted owner.
#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <new>

#include "cpu/device.h"
#include "ops/attention.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalize.h"
#include "ops/recurrent.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "support/example.h"

namespace {
std::atomic<int64_t> allocations = 0;
}  // namespace

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  allocations.fetch_add(1, std::memory_order_relaxed);
  return std::malloc(std::max<size_t>(bytes, 1));
}
void* operator new(size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace runnel::test {
namespace {

Wire image_network(Example& e) {
  const Wire x = move_axis(e.input({1, 3, 40, 40}), 1, -1);
  Wire y = unary(UnaryKind::kClamp, emit(Conv{square_window(3)}, {x, e.weights({32, 3, 3, 3})}), 0, 6);
  y = y + emit(Conv{square_window(3)}, {y, e.weights({32, 3, 3, 32})});
  const Wire pooled = emit(Pool{PoolKind::kMean, square_window(3, 2)}, {y});
  const Wire resized = emit(Resize{.axes = {1, 2}}, {pooled, e.graph->sizes({40, 40})});
  y = concat({emit(Conv{square_window(3), 32}, {y, e.weights({32, 3, 3, 1})}), resized}, -1);
  return softmax(reduce(ReduceKind::kMean, y, {1, 2}), -1);
}

Wire text_network(Example& e) {
  const Wire embedded = gather(e.weights({50, 32}), e.input({1, 20}, 50, DType::kInt64), 0);
  const Wire heads = reshape(emit(Normalize{1e-5}, {embedded}), {1, 20, 4, 8});
  const Wire y = reshape(emit(Attention{}, {heads, heads, heads}), {20, 32});
  return matmul(unary(UnaryKind::kGelu, matmul(y, e.weights({32, 32}))), transpose(y, {1, 0}));
}

Wire recurrent_network(Example& e) {
  return emit(Lstm{}, {e.input({4, 1, 64}), e.weights({64, 16}), e.input({1, 16}), Wire(), e.input({1, 16})});
}

TEST(Plan, AllocatesNothingInARepeatedRun) {
  for (const auto build : {image_network, text_network, recurrent_network}) {
    Example e;
    e.graph->set_outputs({build(e)});
    const std::unique_ptr<Execution> execution = cpu::make_device(cpu::chosen_isa(), 1)->compile(e.graph)->start();
    RunContext run;
    std::vector<Value> outputs(1);
    const auto allocations_of_a_run = [&] {
      const int64_t before = allocations;
      execution->run(e.inputs, outputs, run);
      return allocations - before;
    };
    EXPECT_GT(allocations_of_a_run(), 0);
    EXPECT_EQ(allocations_of_a_run(), 0) << to_string(*e.graph);
  }
}

}  // namespace
}  // namespace runnel::test
