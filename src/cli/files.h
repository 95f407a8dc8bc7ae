// Small files, read and written whole.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/file.h"

namespace runnel::cli {

/// In either case, as in ".json" and ".JSON".
bool has_extension(const std::filesystem::path& path, const char* extension);

/// Trimmed lines, whichever way they end.
std::vector<std::string> split_lines(std::string_view text);

/// The lines of a UTF-8 file, with or without a byte-order mark.
std::vector<std::string> read_lines(const std::filesystem::path& path);

/// Writes the parts one after another, making the file's folder if need be.
void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

/// Calls `parse` with a file's content, and adds the file's name to any error.
template <class Parse>
auto parse_file(const std::filesystem::path& path, const Parse& parse) {
  const Bytes bytes = Bytes::map_file(path);
  try {
    return parse(bytes);
  } catch (const Error& error) {
    fail(error.code(), "cannot use \"{}\": {}", path.string(), error.what());
  }
}

}  // namespace runnel::cli
