#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "base/descriptor.h"

namespace runnel {

/// A file that appears whole or not at all. Until `commit`, whatever is at its path stays as it was, and whoever has
/// that open or mapped goes on seeing it afterwards.
class AtomicFile {
 public:
  /// How the bytes will be read once they are mapped. The system caches them in blocks as large as they were written,
  /// and maps a whole block at a touch: that is fast for what is read throughout, and wasteful for the rows of a table.
  enum class Reading : uint8_t { kThroughout, kHereAndThere };

  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  uint64_t size() const { return written_ + buffer_.size(); }
  void append(std::span<const std::byte> bytes, Reading reading = Reading::kHereAndThere);
  void commit();

 private:
  void flush();
  void expect(bool succeeded) const;

  std::filesystem::path path_;
  std::filesystem::path temporary_;
  Descriptor descriptor_;
  std::vector<std::byte> buffer_;
  uint64_t written_ = 0;
};

}  // namespace runnel
