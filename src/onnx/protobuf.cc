#include "onnx/protobuf.h"

#include <bit>
#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "base/error.h"

namespace runnel::onnx {
namespace {

void expect(const Field& field, Field::Encoding encoding) {
  if (field.encoding != encoding) fail(ErrorCode::kParse, "field {} has the wrong wire type", field.number);
}

template <class Body>
void translating_errors(const Body& body) {
  try {
    body();
  } catch (const protozero::end_of_buffer_exception&) {
    fail(ErrorCode::kParse, "it ends in the middle of a field, as a file that was cut short does");
  } catch (const protozero::exception&) {
    fail(ErrorCode::kParse, "it is not valid protobuf");
  }
}

Field read_field(protozero::pbf_reader& reader, const Bytes& message) {
  Field field{reader.tag(), static_cast<Field::Encoding>(reader.wire_type())};
  switch (field.encoding) {
    case Field::Encoding::kVarint: field.bits = reader.get_uint64(); break;
    case Field::Encoding::kFixed64: field.bits = reader.get_fixed64(); break;
    case Field::Encoding::kFixed32: field.bits = reader.get_fixed32(); break;
    case Field::Encoding::kBytes: {
      const protozero::data_view view = reader.get_view();
      field.payload = message.part(std::as_bytes(std::span(view.data(), view.size())));
    }
  }
  return field;
}

}  // namespace

int64_t Field::integer() const {
  expect(*this, Encoding::kVarint);
  return static_cast<int64_t>(bits);
}

uint64_t Field::fixed64() const {
  expect(*this, Encoding::kFixed64);
  return bits;
}

float Field::real() const {
  expect(*this, Encoding::kFixed32);
  return std::bit_cast<float>(static_cast<uint32_t>(bits));
}

const Bytes& Field::bytes() const {
  expect(*this, Encoding::kBytes);
  return payload;
}

std::string Field::text() const { return std::string(bytes().text()); }

void Field::append_to(std::vector<int64_t>& integers) const {
  if (encoding != Encoding::kBytes) return integers.push_back(integer());
  translating_errors([&] {
    const char* next = payload.text().data();
    const char* end = next + payload.size();
    while (next != end) {
      integers.push_back(static_cast<int64_t>(protozero::decode_varint(&next, end)));
    }
  });
}

template <class Stored>
void Field::append_reals_to(std::vector<double>& reals) const {
  const auto append = [&](const void* from) {
    Stored value = 0;
    std::memcpy(&value, from, sizeof(value));
    reals.push_back(value);
  };
  if (encoding == (sizeof(Stored) == 4 ? Encoding::kFixed32 : Encoding::kFixed64)) return append(&bits);
  if (bytes().size() % sizeof(Stored) != 0) fail(ErrorCode::kParse, "field {} ends within a number", number);
  for (size_t at = 0; at < payload.size(); at += sizeof(Stored)) append(payload.data() + at);
}

template void Field::append_reals_to<float>(std::vector<double>&) const;
template void Field::append_reals_to<double>(std::vector<double>&) const;

void for_each_field(const Bytes& message, FunctionRef<void(const Field&)> visit) {
  const std::string_view bytes = message.text();
  translating_errors([&] {
    for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
      visit(read_field(reader, message));
    }
  });
}

}  // namespace runnel::onnx
