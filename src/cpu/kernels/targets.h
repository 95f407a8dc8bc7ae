// Comes before any Highway header: it limits the targets, each of which compiles every kernel once more.
#pragma once

#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))

/// Defines `name(isa, kernels)`, which calls the function of that name that was compiled for the vectors of `isa`.
#define RUNNEL_EXPORT_KERNELS(name)                                                                        \
  void name(Isa isa, Kernels& kernels) {                                                                   \
    const std::array<void (*)(Kernels&), 4> versions = {&HWY_STATIC_DISPATCH(name), HWY_CHOOSE_NEON(name), \
                                                        HWY_CHOOSE_AVX2(name), HWY_CHOOSE_AVX3(name)};     \
    const auto version = versions.at((static_cast<size_t>(isa) + 1) / 2);                                  \
    (version != nullptr ? version : versions[0])(kernels);                                                 \
  }
