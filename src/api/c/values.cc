// Tensors, containers and the string coding, for C.
#include <algorithm>
#include <array>
#include <utility>

#include "api/c/boundary.h"
#include "runnel/string_coding.hpp"

using namespace runnel;     // NOLINT(google-build-using-namespace)
using namespace runnel::c;  // NOLINT(google-build-using-namespace)

namespace {

Tensor view(runnel_dtype dtype, const int64_t* shape, size_t rank, const void* data, size_t byte_size) {
  require(dtype != RUNNEL_STRING, "strings are made with runnel_tensor_of_strings");
  Tensor tensor = Tensor::wrap(to_dtype(dtype), data, Shape(items(shape, rank, "shape")));
  const int64_t needed = checked_multiply(tensor.size(), static_cast<int64_t>(element_size(tensor.dtype())));
  require(std::cmp_equal(byte_size, needed), "{} takes {} bytes, but {} were given", tensor, needed, byte_size);
  require(data != nullptr || byte_size == 0, "data is null");
  return tensor;
}

}  // namespace

runnel_status runnel_tensor_view(runnel_dtype dtype, const int64_t* shape, size_t rank, const void* data,
                                 size_t byte_size, runnel_value** value) {
  return create_value(value, [&] { return view(dtype, shape, rank, data, byte_size); });
}

runnel_status runnel_tensor_copy(runnel_dtype dtype, const int64_t* shape, size_t rank, const void* data,
                                 size_t byte_size, runnel_value** value) {
  return create_value(value, [&] { return view(dtype, shape, rank, data, byte_size).clone(); });
}

runnel_status runnel_tensor_of_strings(const int64_t* shape, size_t rank, const char* const* strings,
                                       const size_t* sizes, size_t count, runnel_value** value) {
  return create_value(value, [&] {
    const Shape axes(items(shape, rank, "shape"));
    require(std::cmp_equal(count, axes.count()), "the shape {} does not have {} elements", axes, count);
    if (sizes == nullptr) return Tensor::of(texts(strings, count, "strings"), axes);
    std::vector<std::string> all;
    for (const char* first : items(strings, count, "strings")) {
      const std::span bytes = items(first, sizes[all.size()], "an item of strings");
      all.emplace_back(bytes.begin(), bytes.end());
    }
    return Tensor::of(all, axes);
  });
}

runnel_status runnel_sequence_create(const runnel_value* const* items, size_t count, runnel_value** value) {
  return create_value(value, [&] {
    std::vector<Value> all;
    for (const runnel_value* item : c::items(items, count, "items")) all.push_back(value_at(item, "an item"));
    return Value(std::move(all));
  });
}

runnel_status runnel_map_create(const runnel_value* keys, const runnel_value* values, runnel_value** value) {
  return create_value(value,
                      [&] { return Value(Map{value_at(keys, "keys").tensor(), value_at(values, "values").tensor()}); });
}

void runnel_value_free(runnel_value* value) { delete reinterpret_cast<Value*>(value); }

runnel_status runnel_value_kind(const runnel_value* value, runnel_kind* kind) {
  static constexpr std::array kKinds = {RUNNEL_OPTIONAL, RUNNEL_TENSOR, RUNNEL_SEQUENCE,
                                        RUNNEL_MAP};  // By Value::Kind.
  return guarded([&] { at(kind, "kind") = kKinds.at(static_cast<size_t>(value_at(value, "value").kind())); });
}

runnel_status runnel_value_tensor(const runnel_value* value, runnel_tensor* tensor) {
  return guarded([&] {
    const Tensor& held = value_at(value, "value").tensor();
    const bool is_text = held.dtype() == DType::kString;
    at(tensor, "tensor") = {.dtype = static_cast<runnel_dtype>(held.dtype()),
                            .rank = held.shape().size(),
                            .shape = held.shape().begin(),
                            .count = static_cast<size_t>(held.size()),
                            .data = is_text ? nullptr : held.data(),
                            .byte_size = is_text ? 0 : held.byte_size()};
  });
}

runnel_status runnel_value_string(const runnel_value* value, size_t index, const char** text, size_t* size) {
  return guarded([&] {
    const std::span strings = value_at(value, "value").values<std::string>();
    const std::string& found = strings[checked_index(index, strings.size())];
    at(text, "text") = found.c_str();
    if (size != nullptr) *size = found.size();
  });
}

runnel_status runnel_sequence_size(const runnel_value* sequence, size_t* size) {
  return guarded([&] { at(size, "size") = value_at(sequence, "sequence").sequence().size(); });
}

runnel_status runnel_sequence_item(const runnel_value* sequence, size_t index, const runnel_value** item) {
  return guarded([&] {
    const std::vector<Value>& all = value_at(sequence, "sequence").sequence();
    at(item, "item") = lend(all[checked_index(index, all.size())]);
  });
}

runnel_status runnel_map_keys(const runnel_value* map, runnel_value** keys) {
  return create_value(keys, [&] { return value_at(map, "map").map().keys; });
}

runnel_status runnel_map_values(const runnel_value* map, runnel_value** values) {
  return create_value(values, [&] { return value_at(map, "map").map().values; });
}

size_t runnel_encoded_string_size(size_t size) { return encoded_string_size(size); }

runnel_status runnel_encode_string(const char* text, size_t size, void* encoded, size_t capacity, size_t* written) {
  return guarded([&] {
    require(size < capacity && encoded_string_size(size) <= capacity, "a string of {} bytes does not fit in {}", size,
            capacity);
    char* const destination = &at(static_cast<char*>(encoded), "encoded");
    const std::string bytes = encode_string({items(text, size, "text").data(), size});
    at(written, "written") = bytes.size();
    std::ranges::copy(bytes, destination);
  });
}

runnel_status runnel_decode_string(const void* encoded, size_t encoded_size, const char** text, size_t* size,
                                   size_t* consumed) {
  return guarded([&] {
    const std::span bytes = items(static_cast<const char*>(encoded), encoded_size, "encoded");
    const DecodedString decoded = decode_string({bytes.data(), bytes.size()});
    std::tie(at(text, "text"), at(size, "size"), at(consumed, "consumed")) =
        std::tuple(decoded.text.data(), decoded.text.size(), decoded.consumed);
  });
}
