#include "ops/fourier.h"

#include <algorithm>
#include <optional>

#include <kissfft/kissfft.hh>

#include "base/elements.h"

namespace runnel {
namespace {

using Complex = std::complex<double>;

/// Transforms of one length. A real signal takes one of half that length.
class Transformer {
 public:
  Transformer(size_t length, bool inverse) : length_(length), inverse_(inverse) {}

  void transform(std::span<const Complex> signal, std::span<Complex> spectrum) {
    const bool is_real = std::ranges::all_of(signal, [](Complex value) { return value.imag() == 0; });
    if (is_real && !inverse_ && length_ % 2 == 0 && length_ > 2) return transform_real(signal, spectrum);
    if (!whole_) whole_.emplace(length_, inverse_);
    whole_->transform(signal.data(), spectrum.data());
    if (!inverse_) return;
    for (Complex& value : spectrum) value /= static_cast<double>(length_);
  }

 private:
  void transform_real(std::span<const Complex> signal, std::span<Complex> spectrum) {
    const size_t middle = length_ / 2;
    if (!half_) half_.emplace(middle, false);
    samples_.resize(length_);
    std::ranges::transform(signal, samples_.begin(), [](Complex value) { return value.real(); });
    half_->transform_real(samples_.data(), spectrum.data());
    spectrum[middle] = spectrum[0].imag();  // The two values that are real come as one.
    spectrum[0] = spectrum[0].real();
    for (size_t i = 1; i < middle; ++i) spectrum[length_ - i] = std::conj(spectrum[i]);
  }

  size_t length_;
  bool inverse_;
  std::optional<kissfft<double>> whole_;
  std::optional<kissfft<double>> half_;
  std::vector<double> samples_;
};

}  // namespace

Type Fourier::infer(const InferContext& c) const {
  c.expect_rank_at_least(0, 2);
  c.expect_dim(0, -1, 2);
  return c.tensor(0, kFloats).plain();
}

void Fourier::eval(const EvalContext& c) const {
  const Tensor& x = c.input(0);
  if (x.size() == 0) return;
  const int64_t length = x.dim(-2);
  if (length == 1) return copy_elements(x, c.output());
  const auto row_bytes = static_cast<int64_t>(2 * length * element_size(x.dtype()));
  const auto parts = [](std::vector<Complex>& row) {
    return std::span(reinterpret_cast<double*>(row.data()), 2 * row.size());
  };
  c.run().for_ranges(x.size() / (2 * length), 20.0 * static_cast<double>(length), [&](Range rows, int /*seat*/) {
    Transformer transformer(length, inverse);  // Not shared, since it has scratch memory.
    std::vector<Complex> signal(length);
    std::vector<Complex> spectrum(length);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      load_elements(x.dtype(), x.data() + row * row_bytes, 1, parts(signal));
      transformer.transform(signal, spectrum);
      store_elements<double>(parts(spectrum), x.dtype(), c.output().data() + row * row_bytes);
    }
  });
}

}  // namespace runnel
