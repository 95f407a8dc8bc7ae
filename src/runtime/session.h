#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/loaded_model.h"

namespace runnel {

/// The inside of a `Session`, whose documentation applies.
class SessionState {
 public:
  /// `keep_alive` is null for the sessions that the model itself owns.
  SessionState(const LoadedModel& model, std::shared_ptr<const LoadedModel> keep_alive);

  void bind_input(std::string_view name, Value value);
  void bind_output(std::string_view name, Tensor buffer);
  void carry(std::string_view output, std::string_view input, std::optional<Value> initial);
  Value state(std::string_view name);
  void reset();
  Outputs run(std::span<const Input> inputs, const RunOptions& options);

 private:
  /// An output that becomes an input. Two buffers take turns, so that nothing is copied or allocated, unless
  /// it grows.
  struct Carry {
    int output;
    int input;
    std::optional<Value> initial;
    std::optional<Value> state;
    Value spare;
  };

  class Claim;

  Carry* carry_of(int Carry::* end, int index);
  void check_space(std::string_view name, const Value& value) const;
  void gather_inputs(std::span<const Input> fed);
  void offer_buffers();
  void move_into_bound_buffer(int output);
  void take_ownership(int output);
  void notice_growth(const Carry& carry);
  std::vector<int> chosen_outputs(const std::vector<std::string>& names);
  void name_returned_outputs();

  std::shared_ptr<const LoadedModel> keep_alive_;
  const LoadedModel& model_;
  const Signature& signature_;
  std::unique_ptr<Execution> execution_;
  RunContext run_;
  std::atomic<bool> busy_ = false;

  std::vector<std::optional<Value>> bound_inputs_;
  std::vector<std::optional<Tensor>> bound_outputs_;
  std::vector<Carry> carries_;
  std::vector<int> returned_;  // The outputs that are not carried.
  std::shared_ptr<const std::vector<std::string>> returned_names_;

  // Of the run in progress.
  std::vector<Value> inputs_;
  std::vector<bool> is_fed_;
  std::vector<Value> outputs_;
};

}  // namespace runnel
