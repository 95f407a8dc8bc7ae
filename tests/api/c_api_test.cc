#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <functional>

#include "runnel/runnel.h"

// In C, the members that an initializer leaves out are zero without a warning.
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

namespace runnel::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

#define ASSERT_OK(call) ASSERT_EQ(call, RUNNEL_OK) << runnel_last_error()

/// Frees a handle when the test ends.
template <class T, void (*kRelease)(T*)>
struct Owned {
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { kRelease(handle); }

  T* handle = nullptr;
};
using OwnedValue = Owned<runnel_value, runnel_value_free>;
using OwnedModel = Owned<runnel_model, runnel_model_free>;
using OwnedBuilder = Owned<runnel_builder, runnel_builder_free>;
using OwnedOutputs = Owned<runnel_outputs, runnel_outputs_free>;

constexpr int64_t kTwo = 2;
constexpr int64_t kFree = -1;

std::vector<float> floats_of(const runnel_value* value) {
  runnel_tensor tensor{};
  EXPECT_EQ(runnel_value_tensor(value, &tensor), RUNNEL_OK);
  return {static_cast<const float*>(tensor.data), static_cast<const float*>(tensor.data) + tensor.count};
}

/// The model gives y = LeakyRelu(x, 0.5), for x of the shape [N].
class CApi : public testing::Test {
 protected:
  void SetUp() override {
    const char* const axis = "N";
    const runnel_attribute slope{.name = "alpha", .kind = RUNNEL_ATTRIBUTE_FLOAT, .real = 0.5};
    ASSERT_OK(runnel_builder_create(&builder.handle));
    ASSERT_OK(runnel_builder_input(builder.handle, "x", RUNNEL_FLOAT32, &kFree, &axis, 1, &x));
    ASSERT_OK(runnel_builder_add(builder.handle, "LeakyRelu", &x, 1, &slope, 1, &y, 1));
    ASSERT_OK(runnel_builder_output(builder.handle, "y", y));
    ASSERT_OK(runnel_builder_build(builder.handle, nullptr, &model.handle));
    ASSERT_OK(runnel_tensor_view(RUNNEL_FLOAT32, &kTwo, 1, numbers.data(), sizeof numbers, &input.handle));
  }

  std::vector<float> result_of(const runnel_model* which) const {
    const runnel_input fed{"x", input.handle};
    OwnedOutputs outputs;
    const runnel_value* value = nullptr;
    EXPECT_EQ(runnel_model_run(which, &fed, 1, nullptr, &outputs.handle), RUNNEL_OK) << runnel_last_error();
    EXPECT_EQ(runnel_outputs_at(outputs.handle, 0, &value), RUNNEL_OK);
    return floats_of(value);
  }

  std::array<float, 2> numbers{-8, 3};
  runnel_wire x = 0;
  runnel_wire y = 0;
  OwnedBuilder builder;
  OwnedModel model;
  OwnedValue input;
};

TEST_F(CApi, DescribesAndRunsAModel) {
  runnel_info info{};
  ASSERT_OK(runnel_model_output(model.handle, 0, &info));
  EXPECT_EQ(std::tuple(std::string(info.name), info.dtype, info.rank, info.shape[0], std::string(info.axis_names[0])),
            std::tuple("y", int{RUNNEL_FLOAT32}, 1, -1, "N"));
  EXPECT_THAT(result_of(model.handle), ElementsAre(-4, 3));
}

TEST_F(CApi, SavesAndLoadsFromAPathOrMemory) {
  const std::string path = testing::TempDir() + "runnel-c-api-" + std::to_string(getpid());
  OwnedModel from_path;
  OwnedModel from_memory;
  ASSERT_OK(runnel_builder_save(builder.handle, path.c_str()));
  ASSERT_OK(runnel_load(path.c_str(), nullptr, &from_path.handle));
  ASSERT_OK(runnel_model_save(from_path.handle, path.c_str()));
  std::ifstream file(path, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  std::filesystem::remove(path);
  const runnel_load_options options{.device = "reference"};
  ASSERT_OK(runnel_load_memory(bytes.data(), bytes.size(), &options, &from_memory.handle));
  EXPECT_THAT(result_of(from_memory.handle), ElementsAre(-4, 3));

  OwnedModel none;
  EXPECT_EQ(runnel_load(path.c_str(), nullptr, &none.handle), RUNNEL_FILE);
  EXPECT_EQ(runnel_load_memory("text", 4, nullptr, &none.handle), RUNNEL_PARSE);
  EXPECT_EQ(none.handle, nullptr);
}

TEST_F(CApi, CallsAModelInABranch) {
  OwnedBuilder outer;
  OwnedBuilder branch;
  OwnedValue truth;
  const bool yes = true;
  runnel_wire condition = 0;
  ASSERT_OK(runnel_builder_create(&outer.handle));
  ASSERT_OK(runnel_builder_input(outer.handle, "x", RUNNEL_FLOAT32, &kTwo, nullptr, 1, &x));
  ASSERT_OK(runnel_tensor_copy(RUNNEL_BOOL, nullptr, 0, &yes, 1, &truth.handle));
  ASSERT_OK(runnel_builder_constant(outer.handle, nullptr, truth.handle, &condition));
  ASSERT_OK(runnel_builder_subgraph(outer.handle, &branch.handle));
  ASSERT_OK(runnel_builder_call(branch.handle, model.handle, &x, 1, &y, 1));
  ASSERT_OK(runnel_builder_output(branch.handle, "y", y));
  const runnel_attribute branches[] = {{.name = "then_branch", .kind = RUNNEL_ATTRIBUTE_GRAPH, .graph = branch.handle},
                                       {.name = "else_branch", .kind = RUNNEL_ATTRIBUTE_GRAPH, .graph = branch.handle}};
  ASSERT_OK(runnel_builder_add(outer.handle, "If", &condition, 1, branches, 2, &y, 1));
  runnel_info info{};
  ASSERT_OK(runnel_builder_info(outer.handle, y, &info));
  EXPECT_EQ(info.shape[0], 2);
  ASSERT_OK(runnel_builder_output(outer.handle, "y", y));
  OwnedModel built;
  ASSERT_OK(runnel_builder_build(outer.handle, nullptr, &built.handle));
  EXPECT_THAT(result_of(built.handle), ElementsAre(-4, 3));
}

TEST_F(CApi, SessionsBindAndCarry) {
  Owned<runnel_session, runnel_session_free> bound;
  std::array<float, 2> result{};
  OwnedValue buffer;
  ASSERT_OK(runnel_session_create(model.handle, &bound.handle));
  ASSERT_OK(runnel_tensor_view(RUNNEL_FLOAT32, &kTwo, 1, result.data(), sizeof result, &buffer.handle));
  ASSERT_OK(runnel_session_bind_input(bound.handle, "x", input.handle));
  ASSERT_OK(runnel_session_bind_output(bound.handle, "y", buffer.handle));
  numbers[1] = 5;
  ASSERT_OK(runnel_session_run(bound.handle, nullptr, 0, nullptr, nullptr));
  EXPECT_THAT(result, ElementsAre(-4, 5));

  Owned<runnel_session, runnel_session_free> carrying;
  OwnedValue state;
  ASSERT_OK(runnel_session_create(model.handle, &carrying.handle));
  ASSERT_OK(runnel_session_carry(carrying.handle, "y", "x", input.handle));
  ASSERT_OK(runnel_session_run(carrying.handle, nullptr, 0, nullptr, nullptr));
  ASSERT_OK(runnel_session_reset(carrying.handle));
  for (int turn = 0; turn < 2; ++turn) ASSERT_OK(runnel_session_run(carrying.handle, nullptr, 0, nullptr, nullptr));
  ASSERT_OK(runnel_session_state(carrying.handle, "x", &state.handle));
  EXPECT_THAT(floats_of(state.handle), ElementsAre(-2, 5));

  Owned<runnel_cancel_flag, runnel_cancel_flag_free> flag;
  ASSERT_OK(runnel_cancel_flag_create(&flag.handle));
  ASSERT_OK(runnel_cancel_flag_set(flag.handle, true));
  const runnel_run_options options{.cancel = flag.handle};
  EXPECT_EQ(runnel_session_run(bound.handle, nullptr, 0, &options, nullptr), RUNNEL_CANCELLED);
}

TEST_F(CApi, HoldsStringsAndContainers) {
  const std::array texts = {"a\0b", ""};
  const std::array<size_t, 2> sizes = {3, 0};
  OwnedValue strings;
  OwnedValue map;
  OwnedValue sequence;
  OwnedValue keys;
  ASSERT_OK(runnel_tensor_of_strings(&kTwo, 1, texts.data(), sizes.data(), 2, &strings.handle));
  ASSERT_OK(runnel_map_create(strings.handle, input.handle, &map.handle));
  ASSERT_OK(runnel_sequence_create(&map.handle, 1, &sequence.handle));

  const runnel_value* item = nullptr;
  runnel_kind kind{};
  const char* text = nullptr;
  size_t size = 0;
  ASSERT_OK(runnel_sequence_item(sequence.handle, 0, &item));
  ASSERT_OK(runnel_value_kind(item, &kind));
  EXPECT_EQ(kind, RUNNEL_MAP);
  ASSERT_OK(runnel_map_keys(item, &keys.handle));
  ASSERT_OK(runnel_value_string(keys.handle, 0, &text, &size));
  EXPECT_THAT(std::string(text, size), ElementsAre('a', 0, 'b'));
}

TEST_F(CApi, CodesStrings) {
  const std::string given(22, 'x');
  std::array<char, 23> encoded{};
  const char* text = nullptr;
  size_t size = 0;
  size_t used = 0;
  EXPECT_EQ(runnel_encoded_string_size(22), 23);
  EXPECT_EQ(runnel_encode_string(given.data(), 22, encoded.data(), 22, &used), RUNNEL_INVALID_ARGUMENT);
  ASSERT_OK(runnel_encode_string(given.data(), 22, encoded.data(), 23, &used));
  EXPECT_EQ(runnel_decode_string(encoded.data(), 22, &text, &size, &used), RUNNEL_INVALID_ARGUMENT);
  ASSERT_OK(runnel_decode_string(encoded.data(), 23, &text, &size, &used));
  EXPECT_EQ(std::tuple(std::string(text, size), used), std::tuple(given, 23));
}

TEST_F(CApi, GivesAStatusAndAMessageForBadArguments) {
  runnel_info info{};
  runnel_value* value = nullptr;
  runnel_outputs* outputs = nullptr;
  const char* text = nullptr;
  const runnel_wire unknown = 99;
  const runnel_input no_value{"x", nullptr};
  const runnel_attribute no_kind{.name = "alpha"};
  const std::pair<std::function<runnel_status()>, const char*> cases[] = {
      {[&] { return runnel_load(nullptr, nullptr, nullptr); }, "model is null"},
      {[&] { return runnel_model_input(nullptr, 0, &info); }, "model is null"},
      {[&] { return runnel_model_input(model.handle, 0, nullptr); }, "info is null"},
      {[&] { return runnel_model_input(model.handle, 1, &info); }, "no index 1 among 1"},
      {[&] { return runnel_model_metadata(model.handle, 0, &text, &text); }, "no index 0"},
      {[&] { return runnel_model_signature(model.handle, 0, &text); }, "no index 0"},
      {[&] { return runnel_model_run(model.handle, nullptr, 1, nullptr, &outputs); }, "inputs is null"},
      {[&] { return runnel_model_run(model.handle, &no_value, 1, nullptr, &outputs); }, "value is null"},
      {[&] { return runnel_model_run(model.handle, nullptr, 0, nullptr, &outputs); }, "\"x\" is missing"},
      {[&] { return runnel_session_run(nullptr, nullptr, 0, nullptr, nullptr); }, "session is null"},
      {[&] { return runnel_tensor_view(99, &kTwo, 1, &info, 8, &value); }, "no element type 99"},
      {[&] { return runnel_tensor_view(RUNNEL_FLOAT32, &kTwo, 1, &info, 4, &value); }, "takes 8 bytes"},
      {[&] { return runnel_tensor_view(RUNNEL_FLOAT32, &kFree, 1, &info, 4, &value); }, "negative"},
      {[&] { return runnel_tensor_copy(RUNNEL_FLOAT32, &kTwo, 1, nullptr, 8, &value); }, "data is null"},
      {[&] { return runnel_value_string(input.handle, 0, &text, nullptr); }, "not string"},
      {[&] { return runnel_map_keys(input.handle, &value); }, "expected a map"},
      {[&] { return runnel_builder_add(builder.handle, "Neg", &unknown, 1, nullptr, 0, &y, 1); }, "no wire 99"},
      {[&] { return runnel_builder_add(builder.handle, "Elu", &x, 1, &no_kind, 1, &y, 1); }, "no kind"},
      {[&] { return runnel_builder_add(builder.handle, "Add", &x, 1, nullptr, 0, &y, 1); }, "needs input 1"},
      {[&] { return runnel_builder_output(nullptr, "z", y); }, "builder is null"},
  };
  for (const auto& [call, message] : cases) {
    EXPECT_EQ(call(), RUNNEL_INVALID_ARGUMENT) << message;
    EXPECT_THAT(runnel_last_error(), HasSubstr(message));
  }
  EXPECT_EQ(runnel_builder_output(builder.handle, "again", y), RUNNEL_OK);
}

}  // namespace
}  // namespace runnel::test
