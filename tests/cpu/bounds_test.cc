// Kernels touch nothing outside the sizes that they are given.
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <numeric>

#include "cpu/tile_driver.h"
#include "support/example.h"

namespace runnel::test {
namespace {

using namespace cpu;  // NOLINT(google-build-using-namespace)

/// A page between two that fault.
class FencedPage {
 public:
  FencedPage() : all_(static_cast<char*>(mmap(nullptr, 3 * size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    EXPECT_EQ(mprotect(all_ + size_, size_, PROT_READ | PROT_WRITE), 0);
  }
  FencedPage(const FencedPage&) = delete;
  FencedPage& operator=(const FencedPage&) = delete;
  ~FencedPage() { munmap(all_, 3 * size_); }

  template <class T>
  std::span<T> as() const {
    return {reinterpret_cast<T*>(all_ + size_), size_ / sizeof(T)};
  }

 private:
  size_t size_ = sysconf(_SC_PAGESIZE);
  char* all_;
};

TEST(CpuBounds, PartialVectorsAreReadAtEitherEndOfAPage) {
  const FencedPage page;
  const std::span floats = page.as<float>();
  std::iota(floats.begin(), floats.end(), 1);
  for (const Isa isa : supported_isas()) {
    for (int64_t count = 1; count < 20; ++count) {
      for (const std::span row : {floats.first(count), floats.last(count), floats.last(count + 3).first(count)}) {
        float sum = 0;
        kernels_for(isa).reduce_rows[static_cast<size_t>(Reduction::kSum)]({row.data(), 0}, {1, count}, 1, &sum);
        EXPECT_EQ(sum, std::accumulate(row.begin(), row.end(), 0.0F)) << to_string(isa);
        std::vector<float> copy(count);
        kernels_for(isa).apply(Opcode::kAbs, {{{row.data(), 0}}, {}, {copy.data(), 0}, {1, count}});
        EXPECT_THAT(copy, testing::ElementsAreArray(row)) << to_string(isa);
      }
    }
  }
}

// As they may in a .runnel file.
TEST(CpuBounds, PackedCodesMayHoldAnyBytes) {
  constexpr int64_t kRows = 5;
  constexpr int64_t kDepth = 92;
  constexpr int64_t kColumns = 21;
  constexpr int32_t kUntouched = 77;
  constexpr Encoding kAsSums{DType::kInt32};
  constexpr uint8_t kZeroPoint = 0;
  const FencedPage page;
  const CodeRows a{page.as<uint8_t>().last(kRows * kDepth).data(), kDepth};
  for (const Isa isa : supported_isas()) {
    for (int seed = 0; seed < 50; ++seed) {
      Example e(seed);
      const Target& target = target_for(isa, Precision::kFull);
      const Panels panels(target, kDepth, kColumns, Panels::Form::kOffsetCodes);
      std::vector<uint32_t> packed(panels.size());
      for (uint32_t& word : packed) word = e.random.integer(0, e.random.pick<int64_t>({9, 30, UINT32_MAX}));
      std::vector<float> scratch(scratch_floats(panels, kRows));
      std::vector<int32_t> sums((kRows + 1) * kColumns, kUntouched);
      const Product product{.a = a,
                            .rows = kRows,
                            .packed = reinterpret_cast<const float*>(packed.data()),
                            .panels = panels,
                            .c = RowsOf<int32_t>{sums.data(), kColumns},
                            .scratch = scratch.data()};
      multiply(target, product, panels.all(), {.sums = {&kAsSums, {&kZeroPoint, 0}}});
      EXPECT_THAT(std::span(sums).last(kColumns), testing::Each(kUntouched));
    }
  }
}

}  // namespace
}  // namespace runnel::test
