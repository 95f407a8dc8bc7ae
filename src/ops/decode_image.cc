#include "ops/decode_image.h"

#include <dlfcn.h>
#include <leptonica/allheaders.h>

namespace runnel {
namespace {

/// Leptonica brings a dozen codec libraries along and few models decode images, so it is opened on first use.
class Leptonica {
  void* library_ = open();

  static void* open() {
    void* library = dlopen(RUNNEL_LEPTONICA_SONAME, RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
      fail(ErrorCode::kUnsupported, "decoding images needs the Leptonica library, {}", RUNNEL_LEPTONICA_SONAME);
    }
    return library;
  }

  template <class Function>
  Function* find(const char* name) const {
    void* function = dlsym(library_, name);
    if (function == nullptr) fail(ErrorCode::kUnsupported, "{} lacks {}", RUNNEL_LEPTONICA_SONAME, name);
    return reinterpret_cast<Function*>(function);
  }

 public:
  Leptonica() { find<decltype(setMsgSeverity)>("setMsgSeverity")(L_SEVERITY_NONE); }

  decltype(pixReadMem)* read = find<decltype(pixReadMem)>("pixReadMem");
  decltype(pixConvertTo32)* to_colour = find<decltype(pixConvertTo32)>("pixConvertTo32");
  decltype(pixGetWidth)* width = find<decltype(pixGetWidth)>("pixGetWidth");
  decltype(pixGetHeight)* height = find<decltype(pixGetHeight)>("pixGetHeight");
  decltype(pixGetData)* pixels = find<decltype(pixGetData)>("pixGetData");
  decltype(pixDestroy)* destroy = find<decltype(pixDestroy)>("pixDestroy");
};

const Leptonica& leptonica() {
  static const Leptonica kLibrary;
  return kLibrary;
}

using Picture = std::unique_ptr<PIX, decltype([](PIX* picture) { leptonica().destroy(&picture); })>;

}  // namespace

Type DecodeImage::infer(const InferContext& c) const {
  require(c.tensor(0).dtype == DType::kUint8, "input 0 must hold uint8");
  leptonica();
  return Type::tensor(DType::kUint8, {Dim::unknown(), Dim::unknown(), 3});
}

void DecodeImage::eval(const EvalContext& c) const {
  const Leptonica& library = leptonica();
  const Picture stored(library.read(c.input(0).data<uint8_t>(), c.input(0).byte_size()));
  const Picture picture(stored ? library.to_colour(stored.get()) : nullptr);
  require(picture != nullptr, "the bytes are not a picture in a known format");
  const Tensor& y = c.allocate(0, DType::kUint8, {library.height(picture.get()), library.width(picture.get()), 3});
  auto* sample = y.data<uint8_t>();
  for (const uint32_t pixel : std::span(library.pixels(picture.get()), y.size() / 3)) {
    for (const int shift : {L_RED_SHIFT, L_GREEN_SHIFT, L_BLUE_SHIFT}) *sample++ = static_cast<uint8_t>(pixel >> shift);
  }
}

}  // namespace runnel
