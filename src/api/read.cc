#include "api/read.h"

#include <array>

#include "base/error.h"
#include "onnx/reader.h"

namespace runnel {
namespace {

/// Files that people mistake for a model, by a mark near their start.
struct LookAlike {
  size_t offset;
  std::string_view mark;
  std::string_view explanation;
};

constexpr auto kLookAlikes = std::to_array<LookAlike>({
    {0, "version https://git-lfs", "it is a Git LFS pointer; fetch the real file with `git lfs pull`"},
    {0, "<!DOCTYPE", "it is a web page; download the raw file instead"},
    {0, "<!doctype", "it is a web page; download the raw file instead"},
    {0, "<html", "it is a web page; download the raw file instead"},
    {0, "PK\x03\x04", "it is a ZIP archive, as PyTorch checkpoints are; export the model to ONNX"},
    {0, "\x80\x02", "it is a Python pickle, as old PyTorch checkpoints are; export the model to ONNX"},
    {8, "{\"", "it is a safetensors file, which holds weights but no graph; export the model to ONNX"},
    {4, "TFL3", "it is a TFLite model, which Runnel cannot read yet"},
    {0, "\x89PNG", "it is a picture"},
    {0, "\xFF\xD8\xFF", "it is a picture"},
});

std::string explain(const Bytes& bytes, const Error& error) {
  const std::string_view content(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (content.empty()) return "it is empty";
  for (const LookAlike& kind : kLookAlikes) {
    if (content.size() > kind.offset && content.substr(kind.offset).starts_with(kind.mark)) {
      return std::string(kind.explanation);
    }
  }
  // An ONNX file starts with its IR version, field 1.
  return content[0] == '\x08' ? error.what() : "its content is in no format that Runnel knows";
}

onnx::SourceModel read_bytes(const Bytes& bytes, std::string_view what, onnx::ExternalData external) {
  try {
    return onnx::read_model(bytes, std::move(external));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kParse) fail(error.code(), "{}: {}", what, error.what());
    fail(ErrorCode::kParse, "{} is not a valid ONNX model: {}", what, explain(bytes, error));
  }
}

}  // namespace

onnx::SourceModel read_source(const std::filesystem::path& path) {
  return read_bytes(Bytes::map_file(path), fmt::format("\"{}\"", path.string()), onnx::ExternalData(path));
}

onnx::SourceModel read_source(std::span<const std::byte> bytes) {
  return read_bytes(Bytes(bytes), "the data", onnx::ExternalData());
}

}  // namespace runnel
