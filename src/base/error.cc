#include "base/error.h"

#include <cstdio>
#include <mutex>

#include "base/lock.h"
#include "base/printable.h"

namespace runnel {
namespace {

std::mutex handler_mutex;
WarningHandler warning_handler;

WarningHandler current_handler() {
  const Lock lock(handler_mutex);
  return warning_handler;
}

}  // namespace

void throw_error(ErrorCode code, fmt::string_view format, fmt::format_args arguments) {
  throw Error(code, fmt::vformat(format, arguments));
}

void set_warning_handler(WarningHandler handler) {
  const Lock lock(handler_mutex);
  warning_handler.swap(handler);
}

void warn(std::string_view message) {
  if (const WarningHandler handler = current_handler()) {
    handler(message);
  } else {
    fmt::print(stderr, "runnel: warning: {}\n", printable(message));
  }
}

}  // namespace runnel
