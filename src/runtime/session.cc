#include "runtime/session.h"

#include <algorithm>
#include <new>

#include "base/growing.h"
#include "base/strided.h"
#include "runnel/quantization.hpp"

namespace runnel {
namespace {

/// Copying an empty value is quicker than making one, which shows in a run of microseconds.
void clear(Value& value) {
  static const Value kNone;
  value = kNone;
}

std::optional<Value> zeros_if_fixed(const TensorInfo& info) {
  if (info.kind != TensorInfo::Kind::kTensor || !info.shape || info.dtype == DType::kUndefined) return std::nullopt;
  Shape shape;
  for (const AxisInfo& axis : *info.shape) {
    if (!axis.size) return std::nullopt;
    shape.push_back(*axis.size);
  }
  return info.quantization.scale.empty() ? Tensor::zeros(info.dtype, shape)
                                         : quantize(info, Tensor::zeros(DType::kFloat32, shape));
}

void apply_options(const RunOptions& options, RunContext& run) {
  constexpr std::chrono::hours kForever(24 * 365 * 100);
  run.cancel = options.cancel;
  run.deadline.reset();
  require(!options.timeout || options.timeout->count() >= 0, "the timeout is negative, or not a number");
  if (options.timeout && *options.timeout < kForever) {
    run.deadline = RunContext::Clock::now() + std::chrono::duration_cast<RunContext::Clock::duration>(*options.timeout);
  }
  run.profile = options.profile;
  if (run.profile != nullptr) run.profile_start = RunContext::Clock::now();
}

}  // namespace

/// Refuses a second thread, counts allocations, and leaves no reference to the caller's data behind.
class SessionState::Claim {
 public:
  explicit Claim(SessionState& session) : session_(session), budget_(&session.model_.budget) {
    if (!session.busy_.exchange(true, std::memory_order_acquire)) return;
    fail(ErrorCode::kInvalidState, "the session is in use by another thread; give each thread a session of its own");
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() {
    std::ranges::for_each(session_.inputs_, clear);
    std::ranges::for_each(session_.outputs_, clear);
    session_.busy_.store(false, std::memory_order_release);
  }

 private:
  SessionState& session_;
  BudgetScope budget_;
};

SessionState::SessionState(const LoadedModel& model, std::shared_ptr<const LoadedModel> keep_alive)
    : keep_alive_(std::move(keep_alive)),
      model_(model),
      signature_(model.signature),
      execution_(model.executable->start()),
      run_(model.threads),
      bound_inputs_(signature_.inputs.size() + signature_.variables.size()),
      bound_outputs_(signature_.outputs.size() + signature_.variables.size()),
      inputs_(bound_inputs_.size()),
      outputs_(bound_outputs_.size()) {
  auto input = static_cast<int>(signature_.inputs.size());
  auto output = static_cast<int>(signature_.outputs.size());
  for (const Value& initial : signature_.initial_values) carries_.push_back({output++, input++, initial, initial, {}});
  name_returned_outputs();
}

SessionState::Carry* SessionState::carry_of(int Carry::* end, int index) {
  const auto found = std::ranges::find(carries_, index, end);
  return found != carries_.end() ? &*found : nullptr;
}

void SessionState::check_space(std::string_view name, const Value& value) const {
  if (!value.is_tensor() || value.tensor().space() == MemorySpace{}) return;
  require(value.tensor().space() == model_.device->memory(), "\"{}\" is in memory that the model's device cannot use",
          name);
  require(value.tensor().is_dense() || growth_axis(value), "\"{}\" is on a GPU, so it must be contiguous", name);
}

void SessionState::name_returned_outputs() {
  returned_.clear();
  std::vector<std::string> names;
  for (int output = 0; output < std::ssize(outputs_); ++output) {
    if (carry_of(&Carry::output, output) != nullptr) continue;
    returned_.push_back(output);
    names.push_back(signature_.outputs[output].name);
  }
  returned_names_ = std::make_shared<const std::vector<std::string>>(std::move(names));
}

void SessionState::bind_input(std::string_view name, Value value) {
  const Claim claim(*this);
  const int input = signature_.input_index(name);
  require(carry_of(&Carry::input, input) == nullptr, "input \"{}\" is carried, so it cannot be bound", name);
  check_space(name, value);
  signature_.conform(input, value);  // Only the check: a copy would miss the caller's later changes.
  bound_inputs_[input] = std::move(value);
}

void SessionState::bind_output(std::string_view name, Tensor buffer) {
  const Claim claim(*this);
  const int output = signature_.output_index(name);
  const TensorInfo& info = signature_.outputs[output];
  require(carry_of(&Carry::output, output) == nullptr, "output \"{}\" is carried, so it cannot be bound", name);
  require(info.kind == TensorInfo::Kind::kTensor && (info.dtype == buffer.dtype() || info.dtype == DType::kUndefined),
          "output \"{}\" is {}, but its buffer is {}", name, info, buffer);
  require(!buffer.is_read_only(), "the buffer for output \"{}\" is read-only", name);
  const bool is_aligned =
      reinterpret_cast<uintptr_t>(buffer.data()) % std::min<size_t>(element_size(buffer.dtype()), 8) == 0;
  require(buffer.is_dense() && is_aligned, "the buffer for output \"{}\" must be dense and aligned", name);
  check_space(name, buffer);
  for (int other = 0; other < std::ssize(bound_outputs_); ++other) {
    const std::optional<Tensor>& bound = bound_outputs_[other];
    require(other == output || !bound || !may_overlap(*bound, buffer),
            "the buffers for outputs \"{}\" and \"{}\" overlap", name, signature_.outputs[other].name);
  }
  bound_outputs_[output] = std::move(buffer);
}

void SessionState::carry(std::string_view output, std::string_view input, std::optional<Value> initial) {
  const Claim claim(*this);
  Carry carry{signature_.output_index(output), signature_.input_index(input), {}, {}, {}};
  require(carry.input < std::ssize(signature_.inputs), "\"{}\" is a variable, which the model carries itself", input);
  const TensorInfo& from = signature_.outputs[carry.output];
  const TensorInfo& to = signature_.inputs[carry.input];
  require(!bound_outputs_[carry.output] && !bound_inputs_[carry.input], "a bound input or output cannot be carried");
  require(from.dtype == to.dtype || from.dtype == DType::kUndefined || to.dtype == DType::kUndefined,
          "output \"{}\" is {}, but input \"{}\" takes {}", output, from, input, to);
  if (initial) check_space(input, *initial);
  carry.initial =
      initial ? model_.device->clone_to_host(signature_.conform(carry.input, *initial)) : zeros_if_fixed(to);
  carry.state = carry.initial;

  const Carry* same_output = carry_of(&Carry::output, carry.output);
  require(same_output == nullptr || same_output->input == carry.input, "output \"{}\" is carried already", output);
  std::erase_if(carries_, [&](const Carry& old) { return old.input == carry.input; });
  carries_.push_back(std::move(carry));
  name_returned_outputs();
}

Value SessionState::state(std::string_view name) {
  const Claim claim(*this);
  const auto is_it = [&](const TensorInfo& info) { return info.name == name || (info.alias == name && !name.empty()); };
  for (const Carry& carry : carries_) {
    if (!is_it(signature_.input(carry.input)) && !is_it(signature_.output(carry.output))) continue;
    if (!carry.state) fail(ErrorCode::kInvalidState, "\"{}\" has no value until it is fed", name);
    return model_.device->clone_to_host(*carry.state);
  }
  fail(ErrorCode::kInvalidArgument, "\"{}\" is not carried", name);
}

void SessionState::reset() {
  const Claim claim(*this);
  for (Carry& carry : carries_) carry.state = carry.initial;
}

void SessionState::gather_inputs(std::span<const Input> fed) {
  const auto take = [&](int input, const Value& value) {
    check_space(signature_.input(input).name, value);
    if (signature_.takes_as_it_is(input, value)) {
      inputs_[input] = value;
    } else {
      inputs_[input] = signature_.conform(input, value);
    }
  };
  if (fed.size() > signature_.inputs.size() && fed.back().name.empty()) {
    fail_listing_inputs(signature_.inputs, fmt::format("{} inputs were given", fed.size()));
  }
  is_fed_.assign(inputs_.size(), false);
  for (int position = 0; position < std::ssize(fed); ++position) {
    const bool by_position = fed[position].name.empty() && position < std::ssize(signature_.inputs);
    const int input = by_position ? position : signature_.input_index(fed[position].name);
    require(!is_fed_[input], "input \"{}\" is given twice", signature_.input(input).name);
    is_fed_[input] = true;
    take(input, fed[position].value);
  }

  for (int input = 0; input < std::ssize(inputs_); ++input) {
    if (is_fed_[input]) continue;
    const Carry* carry = carry_of(&Carry::input, input);
    const std::optional<Value>& standing = carry != nullptr ? carry->state : bound_inputs_[input];
    if (standing) {
      take(input, *standing);
    } else if (signature_.input(input).kind != TensorInfo::Kind::kOptional) {
      fail_listing_inputs(signature_.inputs, fmt::format("input \"{}\" is missing", signature_.input(input).name));
    }
  }
}

void SessionState::offer_buffers() {
  for (int output = 0; output < std::ssize(outputs_); ++output) {
    const std::optional<Tensor>& buffer = bound_outputs_[output];
    if (!buffer) continue;
    for (int input = 0; input < std::ssize(inputs_); ++input) {
      require(!inputs_[input].is_tensor() || !may_overlap(*buffer, inputs_[input].tensor()),
              "the buffer for output \"{}\" overlaps input \"{}\"", signature_.outputs[output].name,
              signature_.input(input).name);
    }
    outputs_[output] = *buffer;
  }
  const MemorySpace home = model_.device->memory();
  for (Carry& carry : carries_) {
    if (is_exclusive(carry.spare) && carry.spare.tensor().space() == home) {
      outputs_[carry.output] = std::move(carry.spare);
    } else if (home != MemorySpace{}) {
      outputs_[carry.output] = empty_offer(home);
    }
    clear(carry.spare);
  }
}

void SessionState::move_into_bound_buffer(int output) {
  const std::optional<Tensor>& buffer = bound_outputs_[output];
  if (!buffer) return;
  const Tensor& result = outputs_[output].tensor();
  if (result.data() == buffer->data()) return;
  require(result.dtype() == buffer->dtype() && result.size() <= buffer->size(),
          "output \"{}\" is {}, which does not fit its buffer, {}", signature_.outputs[output].name, result, *buffer);
  const Tensor view = buffer->strided(result.shape());
  copy_elements(result, view);
  outputs_[output] = view;
}

/// The caller owns a result, so it must share nothing with inputs, weights, states or other results.
void SessionState::take_ownership(int output) {
  Value& result = outputs_[output];
  if (growth_axis(result) && carry_of(&Carry::output, output) != nullptr) return;
  if (result.holds_maps_alone()) return;
  if (!is_exclusive(result) || lies_in_growing_block(result)) result = result.clone();
}

/// A state that has become longer is likely to go on so.
void SessionState::notice_growth(const Carry& carry) {
  const Value& before = inputs_[carry.input];
  Value& after = outputs_[carry.output];
  if (!before.is_tensor() || !after.is_tensor() || after.dtype() == DType::kString || growth_axis(after)) return;
  if (after.tensor().rank() != before.tensor().rank() || after.tensor().size() <= before.tensor().size()) return;
  int axis = after.tensor().rank() - 1;
  while (after.shape()[axis] == before.shape()[axis]) --axis;
  after = as_growing(after.tensor(), axis);
}

std::vector<int> SessionState::chosen_outputs(const std::vector<std::string>& names) {
  std::vector<int> chosen;
  for (const std::string& name : names) {
    chosen.push_back(signature_.output_index(name));
    require(carry_of(&Carry::output, chosen.back()) == nullptr, "output \"{}\" is carried; read it with state()", name);
  }
  return chosen;
}

Outputs SessionState::run(std::span<const Input> inputs, const RunOptions& options) try {
  const Claim claim(*this);
  model_.check_files();
  const std::vector<int> chosen = chosen_outputs(options.outputs);
  gather_inputs(inputs);
  offer_buffers();
  apply_options(options, run_);
  execution_->run(inputs_, outputs_, run_);

  for (int output = 0; output < std::ssize(outputs_); ++output) {
    move_into_bound_buffer(output);
    if (!bound_outputs_[output]) take_ownership(output);
  }
  if (execution_->takes_growing_tensors()) {
    for (const Carry& carry : carries_) notice_growth(carry);
  }
  std::vector<Value> results;
  results.reserve(outputs_.size());
  for (const int output : chosen.empty() ? returned_ : chosen) results.push_back(outputs_[output]);
  auto names = chosen.empty() ? returned_names_ : std::make_shared<const std::vector<std::string>>(options.outputs);

  for (Carry& carry : carries_) {  // Last, and unable to fail.
    if (carry.state) carry.spare = *std::move(carry.state);
    carry.state = outputs_[carry.output];
  }
  return {std::move(names), std::move(results)};
} catch (const std::bad_alloc&) {
  fail(ErrorCode::kOutOfMemory, "the run ran out of memory");
} catch (const std::length_error&) {
  fail(ErrorCode::kOutOfMemory, "the run needs more memory than there can be");
}

}  // namespace runnel
