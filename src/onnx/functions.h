// Model-local functions, which are written out where they are called as soon as a model has been read.
#pragma once

#include "onnx/source.h"

namespace runnel::onnx {

struct Function {
  std::string domain{};
  std::string name{};
  std::string overload{};
  /// The attributes that have a default.
  std::vector<Attribute> defaults{};
  SourceGraph body{};
};

/// `graph` with the body of a function in place of each call to it, in subgraphs and within functions too.
SourceGraph inline_functions(const SourceGraph& graph, const std::vector<Function>& functions);

/// `graph` with `prefix` and a slash before the name of each value and node, in subgraphs too.
SourceGraph with_prefix(const SourceGraph& graph, const std::string& prefix);

}  // namespace runnel::onnx
