#include "onnx/external_data.h"

#include <algorithm>

#include "base/error.h"
#include "base/parse.h"

namespace runnel::onnx {
namespace {

namespace fs = std::filesystem;

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

uint64_t number_entry(const std::map<std::string, std::string>& entries, const std::string& key, uint64_t fallback) {
  const auto found = entries.find(key);
  if (found == entries.end()) return fallback;
  if (const std::optional<uint64_t> number = parse_number<uint64_t>(found->second)) return *number;
  fail(ErrorCode::kParse, "its external data has the {} \"{}\", which is not a size", key, found->second);
}

}  // namespace

fs::path ExternalData::resolve(const fs::path& location) const {
  if (!model_) fail(ErrorCode::kFile, "its data is in \"{}\", so the model must be loaded by path", location.string());
  const auto refuse = [&] {
    fail(ErrorCode::kInvalidModel, "its data in \"{}\" lies outside the model's folder", location.string());
  };
  const fs::path folder = fs::absolute(*model_).parent_path();
  if (location.is_absolute() || is_within(location.lexically_normal(), "..")) refuse();

  std::error_code error;
  fs::path real = fs::canonical(folder / location, error);
  if (error) fail(ErrorCode::kFile, "cannot read \"{}\": {}", (folder / location).string(), error.message());
  // A Hugging Face cache makes the model and its data links into one folder of blobs.
  if (!is_within(real, fs::canonical(folder)) && real.parent_path() != fs::canonical(*model_).parent_path()) refuse();
  return real;
}

Bytes ExternalData::read(const std::map<std::string, std::string>& entries, uint64_t default_length) {
  const auto location = entries.find("location");
  if (location == entries.end() || location->second.find('\0') != std::string::npos) {
    fail(ErrorCode::kParse, "its external data has no location");
  }
  const std::string& name = location->second;
  if (!files_.contains(name)) files_.emplace(name, Bytes::map_file(resolve(name)));

  const Bytes& file = files_.at(name);
  const uint64_t offset = number_entry(entries, "offset", 0);
  const uint64_t length = number_entry(entries, "length", default_length);
  if (offset > file.size() || length > file.size() - offset) {
    fail(ErrorCode::kParse, "its {} bytes from offset {} run past the end of \"{}\", which has {}", length, offset,
         name, file.size());
  }
  return file.part({file.data() + offset, length});
}

}  // namespace runnel::onnx
