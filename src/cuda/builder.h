// Assembles a program: buffers and their lifetimes, tables, and launches.
#pragma once

#include <span>

#include "cuda/term.h"

namespace runnel::cuda {

/// Kernels index in 32 bits. Anything larger is an error.
void check_fits_index(int64_t value);

/// The elements of `dtype` in the 16 bytes that tiles move in.
inline int64_t chunk_size(DType dtype) { return 16 / static_cast<int64_t>(element_size(dtype)); }

/// A program is built in steps. One that is done again replaces its own work and leaves that of the others.
class Builder {
 public:
  explicit Builder(const Target& target, size_t step_count = 1) : target_(target), steps_(step_count) {}

  const Target& target() const { return target_; }

  /// Its buffers and faults get the numbers that they had before, so that what refers to them stays valid.
  void start_step(size_t step);

  Term allocate(DType dtype, const Shape& shape, DType stored_as);
  /// A window on a block that lies outside the arena.
  Term allocate_growing(DType dtype, const Layout& layout);
  /// A value that planning knows.
  Term table(const Tensor& value);

  /// Launches what it takes to put `value` in `to`, which is in memory and has as many elements.
  void store(const Term& value, const Term& to);
  /// The same, where a formula's producer has left its result in `result`.
  void store(const Term& value, const Term& to, const Term& result);
  /// Stores the parts one after another along an axis of `to`, from `position` on.
  void store_in_turn(std::span<const Term> parts, const Term& to, int axis, int64_t position = 0);

  /// A dense copy in a new buffer.
  Term copied(const Term& term, DType stored_as);
  Term in_memory(const Term& term) { return term.is_in_memory() ? term : copied(term, term.storage_type()); }
  /// In memory, dense, and stored as its own type.
  Term in_plain_form(const Term& term);
  /// A term that can be read at any position.
  Term without_producer(const Term& term) { return producer_of(term) != nullptr ? in_memory(term) : term; }
  /// In memory, with each run along the last axis contiguous, aligned, and padded with zeros to whole chunks.
  Term in_chunks(const Term& term, DType stored_as);

  int add_fault(Fault fault);
  void add(Launch launch) { steps_[step_].launches.push_back(std::make_shared<Launch>(std::move(launch))); }

  Program finish(std::vector<Port> inputs, std::vector<Port> outputs) const;

 private:
  struct Buffer {
    int64_t arena_bytes = 0;
    std::shared_ptr<const Tensor> table{};
  };

  /// A step's places in one of the builder's lists.
  struct Places {
    std::vector<int> indices;
    size_t taken = 0;

    template <class T>
    int put(T item, std::vector<T>& list);
  };

  struct Step {
    std::vector<std::shared_ptr<const Launch>> launches;
    Places buffers;
    Places faults;
  };

  Term add_buffer(Buffer buffer, DType dtype, const Layout& layout, DType stored_as);
  void place_buffers(Program& program) const;

  Target target_;
  std::vector<Step> steps_;
  size_t step_ = 0;
  std::vector<Buffer> buffers_;
  std::vector<Fault> faults_;
};

/// For a term in its plain form, or one that grows.
inline Port port_of(const Term& term) { return {term.dtype, term.shape(), term.first()}; }

}  // namespace runnel::cuda
