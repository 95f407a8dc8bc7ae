// Strings in TensorFlow's form: the length as a varint, then the bytes.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "runnel/export.hpp"

namespace runnel {

/// The bytes that a string of `size` bytes takes once it is encoded.
RUNNEL_API size_t encoded_string_size(size_t size);

RUNNEL_API std::string encode_string(std::string_view text);

struct DecodedString {
  std::string_view text;  ///< A part of the encoded bytes.
  size_t consumed;        ///< Where the next string starts.
};

/// The first string in `encoded`. A length that is malformed or reaches past the end is an error.
RUNNEL_API DecodedString decode_string(std::string_view encoded);

}  // namespace runnel
