#include "graph/constant_cache.h"

#include <optional>
#include <utility>

#include "base/checksum.h"
#include "base/text.h"

namespace runnel {
namespace {

thread_local std::shared_ptr<ConstantCache> current_cache;

}  // namespace

ConstantCache::Scope::Scope(std::shared_ptr<ConstantCache> cache)
    : outer_(std::exchange(current_cache, std::move(cache))) {}

ConstantCache::Scope::~Scope() { current_cache = std::move(outer_); }

std::shared_ptr<ConstantCache> ConstantCache::current() { return current_cache; }

ConstantCache::ConstantCache(Entries saved) : saved_(std::move(saved)) {
  for (const auto& [key, tensor] : saved_) note(key, tensor);
}

void ConstantCache::note(Key key, const Tensor& tensor) {
  const std::lock_guard lock(mutex_);
  noted_[key] = {{tensor.data(), tensor.byte_size()}, tensor.owner()};
  keys_[tensor.data()] = key;
}

Tensor ConstantCache::get(Key key, DType dtype, const Shape& shape, FunctionRef<Tensor()> make) {
  if (const auto found = saved_.find(key); found != saved_.end()) {
    Tensor tensor = Tensor::wrap(dtype, found->second.data(), shape, {}, found->second.owner());
    if (tensor.byte_size() == found->second.byte_size()) return tensor;
  }
  Tensor made = make();
  note(key, made);
  return made;
}

Tensor ConstantCache::derive(const void* base, std::string_view form, DType dtype, const Shape& shape,
                             FunctionRef<Tensor()> make) {
  std::optional<Key> base_key;
  {
    const std::lock_guard lock(mutex_);
    const auto found = keys_.find(base);
    // The address may have passed to other memory since.
    if (found != keys_.end() && !noted_.at(found->second).owner.expired()) base_key = found->second;
  }
  return base_key ? get(checksum_of(fmt::format("{} {}", *base_key, form)), dtype, shape, make) : make();
}

ConstantCache::Entries ConstantCache::entries() const {
  const std::lock_guard lock(mutex_);
  Entries entries;
  for (const auto& [key, noted] : noted_) {
    if (std::shared_ptr<const void> owner = noted.owner.lock()) {
      entries[key] = Tensor::wrap(DType::kUint8, noted.bytes.data(), {std::ssize(noted.bytes)}, {}, std::move(owner));
    }
  }
  return entries;
}

}  // namespace runnel
