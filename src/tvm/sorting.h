// The functions of tvm.contrib.sort, which compiled code leaves to its host.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "tvm/abi.h"

namespace runnel::tvm {

/// Reading an argument as something that it is not is an error.
struct Arguments {
  std::span<const Argument> values;
  const TypeCode* codes;

  Tensor tensor(size_t index) const;
  int64_t integer(size_t index) const;
  std::string_view text(size_t index) const;
};

using HostFunction = void (*)(const Arguments&);

const std::map<std::string, HostFunction>& sorting_functions();

}  // namespace runnel::tvm
