#include "graph/constant_cache.h"

#include <utility>

#include "base/checksum.h"
#include "base/lock.h"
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
  for (const auto& [key, entry] : saved_) note(key, entry.bytes);
}

void ConstantCache::note(Key key, const Tensor& tensor) {
  const Lock lock(mutex_);
  noted_[key] = {{tensor.data(), tensor.byte_size()}, tensor.owner()};
  keys_[tensor.data()] = key;
}

std::optional<Tensor> ConstantCache::find(Key key, DType dtype, const Shape& shape) const {
  const auto found = saved_.find(key);
  if (found == saved_.end()) return std::nullopt;
  const Tensor& bytes = found->second.bytes;
  const Tensor tensor = Tensor::wrap(dtype, bytes.data(), shape, {}, bytes.owner());
  return tensor.byte_size() == bytes.byte_size() ? std::optional(tensor) : std::nullopt;
}

std::optional<ConstantCache::Key> ConstantCache::key_of_base(const void* base) {
  const Lock lock(mutex_);
  const auto found = keys_.find(base);
  // The address may have passed to other memory since.
  if (found == keys_.end() || noted_.at(found->second).owner.expired()) return std::nullopt;
  noted_.at(found->second).is_base = true;
  return found->second;
}

Tensor ConstantCache::derive(const void* base, std::string_view form, DType dtype, const Shape& shape,
                             FunctionRef<Tensor()> make) {
  const std::optional<Key> base_key = key_of_base(base);
  if (!base_key) return make();
  const Key key = checksum_of(fmt::format("{} {}", *base_key, form));
  if (std::optional<Tensor> saved = find(key, dtype, shape)) return *std::move(saved);
  Tensor made = make();
  note(key, made);
  return made;
}

ConstantCache::Entries ConstantCache::entries() const {
  const Lock lock(mutex_);
  Entries entries;
  for (const auto& [key, noted] : noted_) {
    if (std::shared_ptr<const void> owner = noted.owner.lock()) {
      entries[key] = {Tensor::wrap(DType::kUint8, noted.bytes.data(), {std::ssize(noted.bytes)}, {}, std::move(owner)),
                      noted.is_base};
    }
  }
  return entries;
}

}  // namespace runnel
