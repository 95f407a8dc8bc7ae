#include "cli/picture.h"

#define STB_IMAGE_IMPLEMENTATION
#define STBI_FAILURE_USERMSG
#define STBI_NO_LINEAR
#define STBI_NO_STDIO
#define STBI_ONLY_BMP
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#include <stb/stb_image.h>

#include <array>
#include <limits>

#include "base/strided.h"
#include "cli/files.h"

namespace runnel::cli {
namespace {

constexpr std::string_view kJpegMark = "\xFF\xD8\xFF";
constexpr int kUpright = 1;

/// 0 where the data ends too soon.
size_t number_at(std::string_view data, size_t at, size_t width, bool big_endian = true) {
  if (at + width > data.size()) return 0;
  size_t number = 0;
  for (size_t i = 0; i < width; ++i) {
    number = number << 8 | static_cast<uint8_t>(data[at + (big_endian ? i : width - 1 - i)]);
  }
  return number;
}

/// The TIFF structure in a JPEG's Exif segment; empty if there is none.
std::string_view find_exif(std::string_view file) {
  using namespace std::string_view_literals;
  constexpr std::string_view kExifMark = "Exif\0\0"sv;
  constexpr size_t kApplicationSegment1 = 0xFFE1;
  constexpr size_t kStartOfScan = 0xFFDA;
  if (!file.starts_with(kJpegMark)) return {};
  for (size_t at = 2; at + 4 < file.size() && number_at(file, at, 2) != kStartOfScan;
       at += 2 + number_at(file, at + 2, 2)) {
    const std::string_view content = file.substr(at + 4);
    if (number_at(file, at, 2) == kApplicationSegment1 && content.starts_with(kExifMark)) {
      return content.substr(kExifMark.size());
    }
  }
  return {};
}

size_t exif_orientation(std::string_view tiff) {
  constexpr size_t kOrientationTag = 0x0112;
  constexpr size_t kEntrySize = 12;
  const auto read = [&](size_t at, size_t width) { return number_at(tiff, at, width, tiff.starts_with("MM")); };
  const size_t directory = read(4, 4);
  for (size_t index = 0; index < read(directory, 2); ++index) {
    const size_t entry = directory + 2 + index * kEntrySize;
    if (read(entry, 2) == kOrientationTag) return read(entry + 8, 2);
  }
  return kUpright;
}

/// Orientations run from 1 to 8. From 5 on, stored rows are the picture's columns.
Tensor turned_upright(const Tensor& pixels, size_t orientation) {
  Layout layout = Layout::of(pixels);
  const auto mirror = [&layout](int axis) {
    layout = layout.sliced(axis, layout.shape[axis] - 1, layout.shape[axis], -1);
  };
  if (orientation >= 5) layout = layout.permuted(std::array{1, 0, 2});
  if (orientation % 4 == 2 || orientation % 4 == 3) mirror(1);
  if (orientation % 4 == 3 || orientation % 4 == 0) mirror(0);
  return view_of(pixels, layout).dense();
}

}  // namespace

bool is_picture(const Bytes& file) {
  const std::string_view content = file.text();
  return content.starts_with("\x89PNG") || content.starts_with(kJpegMark) || content.starts_with("BM");
}

Picture read_picture(const Bytes& file) {
  require(file.size() <= std::numeric_limits<int>::max(), "the picture is too large");
  // The decoder would make the missing rows of a BMP black.
  require(!file.text().starts_with("BM") || number_at(file.text(), 2, 4, /*big_endian=*/false) <= file.size(),
          "the picture cannot be decoded (it was cut short)");
  int width = 0;
  int height = 0;
  int channels = 0;
  const std::shared_ptr<stbi_us> samples(
      stbi_load_16_from_memory(reinterpret_cast<const stbi_uc*>(file.data()), static_cast<int>(file.size()), &width,
                               &height, &channels, 0),
      stbi_image_free);
  if (!samples || width == 0 || height == 0) {
    const char* reason = stbi_failure_reason();
    fail(ErrorCode::kParse, "the picture cannot be decoded ({})", reason != nullptr ? reason : "it is damaged");
  }
  const Tensor pixels = Tensor::wrap(DType::kUint16, samples.get(), {height, width, channels}, {}, samples);
  const size_t orientation = exif_orientation(find_exif(file.text()));
  if (orientation <= kUpright || orientation > 8) return {pixels};
  return {turned_upright(pixels, orientation), true};
}

}  // namespace runnel::cli
