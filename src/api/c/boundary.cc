#include "api/c/boundary.h"

#include <new>

#include "base/dtype.h"

namespace runnel::c {
namespace {

static_assert(RUNNEL_INTERNAL == static_cast<int>(ErrorCode::kInternal));
static_assert(RUNNEL_BFLOAT16 == static_cast<int>(DType::kBfloat16));
static_assert(RUNNEL_OPTIONAL == static_cast<int>(TensorInfo::Kind::kOptional));
static_assert(RUNNEL_MAX_RANK == kMaxRank);

thread_local std::runtime_error last_error("");

/// Copying a `std::runtime_error` cannot fail, even when memory has run out.
runnel_status report(runnel_status status, const std::runtime_error& error) noexcept {
  last_error = error;
  return status;
}

const std::runtime_error kNoMemory("there is not enough memory");
const std::runtime_error kUnknownFailure("an exception of an unknown type was thrown");

}  // namespace

runnel_status guarded(FunctionRef<void()> body) noexcept try {
  try {
    body();
    return RUNNEL_OK;
  } catch (const Error& error) {
    return report(static_cast<runnel_status>(error.code()), error);
  } catch (const std::bad_alloc&) {
    return report(RUNNEL_OUT_OF_MEMORY, kNoMemory);
  } catch (const std::length_error&) {
    return report(RUNNEL_OUT_OF_MEMORY, kNoMemory);
  } catch (const std::exception& error) {
    return report(RUNNEL_INTERNAL, std::runtime_error(error.what()));
  }
} catch (...) {
  return report(RUNNEL_INTERNAL, kUnknownFailure);
}

std::vector<std::string> texts(const char* const* first, size_t count, std::string_view name) {
  std::vector<std::string> all;
  for (const char* item : items(first, count, name)) {
    require(item != nullptr, "an item of {} is null", name);
    all.emplace_back(item);
  }
  return all;
}

runnel_status create_value(runnel_value** handle, FunctionRef<Value()> make) {
  return guarded([&] {
    at(handle, "the place for the value") = nullptr;
    *handle = reinterpret_cast<runnel_value*>(new Value(make()));
  });
}

DType to_dtype(runnel_dtype dtype) {
  const std::optional<DType> known = dtype_numbered(dtype);
  require(known.has_value(), "there is no element type {}", dtype);
  return *known;
}

LoadOptions to_load_options(const runnel_load_options* options) {
  if (options == nullptr) return {};
  return {.device = options->device != nullptr ? options->device : LoadOptions().device,
          .precision = options->fast ? Precision::kFast : Precision::kFull,
          .threads = options->threads,
          .outputs = texts(options->outputs, options->output_count, "options->outputs"),
          .memory_limit = options->memory_limit,
          .signature = std::string(text_or_empty(options->signature)),
          .trust_native_code = options->trust_native_code};
}

runnel_info describe(const TensorInfo& info) {
  runnel_info described{.name = info.name.c_str(),
                        .kind = static_cast<runnel_kind>(info.kind),
                        .dtype = static_cast<runnel_dtype>(info.dtype),
                        .rank = info.shape ? static_cast<int>(info.shape->size()) : -1,
                        .shape = {},
                        .axis_names = {},
                        .scale_count = info.quantization.scale.size(),
                        .scales = info.quantization.scale.data(),
                        .zero_points = info.quantization.zero_point.data(),
                        .quantized_axis = info.quantization.axis};
  require(described.rank <= kMaxRank, "\"{}\" has more than {} axes", info.name, kMaxRank);
  for (int axis = 0; axis < described.rank; ++axis) {
    described.shape[axis] = (*info.shape)[axis].size.value_or(-1);
    described.axis_names[axis] = (*info.shape)[axis].name.c_str();
  }
  return described;
}

}  // namespace runnel::c

const char* runnel_last_error() { return runnel::c::last_error.what(); }

const char* runnel_version() {
  static const std::string kVersion = runnel::version();
  return kVersion.c_str();
}

runnel_status runnel_set_warning_handler(void (*handler)(const char* message, void* user), void* user) {
  return runnel::c::guarded([&] {
    const auto pass_on = [handler, user](std::string_view message) { handler(std::string(message).c_str(), user); };
    runnel::set_warning_handler(handler != nullptr ? runnel::WarningHandler(pass_on) : nullptr);
  });
}
