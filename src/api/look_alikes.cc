#include "api/look_alikes.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace runnel {
namespace {

struct LookAlike {
  std::string_view mark;
  std::string_view explanation;
  size_t offset = 0;
};

constexpr std::string_view kPickle = "it is a Python pickle, as old PyTorch checkpoints are; export the model to ONNX";
constexpr std::string_view kWebPage = "it is a web page; download the raw file instead";

constexpr auto kBinaryFiles = std::to_array<LookAlike>({
    {"PK\x03\x04", "it is a ZIP archive, as PyTorch checkpoints are; export the model to ONNX, or unpack the archive"},
    {"\x80\x02", kPickle},
    {"\x80\x03", kPickle},
    {"\x80\x04", kPickle},
    {"\x80\x05", kPickle},
    {"\x89HDF", "it is an HDF5 file, as Keras checkpoints are; export the model to ONNX or TFLite"},
    {"GGUF", "it is a GGUF file, which holds weights but no graph; use the model's ONNX export"},
    {"ORTM", "it is in ONNX Runtime's own format; use the .onnx file that it was made from", 4},
    {"\x1F\x8B", "it is compressed with gzip; unpack it first"},
    {"\x93NUMPY", "it is a NumPy array"},
    {"\x89PNG", "it is a picture"},
    {"\xFF\xD8\xFF", "it is a picture"},
    {"{\"", "it is a safetensors file, which holds weights but no graph; export the model to ONNX", 8},
});

/// In lower case.
constexpr auto kTextFiles = std::to_array<LookAlike>({
    {"version https://git-lfs", "it is a Git LFS pointer; fetch the real file with `git lfs pull`"},
    {"<?xml", "it is XML, such as a server's error message or an OpenVINO model"},
    {"<!doctype", kWebPage},
    {"<!--", kWebPage},
    {"<html", kWebPage},
    {"<head", kWebPage},
    {"{", "it is JSON, such as a server's error message or a model's configuration"},
});

/// Without a byte-order mark and blank lines, such as GitHub's pages start with.
std::string_view start_of_text(std::string_view content) {
  return content.substr(std::min(content.find_first_not_of("\xEF\xBB\xBF \t\r\n"), content.size()));
}

bool starts_in_any_case(std::string_view text, std::string_view mark) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return std::ranges::equal(text.substr(0, mark.size()), mark, {}, lower);
}

}  // namespace

std::optional<std::string_view> recognise_look_alike(std::string_view content) {
  if (content.empty()) return "it is empty";
  const bool is_binary = content.substr(0, 8).find('\0') != std::string_view::npos;
  for (const LookAlike& kind : kTextFiles) {
    if (!is_binary && starts_in_any_case(start_of_text(content), kind.mark)) return kind.explanation;
  }
  for (const LookAlike& kind : kBinaryFiles) {
    if (content.size() > kind.offset && content.substr(kind.offset).starts_with(kind.mark)) return kind.explanation;
  }
  return std::nullopt;
}

}  // namespace runnel
