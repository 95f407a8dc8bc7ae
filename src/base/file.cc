#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace runnel {
namespace {

[[noreturn]] void fail_to_read(const std::filesystem::path& path, std::string_view reason) {
  fail(ErrorCode::kFile, "cannot read \"{}\": {}", path.string(), reason);
}

std::string last_system_error() { return std::generic_category().message(errno); }

}  // namespace

Bytes Bytes::map_file(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail_to_read(path, last_system_error());
  const std::unique_ptr<const int, void (*)(const int*)> closer(&descriptor, [](const int* open) { close(*open); });

  struct stat status{};
  if (fstat(descriptor, &status) != 0) fail_to_read(path, last_system_error());
  if (!S_ISREG(status.st_mode)) fail_to_read(path, S_ISDIR(status.st_mode) ? "it is a folder" : "not a regular file");
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};

  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) fail_to_read(path, last_system_error());
  Bytes bytes({static_cast<const std::byte*>(start), size},
              std::shared_ptr<void>(start, [size](void* mapping) { munmap(mapping, size); }));
  bytes.mapped_ = true;
  return bytes;
}

Bytes Bytes::part(std::span<const std::byte> bytes) const {
  Bytes result = *this;
  result.bytes_ = bytes;
  return result;
}

void Bytes::release_pages() const {
  if (!mapped_) return;
  static const auto kPage = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t before = reinterpret_cast<uintptr_t>(data()) % kPage;
  madvise(const_cast<std::byte*>(data() - before), before + size(), MADV_DONTNEED);
}

}  // namespace runnel
