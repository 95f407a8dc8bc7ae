// Where a model's time goes.
#pragma once

#include <span>
#include <vector>

#include "runnel/model.hpp"

namespace runnel::cli {

struct Profile {
  /// Slowest first. Each has its median time in one run, over all turns of any loop, without the steps inside it.
  std::vector<StepProfile> steps;
  /// Operations a second that the same device and threads reach on a large matrix product.
  double peak_flops = 0;
};

/// The steps of one run, in order.
std::vector<StepProfile> profile_run(Session& session, std::span<const Input> feed);

Profile profile_model(Session& session, std::span<const Input> feed, int64_t runs, const LoadOptions& options);

void print_text(const Profile& profile);

}  // namespace runnel::cli
