#include "nnrt/status.h"

#include <cstdio>

#include "runnel/error.hpp"

namespace runnel::nnrt {

OH_NN_ReturnCode current_code() {
  try {
    throw;
  } catch (const Failure& failure) {
    return failure.code;
  } catch (const Error& error) {
    switch (error.code()) {
      case ErrorCode::kInvalidArgument:
      case ErrorCode::kInvalidModel: return OH_NN_INVALID_PARAMETER;
      case ErrorCode::kFile:
      case ErrorCode::kParse: return OH_NN_INVALID_FILE;
      case ErrorCode::kOutOfMemory: return OH_NN_MEMORY_ERROR;
      default: return OH_NN_FAILED;
    }
  } catch (const std::bad_alloc&) {
    return OH_NN_MEMORY_ERROR;
  } catch (const std::exception&) {
    return OH_NN_FAILED;
  }
}

OH_NN_ReturnCode guarded(FunctionRef<void()> body) noexcept {
  try {
    body();
    return OH_NN_SUCCESS;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "nnrt: %s\n", error.what());
    return current_code();
  }
}

}  // namespace runnel::nnrt
