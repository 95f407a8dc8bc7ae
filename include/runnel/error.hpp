#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "runnel/export.hpp"

namespace runnel {

enum class ErrorCode {
  kInvalidArgument = 1,  ///< An option or an input does not suit the model.
  kFile,                 ///< A file is missing or cannot be read.
  kParse,                ///< The bytes are not a model, or are damaged.
  kInvalidModel,         ///< The file parses, but its graph contradicts itself.
  kUnsupported,          ///< The model needs something that Runnel lacks.
  kInvalidState,         ///< The call is not allowed now, such as a second run on a busy session.
  kOutOfMemory,          ///< An allocation failed or would pass `memory_limit`.
  kCancelled,            ///< The run's cancel flag was set.
  kTimeout,              ///< The run passed its deadline.
  kDevice,               ///< The device asked for cannot be used.
  kInternal,             ///< A fault in Runnel itself.
};

/// The one exception type that Runnel throws.
class RUNNEL_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

using WarningHandler = std::function<void(std::string_view message)>;

/// Replaces the process's warning handler. An empty one restores the default, which writes to standard error.
RUNNEL_API void set_warning_handler(WarningHandler handler);

}  // namespace runnel
