#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

namespace runnel {

/// Bytes that readers point into without copying: a mapped file, or memory that someone else owns.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(std::span<const std::byte> bytes, std::shared_ptr<const void> owner = nullptr)
      : bytes_(bytes), owner_(std::move(owner)) {}

  /// Maps a regular file for reading.
  static Bytes map_file(const std::filesystem::path& path);

  const std::byte* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }

  /// A part of these bytes, which keeps them alive as this does.
  Bytes part(std::span<const std::byte> bytes) const;

  /// Tells the system that a file's pages need not stay in memory. They remain readable.
  void release_pages() const;

 private:
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
  bool mapped_ = false;
};

}  // namespace runnel
