#include "cuda/device.h"

#include <charconv>

#include "cuda/executable.h"

namespace runnel::cuda {
namespace {

std::string name_of(size_t ordinal) { return ordinal == 0 ? "cuda" : fmt::format("cuda:{}", ordinal); }

class CudaDevice final : public Device {
 public:
  CudaDevice(Gpu& gpu, const LoadOptions& options, int threads)
      : allocator_(gpu, options.memory_limit),
        target_(gpu.target(options.precision == Precision::kFast)),
        threads_(threads) {}

  std::shared_ptr<const Executable> compile(std::shared_ptr<const Graph> graph) const override {
    return make_executable(shared_from_this(), allocator_, Planner(std::move(graph), target_), threads_);
  }

  MemorySpace memory() const override { return allocator_.gpu().space(); }

  Value clone_to_host(const Value& value) const override {
    if (!value.is_tensor() || value.tensor().space() != memory()) return value.clone();
    check_not_forked();
    Runner runner(allocator_);
    runner.follow_default_stream();
    return runner.copy(value.tensor());
  }

 private:
  Allocator allocator_;
  Target target_;
  int threads_;
};

DeviceInfo describe(size_t ordinal, const RunnelCudaProperties& gpu) {
  const std::string obstacle = obstacle_of(gpu);
  DeviceInfo info{name_of(ordinal),
                  obstacle.empty(),
                  {{"name", gpu.name},
                   {"compute capability", fmt::format("{:.1f}", gpu.capability / 10.0)},
                   {"multiprocessors", std::to_string(gpu.multiprocessors)},
                   {"memory", fmt::format("{} MiB", gpu.memory_bytes >> 20U)},
                   {"driver", fmt::format("CUDA {}.{}", gpu.driver / 1000, gpu.driver % 1000 / 10)}}};
  if (!obstacle.empty()) info.details.emplace_back("reason", obstacle);
  return info;
}

}  // namespace

std::optional<int> ordinal_named(std::string_view device) {
  constexpr std::string_view kPrefix = "cuda:";
  if (device == "cuda") return 0;
  if (!device.starts_with(kPrefix)) return std::nullopt;
  uint8_t ordinal = 0;
  const char* const last = device.data() + device.size();
  const auto [end, error] = std::from_chars(device.data() + kPrefix.size(), last, ordinal);
  return error == std::errc() && end == last ? std::optional<int>(ordinal) : std::nullopt;
}

std::shared_ptr<const Device> make_device(int ordinal, const LoadOptions& options, int threads) try {
  return std::make_shared<CudaDevice>(Gpu::open(ordinal), options, threads);
} catch (const Error& error) {
  fail(error.code(), "the device \"{}\" cannot be used: {}", name_of(ordinal), error.what());
}

std::vector<DeviceInfo> describe_devices() try {
  std::vector<DeviceInfo> devices;
  for (const RunnelCudaProperties& gpu : list_gpus()) devices.push_back(describe(devices.size(), gpu));
  return devices;
} catch (const Error& error) {
  return {{name_of(0), false, {{"reason", error.what()}}}};
}

}  // namespace runnel::cuda
