// What only C++ callers meet. The Python tests cover the rules that both languages share.
#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "base/file.h"
#include "runnel/runnel.hpp"

namespace runnel {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::HasSubstr;
using testing::Property;
using testing::Throws;
using testing::ThrowsMessage;

constexpr std::string_view kDigits = "examples/digits/digits.onnx";

auto throws_code(ErrorCode code) { return Throws<Error>(Property(&Error::code, code)); }

/// A picture of an upright stroke.
Tensor one() {
  Tensor image = Tensor::zeros(DType::kFloat32, {1, 1, 28, 28});
  for (int row = 4; row < 24; ++row) std::fill_n(image.data<float>() + row * 28 + 13, 2, 1.0F);
  return image;
}

template <class T>
concept GivesValues = requires(T&& tensor) { std::forward<T>(tensor).template values<float>(); };

static_assert(GivesValues<const Value&> && GivesValues<Tensor&>);
static_assert(!GivesValues<Value> && !GivesValues<Tensor>, "a span of a temporary would dangle");

TEST(Model, OutputsOutliveLaterRunsAndTheModel) {
  Outputs outputs;
  {
    const Model model = load(kDigits);
    outputs = model.run({{"image", one()}});
    model.run({{"image", Tensor::zeros(DType::kFloat32, {1, 1, 28, 28})}});
  }
  ASSERT_EQ(outputs.name(0), "probabilities");
  EXPECT_GT(outputs["probabilities"].values<float>()[1], 0.9);
  EXPECT_THAT([&] { outputs["scores"]; }, ThrowsMessage<Error>(HasSubstr("among: probabilities")));
  EXPECT_THAT([&] { outputs[1]; }, throws_code(ErrorCode::kInvalidArgument));
}

TEST(Model, GivesEightThreadsTheResultsOfOne) {
  const Outputs expected = load(kDigits, {.threads = 1}).run({{"image", one()}});
  const Model shared = load(kDigits, {.threads = 2});
  const auto serve = [&] {
    for (const Model& model : {shared, load(kDigits, {.threads = 2}), shared}) {
      const Outputs outputs = model.run({{"image", one()}});
      EXPECT_THAT(outputs[0].values<float>(), ElementsAreArray(expected[0].values<float>()));
    }
  };
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) thread = std::jthread(serve);
}

TEST(Model, DoesNotDependOnTheBytesItCameFrom) {
  const Bytes file = Bytes::map_file(kDigits);
  std::vector<std::byte> bytes(file.data(), file.data() + file.size());
  const Model model = load(bytes);
  std::ranges::fill(bytes, std::byte{0xFF});

  const Outputs expected = load(kDigits).run({{"image", one()}});
  const Outputs found = model.run({{"", one()}});
  EXPECT_THAT(found[0].values<float>(), ElementsAreArray(expected[0].values<float>()));
}

TEST(Model, ErrorsCarryACode) {
  const Model model = load(kDigits);
  EXPECT_THAT([] { load("absent.onnx"); }, throws_code(ErrorCode::kFile));
  EXPECT_THAT([] { load("examples/digits/labels.txt"); }, throws_code(ErrorCode::kParse));
  EXPECT_THAT([] { load(kDigits, {.device = "abacus"}); }, throws_code(ErrorCode::kDevice));
  EXPECT_THAT([&] { model.run({{"image", one()}, {"image", one()}}); }, throws_code(ErrorCode::kInvalidArgument));

  const std::atomic<bool> cancel = true;
  EXPECT_THAT([&] { model.run({{"image", one()}}, {.cancel = &cancel}); }, throws_code(ErrorCode::kCancelled));
}

TEST(Model, ProfilesItsStepsInOrder) {
  std::vector<StepProfile> steps;
  load(kDigits).run({{"image", one()}}, {.profile = &steps});
  ASSERT_FALSE(steps.empty());
  EXPECT_TRUE(std::ranges::is_sorted(steps, {}, &StepProfile::start_seconds));
  EXPECT_THAT(steps.back().nodes, HasSubstr("Softmax"));
}

TEST(Session, WritesIntoTheCallersVectorButNotAConstantOne) {
  Session session = load(kDigits).session();
  const std::vector<float> constant(10);
  EXPECT_THAT([&] { session.bind_output("probabilities", Tensor::view(constant, {10})); },
              ThrowsMessage<Error>(HasSubstr("read-only")));

  std::vector<float> scores(10);
  session.bind_input("image", one());
  session.bind_output("probabilities", Tensor::view(scores, {10}));
  const Outputs outputs = session.run();
  EXPECT_EQ(outputs[0].tensor().data<float>(), scores.data());
  EXPECT_EQ(outputs[0].shape(), Shape({1, 10}));
  EXPECT_GT(scores[1], 0.9);
}

TEST(Warnings, GoToTheHandler) {
  std::vector<std::string> warnings;
  set_warning_handler([&](std::string_view message) { warnings.emplace_back(message); });
  setenv("RUNNEL_THREADS", "many", 1);
  load(kDigits);
  unsetenv("RUNNEL_THREADS");
  set_warning_handler({});
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("RUNNEL_THREADS")));
}

}  // namespace
}  // namespace runnel
