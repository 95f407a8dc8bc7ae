#include "ops/random.h"

#include <algorithm>
#include <mutex>
#include <random>

#include "base/lock.h"

namespace runnel {

struct Random::Stream {
  explicit Stream(uint32_t seed) : engine(seed) {}

  /// 53 bits out of two draws, as the Mersenne Twister's authors define it.
  double uniform() {
    const uint64_t high = engine() >> 5;
    const uint64_t low = engine() >> 6;
    return static_cast<double>(high << 26 | low) * 0x1p-53;
  }

  std::mutex mutex;
  std::mt19937 engine;
  std::normal_distribution<double> normal;
};

Random::Random(Distribution distribution, std::optional<uint32_t> seed)
    : distribution_(distribution), stream_(std::make_shared<Stream>(seed ? *seed : std::random_device()())) {}

void Random::eval(const EvalContext& c) const {
  const Lock lock(stream_->mutex);
  std::generate_n(c.output().data<double>(), c.output().size(), [&] {
    return distribution_ == Distribution::kUniform ? stream_->uniform() : stream_->normal(stream_->engine);
  });
}

}  // namespace runnel
