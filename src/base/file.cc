#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/descriptor.h"
#include "base/error.h"

namespace runnel {
namespace {

[[noreturn]] void fail_to_read(const std::filesystem::path& path, std::string_view reason) {
  fail(ErrorCode::kFile, "cannot read \"{}\": {}", path.string(), reason);
}

class MappedFile final : public Bytes::Guard {
 public:
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  explicit MappedFile(const std::filesystem::path& path)
      : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (!descriptor_ || fstat(*descriptor_, &mapped_) != 0) fail_to_read(path, last_system_error());
    if (S_ISDIR(mapped_.st_mode)) fail_to_read(path, "it is a folder");
    if (!S_ISREG(mapped_.st_mode)) fail_to_read(path, "not a regular file");
    path_ = std::filesystem::absolute(path);
    if (size() != 0) start_ = mmap(nullptr, size(), PROT_READ, MAP_PRIVATE, *descriptor_, 0);
    if (start_ == MAP_FAILED) fail_to_read(path, last_system_error());
    if (size() < kSmallestKeptOpen) descriptor_.close();
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() override {
    if (start_ != nullptr) munmap(start_, size());
  }

  std::span<const std::byte> bytes() const { return {static_cast<const std::byte*>(start_), size()}; }

  void check(std::span<const std::byte> /*part*/) const override {
    struct stat now{};
    const bool is_found = (descriptor_ ? fstat(*descriptor_, &now) : stat(path_.c_str(), &now)) == 0;
    if (!is_found || now.st_dev != mapped_.st_dev || now.st_ino != mapped_.st_ino) return;
    const auto stamp = [](const struct stat& of) {
      return std::tuple(of.st_size, of.st_mtim.tv_sec, of.st_mtim.tv_nsec);
    };
    if (stamp(now) == stamp(mapped_)) return;
    fail(ErrorCode::kFile, "\"{}\" has been rewritten since the model was loaded; load it again", path_.string());
  }

 private:
  /// A model may have thousands of small files, more than a process can keep open. Those are watched by name,
  /// which loses sight of one that is moved. So this must be less than any file that runs go on reading.
  static constexpr size_t kSmallestKeptOpen = 4 << 20;

  size_t size() const { return static_cast<size_t>(mapped_.st_size); }

  Descriptor descriptor_;
  std::filesystem::path path_;
  struct stat mapped_{};
  void* start_ = nullptr;
};

}  // namespace

Bytes Bytes::map_file(const std::filesystem::path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  Bytes bytes = Bytes(file->bytes()).guarded_by(file);
  bytes.mapped_ = true;
  return bytes;
}

Bytes Bytes::part(std::span<const std::byte> bytes) const {
  Bytes result = *this;
  result.bytes_ = bytes;
  return result;
}

Bytes Bytes::guarded_by(std::shared_ptr<const Guard> guard) const {
  Bytes result = *this;
  result.guard_ = guard.get();
  result.owner_ = std::move(guard);
  return result;
}

Bytes Bytes::lasting() const {
  Bytes result = *this;
  result.lasting_ = true;
  return result;
}

void Bytes::for_each_piece(FunctionRef<void(std::span<const std::byte>)> visit) const {
  constexpr size_t kPiece = 4 << 20;
  for (size_t offset = 0; offset < size(); offset += kPiece) {
    const Bytes piece = part(offset, std::min(kPiece, size() - offset));
    piece.check();
    visit(piece.span());
    if (size() > kPiece) piece.release_pages();
  }
}

void Bytes::release_pages() const {
  constexpr size_t kFaultedTogether = 64 << 10;  // Fewer would come straight back with their neighbours.
  if (!mapped_ || size() < kFaultedTogether) return;
  static const auto kPage = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t before = reinterpret_cast<uintptr_t>(data()) % kPage;
  madvise(const_cast<std::byte*>(data() - before), before + size(), MADV_DONTNEED);
}

}  // namespace runnel
