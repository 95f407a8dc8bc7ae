// Finding damage in files, at the cost of reading only the parts that are used.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"

namespace runnel {

/// XXH3, of 64 bits.
uint64_t checksum_of(std::span<const std::byte> bytes);

inline uint64_t checksum_of(std::string_view text) { return checksum_of(std::as_bytes(std::span(text))); }

/// Each block of this many bytes has a checksum of its own. The last may be shorter.
inline constexpr size_t kCheckedBlock = 64 << 10;

/// Gathers the checksums of bytes that come a few at a time.
class BlockChecksums {
 public:
  void add(std::span<const std::byte> bytes);
  std::vector<uint64_t> finish() &&;

 private:
  std::vector<std::byte> block_;
  std::vector<uint64_t> checksums_;
};

/// The same bytes, of which `check` also compares the blocks that it touches with their checksums, once each.
/// `name` is for errors.
Bytes checked_against(const Bytes& bytes, std::vector<uint64_t> checksums, std::string name);

}  // namespace runnel
