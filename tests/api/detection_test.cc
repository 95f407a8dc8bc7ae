#include "runnel/detection.hpp"

#include <gtest/gtest.h>

#include "runnel/error.hpp"

namespace runnel::test {
namespace {

struct Operands {
  Shape offsets = {1, 5, 4};
  Shape scores = {1, 5, 3};
  Shape anchors = {5, 4};
  float most_overlap = 0.5;
};

std::vector<Array> detect_two_classes(const Operands& given) {
  const Detector detector{.y_scale = 10,
                          .x_scale = 10,
                          .height_scale = 5,
                          .width_scale = 5,
                          .least_score = 0.25,
                          .most_overlap = given.most_overlap,
                          .classes = 2,
                          .most_detections = 7,
                          .classes_per_detection = 1,
                          .detections_per_class = 0,
                          .suppresses_within_classes = false};
  Builder builder;
  const auto operand = [&](const Shape& shape) { return builder.constant(ones(shape, DType::kFloat32)); };
  return add_detection(builder, operand(given.offsets), operand(given.scores), operand(given.anchors), detector);
}

TEST(Detection, TakesMoreOffsetsAndAColumnForTheBackground) {
  for (const Operands& operands : {Operands{}, Operands{.offsets = {1, 5, 16}}, Operands{.scores = {1, 5, 2}}}) {
    EXPECT_EQ(detect_two_classes(operands)[0].shape(), (Shape{1, 7, 4}));
  }
}

TEST(Detection, RefusesOperandsThatDoNotFit) {
  const struct {
    const char* name;
    Operands operands;
  } cases[] = {
      {"three offsets", {.offsets = {1, 5, 3}}},   {"too few classes", {.scores = {1, 5, 1}}},
      {"too many classes", {.scores = {1, 5, 4}}}, {"scores of other boxes", {.scores = {1, 4, 3}}},
      {"one anchor", {.anchors = {1, 4}}},         {"half of each anchor", {.anchors = {5, 2}}},
      {"no overlap", {.most_overlap = 0}},
  };
  for (const auto& c : cases) EXPECT_THROW(detect_two_classes(c.operands), Error) << c.name;
}

}  // namespace
}  // namespace runnel::test
