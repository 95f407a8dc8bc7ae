// From DLR's ways of naming a model to a loaded one.
#pragma once

#include <dlr.h>

#include <span>
#include <string_view>

#include "dlr/stage.h"

namespace runnel::dlr {

struct Placement {
  int device_type;
  int device_id;
  tvm::Allocator allocator;
};

Stage open_paths(std::string_view model_path, const Placement& placement);
Stage open_elements(std::span<const DLRModelElem> elements, const Placement& placement);

/// What the .meta file among the paths asks for. It is an error if there is none, or if it does not say.
int required_device_type(std::string_view model_path);

}  // namespace runnel::dlr
