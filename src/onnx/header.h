// What an ONNX file says about itself, read without its weights.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "base/file.h"

namespace runnel::onnx {

struct Header {
  std::string producer_name;
  std::string domain;
  std::string description;
  int64_t version = 0;
  std::string graph_name;
  std::string graph_description;
  /// The locations of its external data, as it spells them.
  std::set<std::string> external_files;
};

/// Empty for bytes that are not an ONNX model.
Header read_header(const Bytes& bytes);

}  // namespace runnel::onnx
