#include "base/checksum.h"

#include <xxhash.h>

#include <algorithm>
#include <atomic>

#include "base/error.h"

#if defined(__x86_64__)
#include <xxh_x86dispatch.h>  // Redefines the functions to use the widest vectors that the CPU has.
#endif

namespace runnel {
namespace {

class ChecksumGuard final : public Bytes::Guard {
 public:
  ChecksumGuard(Bytes bytes, std::vector<uint64_t> checksums, std::string name)
      : bytes_(std::move(bytes)),
        checksums_(std::move(checksums)),
        is_sound_(checksums_.size()),
        name_(std::move(name)) {}

  void check(std::span<const std::byte> part) const override {
    bytes_.part(part).check();
    if (part.empty()) return;
    const auto offset = static_cast<size_t>(part.data() - bytes_.data());
    for (size_t block = offset / kCheckedBlock; block * kCheckedBlock < offset + part.size(); ++block) {
      if (!is_sound_.at(block)) check_block(block);
    }
  }

 private:
  void check_block(size_t block) const {
    const size_t first = block * kCheckedBlock;
    const size_t size = std::min(kCheckedBlock, bytes_.size() - first);
    if (checksum_of(bytes_.span().subspan(first, size)) != checksums_[block]) {
      fail(ErrorCode::kParse, "{} is damaged: bytes {} to {} do not match their checksum", name_, first, first + size);
    }
    is_sound_[block] = true;
  }

  Bytes bytes_;
  std::vector<uint64_t> checksums_;
  mutable std::vector<std::atomic<bool>> is_sound_;
  std::string name_;
};

}  // namespace

uint64_t checksum_of(std::span<const std::byte> bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

void BlockChecksums::add(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const std::span fitting = bytes.first(std::min(bytes.size(), kCheckedBlock - block_.size()));
    block_.insert(block_.end(), fitting.begin(), fitting.end());
    bytes = bytes.subspan(fitting.size());
    if (block_.size() < kCheckedBlock) return;
    checksums_.push_back(checksum_of(block_));
    block_.clear();
  }
}

std::vector<uint64_t> BlockChecksums::finish() && {
  if (!block_.empty()) checksums_.push_back(checksum_of(block_));
  return std::move(checksums_);
}

Bytes checked_against(const Bytes& bytes, std::vector<uint64_t> checksums, std::string name) {
  return bytes.guarded_by(std::make_shared<ChecksumGuard>(bytes, std::move(checksums), std::move(name)));
}

}  // namespace runnel
