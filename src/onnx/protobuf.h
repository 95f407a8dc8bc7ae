// Protobuf's wire format, with the checks that untrusted bytes need.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/function_ref.h"

namespace runnel::onnx {

/// One field of a message. Reading it as something that it is not is a parse error.
struct Field {
  enum class Encoding : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

  uint32_t number;
  Encoding encoding;
  uint64_t bits = 0;
  Bytes payload{};

  int64_t integer() const;
  uint64_t fixed64() const;
  float real() const;
  const Bytes& bytes() const;
  std::string text() const;

  /// Repeated fields, whether packed or not.
  void append_to(std::vector<int64_t>& integers) const;
  template <class Stored>
  void append_reals_to(std::vector<double>& reals) const;
};

void for_each_field(const Bytes& message, FunctionRef<void(const Field&)> visit);

}  // namespace runnel::onnx
