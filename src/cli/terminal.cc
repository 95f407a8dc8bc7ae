#include "cli/terminal.h"

#include <algorithm>

#include "base/parse.h"
#include "base/text.h"

namespace runnel::cli {
namespace {

size_t width_of(std::string_view text) { return std::ranges::count_if(text, starts_character); }

}  // namespace

void print_table(std::string_view alignment, const std::vector<Row>& rows) {
  std::vector<size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], width_of(one_line(row[column])));
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string cell = one_line(row[column]);
      const std::string padding(widths[column] - width_of(cell), ' ');
      line += "  " + (alignment[column] == '>' ? padding + cell : cell + padding);
    }
    say("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void print_section(std::string_view title, std::string_view alignment, const std::vector<Row>& rows) {
  if (rows.empty()) return;
  say("{}\n", title);
  print_table(alignment, rows);
}

std::string shortened(std::string_view text, size_t width) {
  const bool is_too_long = width_of(text) > width;
  std::string line;
  size_t characters = 0;
  for (const char byte : text) {
    if (starts_character(byte) && ++characters == width && is_too_long) return line + "…";
    line += static_cast<unsigned char>(byte) < ' ' ? ' ' : byte;
  }
  return line;
}

}  // namespace runnel::cli
