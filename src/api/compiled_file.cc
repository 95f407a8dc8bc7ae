#include "api/compiled_file.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <protozero/pbf_writer.hpp>

#include "base/checksum.h"
#include "base/error.h"
#include "base/range.h"
#include "onnx/protobuf.h"
#include "onnx/reader.h"
#include "onnx/writer.h"

namespace runnel {
namespace {

using enum AtomicFile::Reading;

using Mark = std::array<char, 8>;
constexpr Mark kMark = {'\x89', 'R', 'U', 'N', 'N', 'E', 'L', '\n'};

struct Header {
  Mark mark = kMark;
  uint32_t version = kCompiledFileVersion;
  uint32_t reserved = 0;
};

struct Footer {
  uint64_t index_offset;
  uint64_t body_size;
  uint64_t checksum;  ///< Of all that lies between the body and itself.
  Mark mark = kMark;
};

enum IndexField : uint8_t { kEntryPoint = 1 };
enum EntryPointField : uint8_t { kSignature = 1, kModel = 2, kPacked = 3 };
enum PackedField : uint8_t { kMaker = 1, kConstant = 2 };
enum ConstantField : uint8_t { kKey = 1, kOffset = 2, kSize = 3, kRarelyRead = 4 };

constexpr int64_t kAlignment = 64;
/// What the model's external tensors give as their location.
const std::string kThisFile = "#";

template <class T>
std::span<const std::byte> bytes_of(const T& record) {
  return std::as_bytes(std::span(&record, 1));
}

template <class T>
T record_at(const Bytes& bytes, size_t offset) {
  T record{};
  std::memcpy(&record, bytes.data() + offset, sizeof(record));
  return record;
}

/// For bytes of one size.
bool are_equal(const Bytes& a, const Bytes& b) {
  bool equal = true;
  a.for_each_piece([&](std::span<const std::byte> piece) {
    const Bytes other = b.part(piece.data() - a.data(), piece.size());
    equal = equal && std::memcmp(piece.data(), other.data(), piece.size()) == 0;
    other.release_pages();
  });
  return equal;
}

class FileWriter {
 public:
  explicit FileWriter(ByteSink sink) : sink_(sink) { append(bytes_of(Header{}), kHereAndThere); }

  /// Gives the offset. Equal bytes, such as the weights that signatures share, are stored once.
  uint64_t add(const Bytes& bytes, AtomicFile::Reading reading) {
    constexpr std::array<std::byte, kAlignment> kZeros{};
    const Bytes start = bytes.part(0, std::min<size_t>(bytes.size(), 1024));
    start.check();
    auto& [earlier, offset] = stored_[{bytes.size(), checksum_of(start.span())}];
    if (offset != 0 && are_equal(bytes, earlier)) return offset;

    append(std::span(kZeros).first(round_up(size_, kAlignment) - size_), reading);
    earlier = bytes;
    offset = size_;
    bytes.for_each_piece([&](std::span<const std::byte> piece) { append(piece, reading); });
    return offset;
  }

  void finish(const std::string& index) {
    const uint64_t index_offset = add(Bytes(std::as_bytes(std::span(index))), kThroughout);
    std::vector<uint64_t> tail = std::move(checksums_).finish();
    tail.push_back(index_offset);
    tail.push_back(size_);
    tail.push_back(checksum_of(std::as_bytes(std::span(tail))));
    sink_(std::as_bytes(std::span(tail)), kThroughout);
    sink_(bytes_of(kMark), kThroughout);
  }

 private:
  void append(std::span<const std::byte> bytes, AtomicFile::Reading reading) {
    sink_(bytes, reading);
    checksums_.add(bytes);
    size_ += std::ssize(bytes);
  }

  ByteSink sink_;
  BlockChecksums checksums_;
  int64_t size_ = 0;
  std::map<std::pair<size_t, uint64_t>, std::pair<Bytes, uint64_t>> stored_;  // By their size and how they start.
};

void write_packed(protozero::pbf_writer message, const PackedWeights& packed, FileWriter& file) {
  message.add_string(kMaker, packed.maker);
  // The system maps a file in large pieces, so what runs do not read lies apart from what they do.
  std::vector<std::pair<uint64_t, PackedConstant>> constants(packed.constants.begin(), packed.constants.end());
  std::ranges::stable_partition(constants, [](const auto& each) { return each.second.is_rarely_read; });
  for (const auto& [key, constant] : constants) {
    protozero::pbf_writer entry(message, kConstant);
    entry.add_fixed64(kKey, key);
    entry.add_uint64(kOffset, file.add(constant.bytes, kThroughout));
    entry.add_uint64(kSize, constant.bytes.size());
    entry.add_bool(kRarelyRead, constant.is_rarely_read);
  }
}

class FileReader {
 public:
  FileReader(const Bytes& file, const std::string& name) : name_(name) {
    expect(file.size() >= sizeof(Header) + sizeof(Footer), "it has been cut short");
    check_version(record_at<Header>(file, 0).version);
    const size_t footer_offset = file.size() - sizeof(Footer);
    const auto footer = record_at<Footer>(file, footer_offset);
    expect(footer.mark == kMark, "its end is missing, as in a file that was cut short");
    expect(footer.index_offset <= footer.body_size && footer.body_size <= footer_offset, "its size is not as recorded");

    std::vector<uint64_t> checksums(ceil_div(static_cast<int64_t>(footer.body_size), kCheckedBlock));
    const size_t table_size = checksums.size() * sizeof(uint64_t);
    expect(footer.body_size + table_size == footer_offset, "its size is not as recorded");
    const Bytes tail = file.part(footer.body_size, table_size + offsetof(Footer, checksum));
    expect(checksum_of(tail.span()) == footer.checksum, "its table of checksums does not match its own checksum");
    std::copy_n(tail.data(), table_size, reinterpret_cast<std::byte*>(checksums.data()));

    body_ = checked_against(file.part(0, footer.body_size), std::move(checksums), name);
    index_ = body_.part(footer.index_offset, footer.body_size - footer.index_offset);
    // A small file is checked whole. Of a large one, a load reads either the source weights or the packed ones.
    (file.size() <= kSmallModel ? body_ : index_).check();
    if (file.size() > kSmallModel && file.owner()) body_ = body_.lasting();
  }

  std::vector<EntryPoint> read() const {
    std::vector<EntryPoint> entry_points;
    try {
      onnx::for_each_field(index_, [&](const onnx::Field& field) {
        if (field.number == kEntryPoint) entry_points.push_back(read_entry_point(field.bytes()));
      });
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", name_, error.what());
    }
    expect(!entry_points.empty(), "it holds no model");

    std::vector<std::string> signatures;
    for (const EntryPoint& each : entry_points) {
      expect(!each.signature.empty() || entry_points.size() == 1, "one of its signatures has no name");
      if (!each.signature.empty()) signatures.push_back(each.signature);
    }
    for (EntryPoint& each : entry_points) each.source.signatures = signatures;
    return entry_points;
  }

 private:
  void expect(bool condition, std::string_view fault) const {
    if (!condition) fail(ErrorCode::kParse, "{} is damaged: {}", name_, fault);
  }

  void check_version(uint32_t version) const {
    expect(version != 0, "it has no format version");
    if (version <= kCompiledFileVersion) return;
    fail(ErrorCode::kUnsupported, "{} has format version {}, and Runnel {} reads only up to {}; use a later release",
         name_, version, runnel::version(), kCompiledFileVersion);
  }

  EntryPoint read_entry_point(const Bytes& message) const {
    EntryPoint entry_point;
    Bytes model;
    onnx::for_each_field(message, [&](const onnx::Field& field) {
      if (field.number == kSignature) entry_point.signature = field.text();
      if (field.number == kModel) model = field.bytes();
      if (field.number == kPacked) entry_point.packed.push_back(read_packed(field.bytes()));
    });
    entry_point.source = onnx::read_model(model, onnx::ExternalData(kThisFile, body_));
    return entry_point;
  }

  PackedWeights read_packed(const Bytes& message) const {
    PackedWeights packed;
    onnx::for_each_field(message, [&](const onnx::Field& field) {
      if (field.number == kMaker) packed.maker = field.text();
      if (field.number == kConstant) packed.constants.insert(read_constant(field.bytes()));
    });
    return packed;
  }

  std::pair<uint64_t, PackedConstant> read_constant(const Bytes& message) const {
    uint64_t key = 0;
    uint64_t offset = 0;
    uint64_t size = 0;
    bool is_rarely_read = false;
    onnx::for_each_field(message, [&](const onnx::Field& field) {
      if (field.number == kKey) key = field.fixed64();
      if (field.number == kOffset) offset = field.integer();
      if (field.number == kSize) size = field.integer();
      if (field.number == kRarelyRead) is_rarely_read = field.integer() != 0;
    });
    if (offset > body_.size() || size > body_.size() - offset) fail(ErrorCode::kParse, "a weight lies past its end");
    return {key, {body_.part(offset, size), is_rarely_read}};
  }

  const std::string& name_;
  Bytes body_;
  Bytes index_;
};

}  // namespace

bool is_compiled_file(const Bytes& bytes) {
  return bytes.text().starts_with(std::string_view(kMark.data(), kMark.size() - 1));
}

std::vector<EntryPoint> read_compiled_file(const Bytes& bytes, const std::string& name) {
  return FileReader(bytes, name).read();
}

void write_compiled_file(std::span<const EntryPoint> entry_points, ByteSink sink) {
  constexpr int64_t kSmallestExternal = 16 << 10;  // A bias among the large weights would cost a whole block to check.
  FileWriter file(sink);
  const auto place = [&](const StoredTensor& tensor) -> std::optional<onnx::ExternalPlace> {
    if (StoredTensor::packed_size(tensor.dtype(), tensor.shape()) < kSmallestExternal) return std::nullopt;
    return onnx::ExternalPlace{kThisFile, file.add(tensor.bytes(), kHereAndThere)};
  };
  std::string bytes;
  protozero::pbf_writer index(bytes);
  for (const EntryPoint& entry_point : entry_points) {
    protozero::pbf_writer message(index, kEntryPoint);
    message.add_string(kSignature, entry_point.signature);
    message.add_message(kModel, onnx::write_exact_model(entry_point.source, place));
    for (const PackedWeights& packed : entry_point.packed) write_packed({message, kPacked}, packed, file);
  }
  file.finish(bytes);
}

}  // namespace runnel
