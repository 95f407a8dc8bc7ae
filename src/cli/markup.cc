#include "cli/markup.h"

#include "base/text.h"
#include "cli/json.h"

namespace runnel::cli {

std::string xml_text(const std::string& text) {
  std::string result;
  for (const char c : valid_utf8(text)) {
    if (std::string_view("&<>\"\n\t").find(c) != std::string_view::npos) {
      result += fmt::format("&#{};", int{c});
    } else {
      result += static_cast<unsigned char>(c) < ' ' ? '?' : c;
    }
  }
  return result;
}

}  // namespace runnel::cli
