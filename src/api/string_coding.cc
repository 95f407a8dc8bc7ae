#include "runnel/string_coding.hpp"

#include <iterator>
#include <protozero/varint.hpp>

#include "base/error.h"

namespace runnel {

size_t encoded_string_size(size_t size) { return size + protozero::length_of_varint(size); }

std::string encode_string(std::string_view text) {
  std::string encoded;
  encoded.reserve(encoded_string_size(text.size()));
  protozero::write_varint(std::back_inserter(encoded), text.size());
  return encoded.append(text);
}

DecodedString decode_string(std::string_view encoded) try {
  const char* text = encoded.data();
  const uint64_t size = protozero::decode_varint(&text, text + encoded.size());
  const auto prefix = static_cast<size_t>(text - encoded.data());
  // The tenth byte holds bit 63 and beyond, which no size in memory has.
  require(prefix < protozero::max_varint_length || encoded[prefix - 1] == 0, "the string's length is too large");
  require(size <= encoded.size() - prefix, "the string has {} bytes, but only {} follow its length", size,
          encoded.size() - prefix);
  return {encoded.substr(prefix, size), prefix + size};
} catch (const protozero::exception&) {
  fail(ErrorCode::kInvalidArgument, "the string's length is cut short or malformed");
}

}  // namespace runnel
