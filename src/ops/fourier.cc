#include "ops/fourier.h"

#include <kissfft/kissfft.hh>

#include "base/elements.h"

namespace runnel {

Type Fourier::infer(const InferContext& c) const {
  c.expect_rank_at_least(0, 2);
  c.expect_dim(0, -1, 2);
  return c.tensor(0, kFloats).plain();
}

void Fourier::eval(const EvalContext& c) const {
  using Complex = std::complex<double>;
  const Tensor& x = c.input(0);
  if (x.size() == 0) return;
  const int64_t length = x.dim(-2);
  if (length == 1) return copy_elements(x, c.output());
  const auto row_bytes = static_cast<int64_t>(2 * length * element_size(x.dtype()));
  const auto parts = [](std::vector<Complex>& row) {
    return std::span(reinterpret_cast<double*>(row.data()), 2 * row.size());
  };
  c.run().for_ranges(x.size() / (2 * length), 20.0 * static_cast<double>(length), [&](Range rows, int /*seat*/) {
    const kissfft<double> plan(length, inverse);  // Not shared, since it has scratch memory.
    std::vector<Complex> signal(length);
    std::vector<Complex> spectrum(length);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      load_elements(x.dtype(), x.data() + row * row_bytes, 1, parts(signal));
      plan.transform(signal.data(), spectrum.data());
      for (Complex& value : spectrum) value /= inverse ? static_cast<double>(length) : 1;
      store_elements<double>(parts(spectrum), x.dtype(), c.output().data() + row * row_bytes);
    }
  });
}

}  // namespace runnel
