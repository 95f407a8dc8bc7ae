#include "cli/npy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/elements.h"
#include "base/parse.h"
#include "base/strided.h"
#include "cli/files.h"

namespace runnel::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr int64_t kCodePointSize = sizeof(char32_t);

struct Header {
  bool is_big_endian = false;
  char kind = 0;
  int64_t item_size = 0;
  bool is_column_major = false;
  Shape shape;
};

/// NumPy's letter for a type that it has.
char kind_of(DType dtype) {
  constexpr std::array kByFamily = {'?', 'f', 'i', 'u', 'b', 'c', 'U'};
  return kByFamily.at(static_cast<size_t>(family_of(dtype)));
}

bool is_in_numpy(DType dtype) { return dtype < DType::kBfloat16; }

DType number_type(const Header& header) {
  for (uint8_t number = 1; is_in_numpy(DType{number}); ++number) {
    const DType dtype{number};
    if (kind_of(dtype) == header.kind && std::cmp_equal(element_size(dtype), header.item_size)) return dtype;
  }
  fail(ErrorCode::kParse, "a tensor cannot hold NumPy's type {}{}", header.kind, header.item_size);
}

/// The header is a Python dict. This gives the text from the start of one value on.
std::string_view value_of(std::string_view dict, std::string_view key) {
  const size_t colon = dict.find(':', dict.find(key));
  require(colon != std::string_view::npos, "its header has no {}", key);
  return trimmed(dict.substr(colon + 1));
}

Shape parse_shape(std::string_view tuple) {
  require(tuple.starts_with('(') && tuple.find(')') != std::string_view::npos, "its header is damaged");
  Shape shape;
  for (tuple = trimmed(tuple.substr(1, tuple.find(')') - 1)); !tuple.empty();) {
    const std::string_view item = tuple.substr(0, tuple.find(','));
    const auto size = parse_number<int64_t>(trimmed(item.substr(0, item.find('L'))));  // Python 2 wrote 3L.
    require(size.has_value(), "its header is damaged");
    shape.push_back(*size);
    tuple = trimmed(tuple.substr(std::min(item.size() + 1, tuple.size())));
  }
  return shape;
}

Header parse_header(std::string_view dict) {
  std::string_view type = value_of(dict, "descr");
  require(!type.starts_with('['), "it holds records, not a plain array");
  require(type.size() > 3, "its header is damaged");
  type = type.substr(1, type.find(type[0], 3) - 1);
  require(type[1] != 'O', "it holds pickled objects; save strings with array.astype(str)");
  const auto size = parse_number<uint32_t>(type.substr(2));
  require(size.has_value(), "a tensor cannot hold NumPy's type {}", type);
  return {.is_big_endian = type[0] == '>',
          .kind = type[1],
          .item_size = *size * (type[1] == 'U' ? kCodePointSize : 1),
          .is_column_major = value_of(dict, "fortran_order").starts_with("True"),
          .shape = parse_shape(value_of(dict, "shape"))};
}

void swap_bytes(std::span<std::byte> bytes, size_t word) {
  for (size_t at = 0; at < bytes.size(); at += word) std::ranges::reverse(bytes.subspan(at, word));
}

// Paths hold the standard library's one conversion between UTF-8 and UTF-32 that is not deprecated.
std::string to_utf8(const std::u32string& text) try {
  return std::filesystem::path(text).string();
} catch (const std::filesystem::filesystem_error&) {
  fail(ErrorCode::kParse, "one of its strings is not Unicode");
}

std::u32string to_utf32(const std::string& text) try {
  return std::filesystem::path(text).u32string();
} catch (const std::filesystem::filesystem_error&) {
  fail(ErrorCode::kInvalidArgument, "a string that is not UTF-8 cannot be saved for NumPy");
}

std::string read_string(const Header& header, std::string_view item) {
  if (header.kind == 'S') return std::string(item.substr(0, item.find_last_not_of('\0') + 1));
  std::u32string text(item.size() / kCodePointSize, 0);
  std::memcpy(text.data(), item.data(), item.size());
  if (header.is_big_endian) swap_bytes(std::as_writable_bytes(std::span(text)), kCodePointSize);
  return to_utf8(text.substr(0, text.find_last_not_of(U'\0') + 1));
}

/// As a vector, in the order of the file.
Tensor read_elements(const Header& header, std::string_view data) {
  const int64_t count = header.shape.count();
  if (header.kind == 'U' || header.kind == 'S') {
    Tensor strings = Tensor::empty(DType::kString, {count});
    for (int64_t i = 0; i < count; ++i) {
      strings.data<std::string>()[i] = read_string(header, data.substr(i * header.item_size, header.item_size));
    }
    return strings;
  }
  Tensor numbers = Tensor::empty(number_type(header), {count});
  std::memcpy(numbers.data(), data.data(), numbers.byte_size());
  if (header.kind == 'b') {
    for (uint8_t& flag : std::span(numbers.data<uint8_t>(), count)) flag = flag != 0 ? 1 : 0;
  } else if (header.is_big_endian) {
    swap_bytes({numbers.data(), numbers.byte_size()}, header.item_size / (header.kind == 'c' ? 2 : 1));
  }
  return numbers;
}

void write_array(const std::filesystem::path& path, std::string_view type, const Shape& shape,
                 std::span<const std::byte> data) {
  constexpr size_t kPreludeSize = 10;
  constexpr size_t kAlignment = 64;
  std::string dict = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{})}}", type, join(shape),
                                 shape.rank() == 1 ? "," : "");
  dict.append(kAlignment - 1 - (kPreludeSize + dict.size()) % kAlignment, ' ').push_back('\n');
  const std::string version_and_size = {1, 0, static_cast<char>(dict.size()), static_cast<char>(dict.size() >> 8)};
  write_file(path, {kMagic, version_and_size, dict, Bytes(data).text()});
}

void write_strings(const std::filesystem::path& path, const Tensor& tensor) {
  size_t width = 1;
  for (const std::string& text : tensor.values<std::string>()) width = std::max(width, to_utf32(text).size());
  std::u32string padded;
  for (const std::string& text : tensor.values<std::string>()) {
    const size_t end = padded.size() + width;
    padded.append(to_utf32(text)).resize(end);
  }
  write_array(path, fmt::format("U{}", width), tensor.shape(), std::as_bytes(std::span(padded)));
}

Tensor widened_for_numpy(const Tensor& tensor) {
  if (is_in_numpy(tensor.dtype())) return tensor.dense();
  const DType integer = family_of(tensor.dtype()) == TypeFamily::kSigned ? DType::kInt8 : DType::kUint8;
  return tensor_of(is_float(tensor.dtype()) ? DType::kFloat32 : integer, tensor.shape(), widen<double>(tensor));
}

}  // namespace

bool is_npy(const Bytes& file) { return file.text().starts_with(kMagic); }

Tensor read_npy(const Bytes& file) {
  std::string_view rest = file.text().substr(kMagic.size());
  const auto take = [&rest](size_t size) {
    require(size <= rest.size(), "it was cut short");
    return std::exchange(rest, rest.substr(size)).substr(0, size);
  };
  const std::string_view size_field = take(take(2)[0] == 1 ? 2 : 4);  // Its width depends on the version.
  uint32_t header_size = 0;
  std::memcpy(&header_size, size_field.data(), size_field.size());
  const Header header = parse_header(take(header_size));
  const Tensor elements = read_elements(header, take(checked_multiply(header.shape.count(), header.item_size)));
  if (!header.is_column_major) return elements.reshaped(header.shape);

  Shape reversed = header.shape;
  std::ranges::reverse(reversed);
  Strides strides = dense_strides(reversed);
  std::ranges::reverse(strides);
  return elements.strided(header.shape, strides).dense();
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  const Tensor stored = widened_for_numpy(tensor);
  if (stored.dtype() == DType::kString) return write_strings(path, stored);
  write_array(path, fmt::format("{}{}", kind_of(stored.dtype()), element_size(stored.dtype())), stored.shape(),
              {stored.data(), stored.byte_size()});
}

}  // namespace runnel::cli
