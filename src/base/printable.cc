#include "base/printable.h"

#include <fmt/core.h>

namespace runnel {

std::string printable(std::string_view text, std::string_view kept) {
  std::string shown;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    const bool is_control = (byte < ' ' && kept.find(character) == std::string_view::npos) || byte == 0x7F;
    const bool ends_wide_control = shown.ends_with('\xC2') && byte >= 0x80 && byte < 0xA0;  // U+0080 to U+009F.
    if (ends_wide_control) shown.pop_back();
    shown += is_control || ends_wide_control ? fmt::format("\\x{:02x}", byte) : std::string(1, character);
  }
  return shown;
}

}  // namespace runnel
