// All of the command line's JSON, so that only one file compiles that library.
#pragma once

#include <string>
#include <vector>

#include "base/file.h"
#include "runnel/info.hpp"
#include "runnel/tflite.hpp"

namespace runnel::cli {

struct BenchReport;
struct CompileReport;
struct CheckReport;
struct PlacementReport;
struct RunReport;
struct TestReport;

void print_json(const RunReport& report);
void print_json(const BenchReport& report);
void print_json(const CompileReport& report);
void print_json(const CheckReport& report);
void print_json(const TestReport& report);
void print_json(const ModelSummary& summary);
void print_json(const PlacementReport& report);
void print_json(const tflite::File& file);
void print_json(const std::vector<DeviceInfo>& devices);

/// In Chrome's trace event format.
std::string trace_json(const std::vector<StepProfile>& steps);

/// With U+FFFD in place of whatever is not UTF-8.
std::string valid_utf8(const std::string& text);

/// From a list of labels, an object that maps indices to labels, or a Hugging Face config.json.
std::vector<std::string> parse_json_labels(const Bytes& file);

}  // namespace runnel::cli
