#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/export.hpp"
#include "runnel/info.hpp"
#include "runnel/value.hpp"

namespace runnel {

enum class Precision : uint8_t {
  kFull,  ///< float32 accuracy.
  kFast,  ///< Cheaper products on devices that have them; the same as `kFull` elsewhere.
};

struct LoadOptions {
  std::string device = "cpu";  ///< A name from `devices()`.
  Precision precision = Precision::kFull;
  /// The most threads that one run uses, counting the caller. 0 takes RUNNEL_THREADS, then OMP_NUM_THREADS, then the
  /// usable cores.
  int threads = 0;
  /// Names of values to give in place of the model's own outputs; inner tensors too.
  std::vector<std::string> outputs{};
  /// Bytes for the weights and all live runs together. 0 sets no limit.
  size_t memory_limit = 0;
  /// Which of a model's entry points to run. A model with several needs one chosen.
  std::string signature{};
  /// Allows a TVM artifact, whose library runs as part of this process.
  bool trust_native_code = false;
};

struct RunOptions {
  /// The outputs to return, in this order. Empty returns all.
  std::vector<std::string> outputs{};
  std::optional<std::chrono::duration<double>> timeout{};
  /// Another thread may set this to stop the run.
  const std::atomic<bool>* cancel = nullptr;
  /// Receives the time of each step.
  std::vector<StepProfile>* profile = nullptr;
};

/// A value for the input of that name, or, with an empty name, for the input at the same position.
struct Input {
  std::string_view name;
  Value value;
};

/// The results of a run, in order. They outlive later runs and the model.
class RUNNEL_API Outputs {
 public:
  Outputs() = default;
  Outputs(std::shared_ptr<const std::vector<std::string>> names, std::vector<Value> values)
      : names_(std::move(names)), values_(std::move(values)) {}

  size_t size() const { return values_.size(); }
  const std::string& name(size_t index) const;
  const Value& operator[](size_t index) const&;
  const Value& operator[](std::string_view name) const&;
  Value operator[](size_t index) && { return (*this)[index]; }
  Value operator[](std::string_view name) && { return (*this)[name]; }

  auto begin() const { return values_.begin(); }
  auto end() const { return values_.end(); }

 private:
  std::shared_ptr<const std::vector<std::string>> names_;
  std::vector<Value> values_;
};

class LoadedModel;
class SessionState;

/// Buffers, bindings and state for a series of runs. Use from two threads at once is an error.
class RUNNEL_API Session {
 public:
  explicit Session(std::shared_ptr<const LoadedModel> model);
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  /// Reads `value` at each run that does not feed this input.
  void bind_input(std::string_view name, Value value);

  /// Writes that output into `buffer`, which must be writable, dense, of the output's type, large enough, and overlap
  /// no input. A run returns a view of it with the real shape.
  void bind_output(std::string_view name, Tensor buffer);

  /// Makes `output` of each run the `input` of the next, and stops returning it. Without `initial`, an input of fixed
  /// shape starts at zero and any other must be fed once. Feeding the input replaces the state.
  void carry(std::string_view output, std::string_view input, std::optional<Value> initial = std::nullopt);

  /// A copy of the variable, or of the carried value, with that input or output name.
  Value state(std::string_view name) const;

  /// Restores the initial state and variables. Bindings stay.
  void reset();

  /// A run that fails leaves the state as it was.
  Outputs run(std::span<const Input> inputs = {}, const RunOptions& options = {});
  Outputs run(std::initializer_list<Input> inputs, const RunOptions& options = {}) {
    return run(std::span(inputs.begin(), inputs.size()), options);
  }

 private:
  std::unique_ptr<SessionState> state_;
};

/// A compiled model. Copies share it, and any number of threads may run it at once.
class RUNNEL_API Model {
 public:
  explicit Model(std::shared_ptr<const LoadedModel> model) : model_(std::move(model)) {}

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  const Metadata& metadata() const;
  /// The names of all the entry points in the model's file.
  const std::vector<std::string>& signatures() const;
  /// What the model keeps from run to run. A session reads these with `state`, and feeding one replaces it.
  const std::vector<TensorInfo>& variables() const;
  /// Whether it has variables, and so runs only through a session.
  bool stateful() const { return !variables().empty(); }
  /// The most threads that one run uses.
  int threads() const;

  Outputs run(std::span<const Input> inputs, const RunOptions& options = {}) const;
  Outputs run(std::initializer_list<Input> inputs, const RunOptions& options = {}) const {
    return run(std::span(inputs.begin(), inputs.size()), options);
  }

  Session session() const { return Session(model_); }

  /// Frees the buffers that earlier calls of `run` left for reuse.
  void release_memory() const;

  /// Writes a .runnel file: the whole model, and its weights as they are packed for this CPU. The file appears whole
  /// or not at all.
  void save(const std::filesystem::path& path) const;

 private:
  friend class LoadedModel;

  std::shared_ptr<const LoadedModel> model_;
};

/// Reads and compiles a model. The bytes may then be freed, and the file deleted or replaced. Writing into the file
/// makes `save` fail if it is large, and runs too if they read it: a large .runnel file, or a table of over 1 GiB.
RUNNEL_API Model load(const std::filesystem::path& path, const LoadOptions& options = {});
RUNNEL_API Model load(std::span<const std::byte> bytes, const LoadOptions& options = {});

/// Describes a model file without compiling it.
RUNNEL_API ModelSummary summarize(const std::filesystem::path& path);

}  // namespace runnel
