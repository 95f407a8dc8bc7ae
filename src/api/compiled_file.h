// The .runnel file, as docs/runnel-format.md specifies it.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/atomic_file.h"
#include "base/file.h"
#include "onnx/source.h"

namespace runnel {

inline constexpr uint32_t kCompiledFileVersion = 1;

/// Up to this size a loaded model keeps a copy of its stored weights, and so depends on its file in no way.
inline constexpr size_t kSmallModel = 8 << 20;

struct PackedConstant {
  Bytes bytes{};
  bool is_rarely_read = false;
};

/// The results of a model's recipes, by their keys in a `ConstantCache`.
struct PackedWeights {
  /// Names the build, the device and the options. Under any others the weights mean nothing.
  std::string maker;
  std::map<uint64_t, PackedConstant> constants;
};

/// What a file holds for one signature.
struct EntryPoint {
  onnx::SourceModel source;
  std::string signature{};  ///< Empty for a model that has none.
  std::vector<PackedWeights> packed{};
};

/// Goes by the first few bytes alone.
bool is_compiled_file(const Bytes& bytes);

/// The results point into `bytes`, and are checked for damage when they are read. `name` is for errors.
std::vector<EntryPoint> read_compiled_file(const Bytes& bytes, const std::string& name);

using ByteSink = FunctionRef<void(std::span<const std::byte>, AtomicFile::Reading)>;

void write_compiled_file(std::span<const EntryPoint> entry_points, ByteSink sink);

}  // namespace runnel
