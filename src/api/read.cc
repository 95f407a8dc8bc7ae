#include "api/read.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "onnx/reader.h"
#include "tflite/translate.h"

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
    {0, "\x89PNG", "it is a picture"},
    {0, "\xFF\xD8\xFF", "it is a picture"},
});

std::string explain(const Bytes& bytes, const Error& error) {
  const std::string_view content = bytes.text();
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

EntryPoint choose_entry_point(std::vector<EntryPoint> all, const std::string& signature) {
  const auto found = std::ranges::find(all, signature, &EntryPoint::signature);
  if (found != all.end()) return std::move(*found);
  if (signature.empty() && all.size() == 1) return std::move(all[0]);
  const std::vector<std::string>& names = all[0].source.signatures;
  require(!signature.empty(), "the model has several signatures; choose one of: {}", join(names));
  fail(ErrorCode::kInvalidArgument, "there is no signature \"{}\"; the model has {}", signature,
       names.empty() ? "none" : join(names));
}

}  // namespace

std::string ModelFile::name() const { return path ? fmt::format("\"{}\"", path->string()) : "the data"; }

EntryPoint read_entry_point(const ModelFile& file, const std::string& signature) {
  const std::string name = file.name();
  if (is_compiled_file(file.bytes)) return choose_entry_point(read_compiled_file(file.bytes, name), signature);
  if (tflite::is_tflite(file.bytes)) return {tflite::translate(file.bytes, name, signature)};
  require(signature.empty(), "there is no signature \"{}\"; the model has none", signature);
  return {read_bytes(file.bytes, name, onnx::ExternalData(file.path))};
}

std::vector<std::string> signatures_of(const ModelFile& file) {
  if (tflite::is_tflite(file.bytes)) return tflite::summarize_as_stored(file.bytes, file.name()).signatures;
  if (!is_compiled_file(file.bytes)) return {};
  return read_compiled_file(file.bytes, file.name())[0].source.signatures;
}

onnx::SourceModel read_source(const std::filesystem::path& path) {
  return read_entry_point(ModelFile::open(path), {}).source;
}

}  // namespace runnel
