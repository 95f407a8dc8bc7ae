#include "base/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <random>

#include "base/error.h"

namespace runnel {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const fs::path& path, std::string_view reason) {
  fail(ErrorCode::kFile, "cannot write \"{}\": {}", path.string(), reason);
}

/// Renaming would replace a link or a device, instead of writing to it.
fs::path destination_of(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::exists(status)) return path;
  if (!fs::is_regular_file(status)) {
    fail_to_write(path, fs::is_directory(status) ? "it is a folder" : "not a regular file");
  }
  return fs::is_symlink(path) ? fs::canonical(path) : path;
}

fs::path temporary_beside(const fs::path& path) {
  std::random_device random;
  return path.parent_path() / fmt::format(".runnel-{:08x}{:08x}.tmp", random(), random());
}

bool is_all_zero(std::span<const std::byte> bytes) {
  return bytes.empty() ||
         (bytes[0] == std::byte{0} && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& path)
    : path_(destination_of(path)),
      temporary_(temporary_beside(path_)),
      descriptor_(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE)) {
  expect(static_cast<bool>(descriptor_));
  if (struct stat old{}; stat(path_.c_str(), &old) == 0) fchmod(*descriptor_, old.st_mode & ACCESSPERMS);
}

AtomicFile::~AtomicFile() {
  if (descriptor_) unlink(temporary_.c_str());
}

void AtomicFile::expect(bool succeeded) const {
  if (!succeeded) fail_to_write(path_, last_system_error());
}

void AtomicFile::append(std::span<const std::byte> bytes, Reading reading) {
  const size_t block = reading == Reading::kThroughout ? 2 << 20 : 64 << 10;
  while (!bytes.empty()) {
    const std::span fitting = bytes.first(std::min(bytes.size(), block - size() % block));
    buffer_.insert(buffer_.end(), fitting.begin(), fitting.end());
    bytes = bytes.subspan(fitting.size());
    if (size() % block == 0) flush();
  }
}

void AtomicFile::flush() {
  // Zeros are left as a hole, which takes no space.
  for (size_t done = is_all_zero(buffer_) ? buffer_.size() : 0; done < buffer_.size();) {
    const ssize_t count =
        pwrite(*descriptor_, &buffer_[done], buffer_.size() - done, static_cast<off_t>(written_ + done));
    expect(count >= 0 || errno == EINTR);
    done += std::max<ssize_t>(count, 0);
  }
  written_ = size();
  buffer_.clear();
}

void AtomicFile::commit() {
  flush();
  expect(ftruncate(*descriptor_, static_cast<off_t>(written_)) == 0);
  expect(fsync(*descriptor_) == 0);
  expect(std::rename(temporary_.c_str(), path_.c_str()) == 0);
  descriptor_.close();
}

}  // namespace runnel
