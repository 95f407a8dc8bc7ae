#include "runnel/value.hpp"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace runnel {

Value::Value(std::vector<Value> sequence)
    : kind_(Kind::kSequence), container_(std::make_shared<std::vector<Value>>(std::move(sequence))) {}

Value::Value(Map map) : kind_(Kind::kMap) {
  require(map.keys.rank() == 1 && map.values.shape() == map.keys.shape(),
          "a map needs two vectors of one length, not {} and {}", map.keys, map.values);
  container_ = std::make_shared<Map>(std::move(map));
}

const std::vector<Value>& Value::sequence() const {
  if (kind_ != Kind::kSequence) fail_not(Kind::kSequence);
  return *static_cast<const std::vector<Value>*>(container_.get());
}

const Map& Value::map() const {
  if (kind_ != Kind::kMap) fail_not(Kind::kMap);
  return *static_cast<const Map*>(container_.get());
}

Value Value::clone() const {
  switch (kind_) {
    case Kind::kTensor: return tensor_.clone();
    case Kind::kMap: return Value(Map{map().keys.clone(), map().values.clone()});
    case Kind::kSequence: {
      std::vector<Value> items;
      items.reserve(sequence().size());
      for (const Value& item : sequence()) items.push_back(item.clone());
      return Value(std::move(items));
    }
    case Kind::kNone: break;
  }
  return {};
}

bool Value::holds_maps_alone() const {
  if (kind_ != Kind::kSequence || container_.use_count() != 1) return false;
  const std::vector<Value>& items = sequence();
  const auto is_held_alone = [&](const Value& item) {
    if (item.kind_ != Kind::kMap || item.container_.use_count() != 1) return false;
    const auto is_only_here = [&](const Tensor& own, const Tensor& first) {
      return own.owner() == first.owner() && own.owner().use_count() == std::ssize(items);
    };
    const Map& first = items.front().map();
    return is_only_here(item.map().keys, first.keys) && is_only_here(item.map().values, first.values);
  };
  return std::ranges::all_of(items, is_held_alone);
}

void Value::fail_not(Kind wanted) const {
  constexpr std::array kNames = {"none", "a tensor", "a sequence", "a map"};
  fail(ErrorCode::kInvalidArgument, "expected {}, found {}", kNames.at(static_cast<size_t>(wanted)), *this);
}

std::string to_string(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::kTensor: return to_string(value.tensor());
    case Value::Kind::kSequence: return fmt::format("a sequence of {}", value.sequence().size());
    case Value::Kind::kMap: return fmt::format("a map of {}", value.map().keys.size());
    case Value::Kind::kNone: break;
  }
  return "none";
}

}  // namespace runnel
