#pragma once

#include <gmock/gmock.h>

#include "runnel/error.hpp"

namespace runnel::test {

/// Matches a function that throws an error with that code, whose message contains `text`.
inline auto fails_with(const std::string& text, ErrorCode code = ErrorCode::kInvalidArgument) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::code, code), testing::Property(&Error::what, testing::HasSubstr(text))));
}

}  // namespace runnel::test
