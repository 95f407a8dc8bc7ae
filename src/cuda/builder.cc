#include "cuda/builder.h"

#include <algorithm>
#include <set>

#include "base/range.h"
#include "cuda/kernel_writer.h"

namespace runnel::cuda {
namespace {

constexpr int kNever = -1;
constexpr int kForever = INT32_MAX;

void launch_map(Builder& builder, const Term& value, const Term& to, const Term* result) {
  constexpr int64_t kThreads = 128;
  constexpr int64_t kThreadsThatFillOne = 1024;
  // Wide vectors save instructions, but a small tensor needs all the threads that it can get.
  const int64_t filling = builder.target().multiprocessors * kThreadsThatFillOne;
  const bool is_large = element_size(to.stored_as) <= 2 && to.size() >= filling * kWidest;
  const int width = output_width(value, to, is_large ? kWidest : kWidest / 2);
  KernelWriter k(builder);
  const std::string read = result != nullptr ? k.reader(*result, width) : "[](int) { return 0; }";
  k.launch(
      "elementwise",
      k.call("elementwise", fmt::format("map<{}>", width), {k.integer(to.size()), read, k.output(value, to, width)}),
      geometry({ceil_div(to.size() / width, kThreads), 1}, {kThreads, 1}));
}

bool lies_in_chunks(const Layout& layout, int64_t chunk) {
  for (int axis = 0; axis + 1 < layout.shape.rank(); ++axis) {
    if (layout.shape[axis] != 1 && layout.strides[axis] % chunk != 0) return false;
  }
  return layout.strides.back() == 1 && layout.offset % chunk == 0;
}

}  // namespace

void check_fits_index(int64_t value) {
  constexpr int64_t kLargest = INT32_MAX - (1 << 20);  // Kernels may step a little past the end.
  if (std::abs(value) <= kLargest) return;
  fail(ErrorCode::kOutOfMemory, "the CUDA device takes tensors of up to {} elements, not {}", kLargest, value);
}

Term Builder::allocate(DType dtype, const Shape& shape, DType stored_as) {
  check_fits_index(shape.count());
  buffers_.push_back({shape.count() * static_cast<int64_t>(element_size(stored_as)), kForever, kNever});
  return {.dtype = dtype,
          .layout = Layout::dense(shape),
          .address = {Address::Base::kBuffer, static_cast<int>(buffers_.size()) - 1},
          .stored_as = stored_as,
          .may_be_half = stored_as != dtype};
}

Term Builder::add_input(DType dtype, const Shape& shape) {
  const Term term = allocate(dtype, shape, dtype);
  buffers_.back().first = 0;
  program_.inputs.push_back({dtype, shape, term.address});
  return term;
}

Term Builder::in_output_form(const Term& term) {
  const bool is_ready = term.is_in_memory() && term.layout.is_dense() && term.stored_as == term.dtype;
  return is_ready ? term : copied(term, term.dtype);
}

void Builder::add_output(const Term& term) {
  const Term ready = in_output_form(term);
  if (ready.address.base == Address::Base::kBuffer) buffers_[ready.address.index].last = kForever;
  program_.outputs.push_back({ready.dtype, ready.shape(), ready.first()});
}

void Builder::add_known_output(const Tensor& value) {
  program_.outputs.push_back({.dtype = value.dtype(), .shape = value.shape(), .known = value});
}

Term Builder::table(const Tensor& value) {
  if (value.size() == 1) return immediate(value, value.shape());
  std::vector<std::byte>& tables = program_.tables;
  const int64_t offset = round_up(std::ssize(tables), kAlignment);
  tables.resize(offset + value.byte_size());
  std::copy_n(value.dense().data(), value.byte_size(), tables.begin() + offset);
  return {.dtype = value.dtype(),
          .layout = Layout::dense(value.shape()),
          .address = {Address::Base::kBuffer, Program::kTableBuffer, offset},
          .stored_as = value.dtype()};
}

void Builder::store(const Term& value, const Term& to) {
  const Producer* producer = producer_of(value);
  producer != nullptr ? producer->launch(*this, value, to) : launch_map(*this, value, to, nullptr);
}

void Builder::store(const Term& value, const Term& to, const Term& result) { launch_map(*this, value, to, &result); }

Term Builder::copied(const Term& term, DType stored_as) {
  const Term copy = allocate(term.dtype, term.shape(), stored_as);
  store(term, copy);
  return copy;
}

Term Builder::in_chunks(const Term& term, DType stored_as) {
  const int64_t chunk = chunk_size(stored_as);
  Shape padding = term.shape();
  padding.back() = round_up(term.dim(-1), chunk) - term.dim(-1);
  if (padding.back() != 0) {
    return copied(joined(without_producer(term), zeros(term.dtype, padding), padding.rank() - 1), stored_as);
  }
  const bool is_ready = term.is_in_memory() && term.stored_as == stored_as && lies_in_chunks(term.layout, chunk);
  return is_ready ? term : copied(term, stored_as);
}

void Builder::use(const Address& address) {
  if (address.base != Address::Base::kBuffer) return;
  Lifetime& buffer = buffers_[address.index];
  const auto now = static_cast<int>(program_.launches.size());
  buffer.first = std::min(buffer.first, now);
  buffer.last = std::max(buffer.last, now);
}

int Builder::add_fault(Fault fault) {
  program_.faults.push_back(std::move(fault));
  return static_cast<int>(program_.faults.size());
}

Program Builder::finish() {
  for (Port& input : program_.inputs) {
    if (input.address && buffers_[input.address->index].last == kNever) input.address.reset();
  }
  std::set<int> taken = {Program::kTableBuffer};
  for (std::vector<Port>* ports : {&program_.inputs, &program_.outputs}) {
    for (Port& port : *ports) {
      port.is_whole_buffer = port.address && port.address->base == Address::Base::kBuffer &&
                             port.bytes() == buffers_[port.address->index].bytes &&
                             taken.insert(port.address->index).second;
    }
  }
  buffers_[Program::kTableBuffer] = {std::ssize(program_.tables), 0, kForever};
  for (Lifetime& buffer : buffers_) {
    if (buffer.last == kNever) buffer = {};
    buffer.last = std::min(buffer.last, static_cast<int>(program_.launches.size()));
  }
  MemoryPlan memory = plan_memory(buffers_, kAlignment);
  program_.buffer_offsets = std::move(memory.offsets);
  program_.arena_bytes = memory.bytes;
  return std::move(program_);
}

}  // namespace runnel::cuda
