#include "base/growing.h"

#include <gtest/gtest.h>

#include "base/strided.h"
#include "support/compare.h"
#include "support/random.h"

namespace runnel::test {
namespace {

Tensor rows(const Tensor& tensor, int64_t first, int64_t count) {
  return view_of(tensor, Layout::of(tensor).sliced(1, first, count));
}

Tensor appended(const Tensor& growing, const Tensor& more) {
  Tensor longer = lengthened(growing, growing.dim(1) + more.dim(1));
  copy_elements(more, rows(longer, growing.dim(1), more.dim(1)));
  return longer;
}

class Growing : public testing::Test {
 protected:
  Tensor all_ = Random(0).tensor({3, 9, 4});
  /// The first four rows, with room for four more.
  Tensor four_ = appended(as_growing(rows(all_, 0, 3).clone(), 1), rows(all_, 3, 1));
};

TEST_F(Growing, MovesOnlyWhenItsRoomIsUsedUp) {
  const Tensor eight = appended(four_, rows(all_, 4, 4));
  EXPECT_EQ(eight.data(), four_.data());
  const Tensor nine = appended(eight, rows(all_, 8, 1));
  EXPECT_NE(nine.data(), four_.data());
  EXPECT_TRUE(is_same(nine.dense(), all_));
}

TEST_F(Growing, NeverOverwritesWhatALongerWindowSees) {
  const Tensor first = appended(four_, rows(all_, 4, 1));
  const Tensor second = appended(four_, rows(all_, 8, 1));
  EXPECT_TRUE(is_same(first.dense(), rows(all_, 0, 5).dense()));
  EXPECT_TRUE(is_same(rows(second, 4, 1).dense(), rows(all_, 8, 1).dense()));
}

TEST_F(Growing, SlidesAWindowInPlace) {
  const Tensor slid = appended(rows(four_, 2, 2), rows(all_, 4, 1));
  EXPECT_EQ(slid.data(), rows(four_, 2, 2).data());
  EXPECT_TRUE(is_same(slid.dense(), rows(all_, 2, 3).dense()));
}

TEST_F(Growing, TellsWindowsFromOtherViews) {
  EXPECT_EQ(growth_axis(four_), 1);
  EXPECT_EQ(growth_axis(all_), std::nullopt);
  const Layout layout = Layout::of(four_);
  for (const Layout& other :
       {layout.permuted(std::array{0, 2, 1}), layout.sliced(0, 1, 2), layout.sliced(1, 0, 2, 2)}) {
    EXPECT_EQ(growth_axis(view_of(four_, other)), std::nullopt);
    EXPECT_TRUE(lies_in_growing_block(view_of(four_, other)));
  }
}

}  // namespace
}  // namespace runnel::test
