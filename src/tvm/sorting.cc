#include "tvm/sorting.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "base/elements.h"
#include "base/error.h"
#include "base/strided.h"
#include "graph/context.h"

namespace runnel::tvm {
namespace {

/// A stable sort along one axis, of which the outputs take as many from the start as they have room for.
struct Sort {
  Tensor input;
  int64_t axis;
  bool ascends;
  std::optional<Tensor> values{};
  std::optional<Tensor> indices{};
  /// How many to sort of each run. The rest stay where they are.
  std::optional<Tensor> counts{};

  void run() {
    with_wide_type(input.dtype(), [this]<class T>() { run_as<T>(); });
  }

  template <class T>
  void run_as() {
    const int along = checked_axis(axis, input.rank());
    const AxisSplit split(input.shape(), along);
    const int64_t runs = split.outer * split.inner;
    const int64_t length = input.dim(along);
    const int64_t kept = runs == 0 ? 0 : (values ? values : indices)->size() / runs;
    const auto suits = [&](const std::optional<Tensor>& output) { return !output || output->size() == runs * kept; };
    require(kept <= length && suits(values) && suits(indices) && (!counts || counts->size() == runs),
            "the outputs of a sort do not suit {}", input);

    const std::vector<T> elements = widen<T>(input);
    const std::vector<int64_t> lengths = counts ? widen<int64_t>(*counts) : std::vector<int64_t>(runs, length);
    std::vector<T> sorted(runs * kept);
    std::vector<int64_t> positions(runs * kept);
    std::vector<int64_t> order(length);
    for (int64_t run = 0; run < runs; ++run) {
      const auto place = [&](int64_t size, int64_t i) {
        return (run / split.inner * size + i) * split.inner + run % split.inner;
      };
      const auto element = [&](int64_t i) { return elements[place(length, i)]; };
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(
          order.begin(), order.begin() + std::clamp<int64_t>(lengths[run], 0, length),
          [&](int64_t a, int64_t b) { return ascends ? element(a) < element(b) : element(b) < element(a); });
      for (int64_t i = 0; i < kept; ++i) {
        sorted[place(kept, i)] = element(order[i]);
        positions[place(kept, i)] = order[i];
      }
    }
    if (values) narrow(sorted, *values);
    if (indices) narrow(positions, *indices);
  }
};

void sort(const Arguments& a) { Sort{a.tensor(0), a.integer(2), a.integer(3) != 0, a.tensor(1)}.run(); }

void argsort(const Arguments& a) { Sort{a.tensor(0), a.integer(2), a.integer(3) != 0, {}, a.tensor(1)}.run(); }

void argsort_nms(const Arguments& a) {
  Sort{a.tensor(0), a.integer(3), a.integer(4) != 0, {}, a.tensor(2), a.tensor(1)}.run();
}

/// Takes the input, one or two outputs, and then k, the axis, what to give, and whether to ascend.
void top_k(const Arguments& a) {
  const size_t count = a.values.size();
  const std::string_view gives = a.text(count - 2);
  Sort sorting{a.tensor(0), a.integer(count - 3), a.integer(count - 1) != 0};
  if (gives != "indices") sorting.values = a.tensor(1);
  if (gives != "values") sorting.indices = a.tensor(gives == "both" ? 2 : 1);
  sorting.run();
}

const Argument& expect(const Arguments& arguments, size_t index, std::initializer_list<TypeCode> codes) {
  require(index < arguments.values.size() && std::ranges::count(codes, arguments.codes[index]) != 0,
          "argument {} of a host function is missing or of the wrong kind", index);
  return arguments.values[index];
}

}  // namespace

Tensor Arguments::tensor(size_t index) const {
  return from_dlpack(*static_cast<const DLTensor*>(expect(*this, index, {kTensor, kArray}).handle));
}

int64_t Arguments::integer(size_t index) const {
  const int64_t bits = expect(*this, index, {kInteger, kBoolean}).integer;
  return codes[index] == kBoolean ? bits & 1 : bits;  // Some versions write only a boolean's first byte.
}

std::string_view Arguments::text(size_t index) const { return expect(*this, index, {kText}).text; }

const std::map<std::string, HostFunction>& sorting_functions() {
  static const std::map<std::string, HostFunction> kFunctions = {
      {"tvm.contrib.sort.sort", sort},
      {"tvm.contrib.sort.argsort", argsort},
      {"tvm.contrib.sort.argsort_nms", argsort_nms},
      {"tvm.contrib.sort.topk", top_k},
  };
  return kFunctions;
}

}  // namespace runnel::tvm
