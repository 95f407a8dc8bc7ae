#include "api/read.h"

#include <algorithm>

#include "api/look_alikes.h"
#include "base/error.h"
#include "onnx/reader.h"
#include "tflite/translate.h"

namespace runnel {
namespace {

std::string explain(const Bytes& bytes, const Error& error) {
  const std::string_view content = bytes.text();
  if (const auto explanation = recognise_look_alike(content)) return std::string(*explanation);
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

ModelFile ModelFile::open(const std::filesystem::path& path) {
  std::error_code ignored;
  if (path.native().find("://") != std::string::npos && !std::filesystem::exists(path, ignored)) {
    fail(ErrorCode::kFile, "\"{}\" is an address; download the file first, or give hf:// to the Python package",
         path.string());
  }
  return {Bytes::map_file(path), path};
}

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
