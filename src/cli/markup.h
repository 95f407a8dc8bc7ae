#pragma once

#include <string>

namespace runnel::cli {

/// Fit for an attribute or an element of XML, which has no way to write most control characters.
std::string xml_text(const std::string& text);

}  // namespace runnel::cli
