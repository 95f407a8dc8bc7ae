// Assembles a program: buffers and their lifetimes, tables, and launches.
#pragma once

#include "cuda/term.h"
#include "runtime/memory_planner.h"

namespace runnel::cuda {

/// Kernels index in 32 bits. Anything larger is an error.
void check_fits_index(int64_t value);

/// The elements of `dtype` in the 16 bytes that tiles move in.
inline int64_t chunk_size(DType dtype) { return 16 / static_cast<int64_t>(element_size(dtype)); }

class Builder {
 public:
  explicit Builder(const Target& target) : target_(target) {}

  const Target& target() const { return target_; }

  Term add_input(DType dtype, const Shape& shape);
  /// An input of which planning needs at most the shape or the value.
  void skip_input() { program_.inputs.emplace_back(); }
  /// Gives the term as the output holds it.
  Term in_output_form(const Term& term);
  void add_output(const Term& term);
  void add_known_output(const Tensor& value);

  Term allocate(DType dtype, const Shape& shape, DType stored_as);
  /// A value that planning knows.
  Term table(const Tensor& value);

  /// Launches what it takes to put `value` in `to`, which is in memory and has as many elements.
  void store(const Term& value, const Term& to);
  /// The same, where a formula's producer has left its result in `result`.
  void store(const Term& value, const Term& to, const Term& result);

  /// A dense copy in a new buffer.
  Term copied(const Term& term, DType stored_as);
  Term in_memory(const Term& term) { return term.is_in_memory() ? term : copied(term, term.storage_type()); }
  /// A term that can be read at any position.
  Term without_producer(const Term& term) { return producer_of(term) != nullptr ? in_memory(term) : term; }
  /// In memory, with each run along the last axis contiguous, aligned, and padded with zeros to whole chunks.
  Term in_chunks(const Term& term, DType stored_as);

  /// Says that the next launch touches that buffer.
  void use(const Address& address);
  int add_fault(Fault fault);
  void add(Launch launch) { program_.launches.push_back(std::move(launch)); }

  Program finish();

 private:
  Target target_;
  Program program_;
  std::vector<Lifetime> buffers_{Lifetime{}};  // The first is for the tables.
};

}  // namespace runnel::cuda
