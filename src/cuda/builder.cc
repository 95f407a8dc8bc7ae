#include "cuda/builder.h"

#include <algorithm>

#include "base/range.h"
#include "cuda/kernel_writer.h"
#include "runtime/memory_planner.h"

namespace runnel::cuda {
namespace {

constexpr int kNever = -1;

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

void for_each_address(const Launch& launch, FunctionRef<void(const Address&)> visit) {
  if (const auto* library = std::get_if<LibraryCall>(&launch.call)) {
    for (const Address& address : {library->a, library->b, library->out}) visit(address);
    if (library->bias) visit(*library->bias);
    if (library->residual) visit(*library->residual);
    return;
  }
  for (const auto& argument : std::get<KernelCall>(launch.call).arguments) {
    if (const auto* address = std::get_if<Address>(&argument)) visit(*address);
  }
}

/// In launches. A buffer that nothing uses ends at `kNever`.
std::vector<Lifetime> find_lifetimes(const Program& program, size_t buffer_count) {
  const auto end = static_cast<int>(program.launches.size());
  std::vector<Lifetime> lifetimes(buffer_count, {0, end, kNever});
  const auto use = [&](const Address& address, int when) {
    if (address.base != Address::Base::kBuffer) return;
    Lifetime& lifetime = lifetimes[address.index];
    lifetime = {0, std::min(lifetime.first, when), when};
  };
  for (int when = 0; when < end; ++when) {
    for_each_address(*program.launches[when], [&](const Address& address) { use(address, when); });
  }
  for (const Port& output : program.outputs) {
    if (output.address) use(*output.address, end);
  }
  for (const Port& input : program.inputs) {
    if (input.address) lifetimes[input.address->index].first = 0;
  }
  return lifetimes;
}

}  // namespace

void check_fits_index(int64_t value) {
  constexpr int64_t kLargest = INT32_MAX - (1 << 20);  // Kernels may step a little past the end.
  if (std::abs(value) <= kLargest) return;
  fail(ErrorCode::kOutOfMemory, "the CUDA device takes tensors of up to {} elements, not {}", kLargest, value);
}

template <class T>
int Builder::Places::put(T item, std::vector<T>& list) {
  if (taken == indices.size()) {
    indices.push_back(static_cast<int>(list.size()));
    list.emplace_back();
  }
  const int index = indices[taken++];
  list[index] = std::move(item);
  return index;
}

void Builder::start_step(size_t step) {
  step_ = step;
  steps_[step].launches.clear();
  steps_[step].buffers.taken = 0;
  steps_[step].faults.taken = 0;
}

Term Builder::add_buffer(Buffer buffer, DType dtype, const Layout& layout, DType stored_as) {
  return {.dtype = dtype,
          .layout = layout,
          .address = {Address::Base::kBuffer, steps_[step_].buffers.put(std::move(buffer), buffers_)},
          .stored_as = stored_as,
          .may_be_half = stored_as != dtype};
}

Term Builder::allocate(DType dtype, const Shape& shape, DType stored_as) {
  check_fits_index(shape.count());
  const int64_t bytes = shape.count() * static_cast<int64_t>(element_size(stored_as));
  return add_buffer({bytes}, dtype, Layout::dense(shape), stored_as);
}

Term Builder::allocate_growing(DType dtype, const Layout& layout) {
  check_fits_index(layout.shape[0] * layout.strides[0]);
  return add_buffer({}, dtype, layout, dtype);
}

Term Builder::table(const Tensor& value) {
  if (value.size() == 1) return immediate(value, value.shape());
  return add_buffer({.table = std::make_shared<Tensor>(value.dense())}, value.dtype(), Layout::dense(value.shape()),
                    value.dtype());
}

void Builder::store(const Term& value, const Term& to) {
  const Producer* producer = producer_of(value);
  producer != nullptr ? producer->launch(*this, value, to) : launch_map(*this, value, to, nullptr);
}

void Builder::store(const Term& value, const Term& to, const Term& result) { launch_map(*this, value, to, &result); }

void Builder::store_in_turn(std::span<const Term> parts, const Term& to, int axis, int64_t position) {
  for (const Term& part : parts) {
    if (part.size() != 0) store(part, to.with_layout(to.layout.sliced(axis, position, part.dim(axis))));
    position += part.dim(axis);
  }
}

Term Builder::copied(const Term& term, DType stored_as) {
  const Term copy = allocate(term.dtype, term.shape(), stored_as);
  store(term, copy);
  return copy;
}

Term Builder::in_plain_form(const Term& term) {
  const bool is_ready = term.is_in_memory() && term.layout.is_dense() && term.stored_as == term.dtype;
  return is_ready ? term : copied(term, term.dtype);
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

int Builder::add_fault(Fault fault) { return steps_[step_].faults.put(std::move(fault), faults_) + 1; }

/// The tables come first in the arena, so that one copy brings them all.
void Builder::place_buffers(Program& program) const {
  std::vector<Lifetime> lifetimes = find_lifetimes(program, buffers_.size());
  for (Port& input : program.inputs) {
    if (input.address && lifetimes[input.address->index].last == kNever) input.address.reset();
  }
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (lifetimes[i].last != kNever) lifetimes[i].bytes = buffers_[i].arena_bytes;
  }
  const MemoryPlan memory = plan_memory(lifetimes, kAlignment);

  std::vector<std::byte>& tables = program.tables;
  program.buffer_offsets.resize(buffers_.size());
  for (size_t i = 0; i < buffers_.size(); ++i) {
    const Tensor* table = buffers_[i].table.get();
    if (table == nullptr || lifetimes[i].last == kNever) continue;
    program.buffer_offsets[i] = std::ssize(tables);
    tables.insert(tables.end(), table->data(), table->data() + table->byte_size());
    tables.resize(round_up(std::ssize(tables), kAlignment));
  }
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (!buffers_[i].table) program.buffer_offsets[i] = std::ssize(tables) + memory.offsets[i];
  }
  program.arena_bytes = std::ssize(tables) + memory.bytes;
}

Program Builder::finish(std::vector<Port> inputs, std::vector<Port> outputs) const {
  Program program{.inputs = std::move(inputs), .outputs = std::move(outputs), .faults = faults_};
  for (const Step& step : steps_) {
    program.launches.insert(program.launches.end(), step.launches.begin(), step.launches.end());
  }
  place_buffers(program);

  std::vector<bool> is_taken(buffers_.size());
  for (std::vector<Port>* ports : {&program.inputs, &program.outputs}) {
    for (Port& port : *ports) {
      if (!port.address || port.address->base != Address::Base::kBuffer) continue;
      const int buffer = port.address->index;
      port.is_whole_buffer = port.bytes() == buffers_[buffer].arena_bytes && !is_taken[buffer];
      if (port.is_whole_buffer) is_taken[buffer] = true;
    }
  }
  return program;
}

}  // namespace runnel::cuda
