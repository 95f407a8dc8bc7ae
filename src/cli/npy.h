// NumPy's .npy files.
#pragma once

#include <filesystem>

#include "base/file.h"
#include "runnel/tensor.hpp"

namespace runnel::cli {

bool is_npy(const Bytes& file);

/// Numbers, booleans or strings, in either order of axes and of bytes.
Tensor read_npy(const Bytes& file);

/// A type that NumPy lacks is widened to float32, int8 or uint8.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace runnel::cli
