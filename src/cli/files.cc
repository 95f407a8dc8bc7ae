#include "cli/files.h"

#include <strings.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "base/parse.h"

namespace runnel::cli {

bool has_extension(const std::filesystem::path& path, const char* extension) {
  return strcasecmp(path.extension().c_str(), extension) == 0;
}

std::vector<std::string> split_lines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    lines.emplace_back(trimmed(line));
    text.remove_prefix(line.size());
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
  }
  return lines;
}

std::vector<std::string> read_lines(const std::filesystem::path& path) {
  return parse_file(path, [](const Bytes& file) {
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    const std::string_view text = file.text();
    require(text.find('\0') == std::string_view::npos, "it is UTF-16, or no text at all; save it as UTF-8");
    return split_lines(text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  });
}

void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts) {
  std::error_code reported_on_opening;
  std::filesystem::create_directories(path.parent_path(), reported_on_opening);
  std::ofstream file(path, std::ios::binary);
  for (const std::string_view part : parts) file << part;
  file.close();
  if (!file) fail(ErrorCode::kFile, "cannot write \"{}\": {}", path.string(), std::generic_category().message(errno));
}

}  // namespace runnel::cli
