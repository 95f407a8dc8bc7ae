#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "base/function_ref.h"

namespace runnel {

/// Bytes that readers point into without copying: a mapped file, or memory that someone else owns.
class Bytes {
 public:
  /// Owns bytes that can go bad, as those of a file do when it is rewritten or damaged.
  class Guard {
   public:
    virtual ~Guard() = default;

    /// Throws unless `part` is fit to read.
    virtual void check(std::span<const std::byte> part) const = 0;
  };

  Bytes() = default;
  explicit Bytes(std::span<const std::byte> bytes, std::shared_ptr<const void> owner = nullptr)
      : bytes_(bytes), owner_(std::move(owner)) {}

  /// Maps a regular file for reading. Deleting or replacing the file does no harm; writing into it fails `check`.
  static Bytes map_file(const std::filesystem::path& path);

  const std::byte* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }
  std::span<const std::byte> span() const { return bytes_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data()), size()}; }

  /// What keeps the bytes alive; null if they are borrowed.
  const std::shared_ptr<const void>& owner() const { return owner_; }
  bool is_mapped() const { return mapped_; }
  /// Whether a loaded model may go on reading these where they lie.
  bool is_lasting() const { return lasting_; }

  /// A part of these bytes, which keeps them alive as this does.
  Bytes part(std::span<const std::byte> bytes) const;
  Bytes part(size_t offset, size_t size) const { return part(bytes_.subspan(offset, size)); }
  /// The same bytes, owned and checked by `guard`.
  Bytes guarded_by(std::shared_ptr<const Guard> guard) const;
  Bytes lasting() const;

  /// Throws if the bytes have gone bad. Whoever has kept them for later calls this before reading.
  void check() const {
    if (guard_ != nullptr) guard_->check(bytes_);
  }

  /// Checks and visits the bytes a piece at a time, so that a large file is never in memory as a whole.
  void for_each_piece(FunctionRef<void(std::span<const std::byte>)> visit) const;

  /// Tells the system that a file's pages need not stay in memory. They remain readable.
  void release_pages() const;

 private:
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
  const Guard* guard_ = nullptr;  // The owner, if it is one.
  bool mapped_ = false;
  bool lasting_ = false;
};

}  // namespace runnel
