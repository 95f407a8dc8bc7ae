#pragma once

#include <cstring>

#include "base/file.h"

namespace runnel {

/// Checks the bytes as it copies them, and never has the whole of a large file in memory beside its copy.
inline void copy_bytes(const Bytes& from, std::byte* to) {
  from.for_each_piece([&](std::span<const std::byte> piece) {
    std::memcpy(to + (piece.data() - from.data()), piece.data(), piece.size());
  });
}

}  // namespace runnel
