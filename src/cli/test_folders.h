// ONNX's model-test layout: a model, an optional config.txt, and a folder of inputs and outputs for each data set.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/compare.h"
#include "cli/proto_values.h"
#include "runnel/model.hpp"

namespace runnel::cli {

struct TestModel {
  std::filesystem::path path;
  std::string short_name;  ///< Such as "resnet50".
  std::string name;        ///< Such as "resnet50_opset11". No two models found together share one.
};

/// Each value has the name that the model gives it.
struct DataSet {
  std::vector<NamedValue> inputs;
  std::vector<NamedValue> outputs;
};

/// Each of `roots` is a model, or a folder to search for .onnx files.
std::vector<TestModel> find_test_models(const std::vector<std::string>& roots);

/// The default, with whatever config.txt says over it.
Tolerance read_tolerance(const TestModel& model);

std::vector<std::filesystem::path> find_data_sets(const TestModel& model);
DataSet read_data_set(const std::filesystem::path& folder, const Model& model);

}  // namespace runnel::cli
