// A verified TFLite file, for the parts of it that `File` does not show.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/file.h"
#include "runnel/tflite.hpp"
#include "tflite/schema_generated.h"

namespace runnel::tflite {

class StoredModel {
 public:
  /// `what` names the bytes in the error for a damaged file.
  StoredModel(const Bytes& bytes, std::string_view what);

  const File& file() const& { return file_; }
  File file() && { return std::move(file_); }

  // The caller has checked the indices against `file`.
  const schema::Tensor& tensor(int subgraph, TensorId id) const;
  const schema::Operator& op(int subgraph, int index) const;

  /// Empty for a buffer with no data. One that does not exist is an error.
  Bytes buffer(uint32_t index) const;
  Bytes custom_options(const schema::Operator& op) const;

 private:
  /// Data lies in the FlatBuffer, or, in files of over 2 GB, at an offset past it.
  Bytes locate(const flatbuffers::Vector<uint8_t>* inside, uint64_t offset, uint64_t size) const;

  Bytes bytes_;
  const schema::Model* root_;
  File file_;
};

/// A vector that may be absent, as a list of `T`.
template <class T, class Stored>
std::vector<T> list_of(const flatbuffers::Vector<Stored>* stored) {
  if (stored == nullptr) return {};
  if constexpr (sizeof(Stored) > sizeof(flatbuffers::uoffset_t)) {
    // The verifier checks that a vector is aligned for its length, not for its elements.
    std::vector<Stored> aligned(stored->size());
    std::copy_n(stored->Data(), aligned.size() * sizeof(Stored), reinterpret_cast<uint8_t*>(aligned.data()));
    return {aligned.begin(), aligned.end()};
  } else {
    return {stored->begin(), stored->end()};
  }
}

inline std::string text_of(const flatbuffers::String* stored) { return flatbuffers::GetString(stored); }

}  // namespace runnel::tflite
