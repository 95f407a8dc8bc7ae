// The plug-in's table, where exceptions become statuses.
#include <optional>
#include <type_traits>

#include "cuda/plugin/compiler.h"
#include "cuda/plugin/driver.h"
#include "cuda/plugin/products.h"

namespace runnel::cuda_plugin {
namespace {

thread_local std::string last_error;

/// Calls `kFunction`, with its GPU current if its first argument names one.
template <auto kFunction, class First, class... Rest>
RunnelCudaStatus entry(First first, Rest... rest) {
  try {
    std::optional<ContextScope> scope;
    if constexpr (std::is_constructible_v<ContextScope, First>) scope.emplace(first);
    kFunction(first, rest...);
    return kRunnelCudaOk;
  } catch (const Failure& failure) {
    last_error = failure.what();
    return failure.status;
  } catch (const std::exception& error) {
    last_error = error.what();
    return kRunnelCudaFailed;
  }
}

constexpr RunnelCudaApi kApi{
    .version = kRunnelCudaVersion,
    .last_error = [] { return last_error.c_str(); },
    .compiler_version = entry<compiler_version>,
    .compile = entry<compile>,
    .count_gpus = entry<count_gpus>,
    .describe = entry<describe>,
    .open = entry<open>,
    .load_kernel = entry<load_kernel>,
    .allocate = entry<allocate>,
    .free = entry<free>,
    .allocate_pinned = entry<allocate_pinned>,
    .free_pinned = entry<free_pinned>,
    .create_stream = entry<create_stream>,
    .destroy_stream = entry<destroy_stream>,
    .follow_default_stream = entry<follow_default_stream>,
    .synchronize = entry<synchronize>,
    .copy = entry<copy>,
    .launch = entry<launch>,
    .multiply = entry<multiply>,
    .convolve = entry<convolve>,
    .begin_graph = entry<begin_graph>,
    .end_graph = entry<end_graph>,
    .launch_graph = entry<launch_graph>,
    .destroy_graph = entry<destroy_graph>,
};

}  // namespace
}  // namespace runnel::cuda_plugin

const RunnelCudaApi* runnel_cuda_api() { return &runnel::cuda_plugin::kApi; }
