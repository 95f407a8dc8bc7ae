#pragma once

#include <optional>

#include "cpu/chain.h"

namespace runnel::cpu {

/// A chain whose result has one use, open for rules to add to its end.
struct OpenChain {
  Chain chain;
  Wires inputs;

  static std::optional<OpenChain> of(Wire wire) {
    if (wire.op<Chain>() == nullptr || wire.uses() != 1) return std::nullopt;
    OpenChain open{*wire.op<Chain>(), wire.producer()->inputs};
    open.inputs.resize(open.last().end_of_inputs());
    return open;
  }

  Stage& last() { return chain.stages.back(); }
  Wire& slot(Stage::Input which) { return inputs[last().input(which)]; }
  Wire close() const { return emit(chain, inputs); }
};

/// Repeats each channel, so that each filter of a depthwise convolution has one of its own.
Wire repeat_channels(Wire x, int64_t times);

}  // namespace runnel::cpu
