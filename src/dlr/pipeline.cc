#include "dlr/pipeline.h"

#include <algorithm>

#include "base/error.h"

namespace runnel::dlr {
namespace {

bool may_feed(const Port& output, const Port& input) {
  const auto may_be_equal = [](int64_t a, int64_t b) { return a < 0 || b < 0 || a == b; };
  return output.info.dtype == input.info.dtype &&
         (!output.info.shape || !input.info.shape ||
          std::ranges::equal(output.declared_shape(), input.declared_shape(), may_be_equal));
}

}  // namespace

Pipeline::Pipeline(std::vector<Stage> stages, const char* backend) : stages_(std::move(stages)), backend_(backend) {
  require(!stages_.empty(), "a pipeline needs at least one model");
  for (size_t next = 1; next < stages_.size(); ++next) {
    const std::vector<Port>& outputs = stages_[next - 1].outputs();
    const std::vector<Port>& inputs = stages_[next].inputs();
    require(outputs.size() == inputs.size(), "model {} has {} outputs, but model {} has {} inputs", next - 1,
            outputs.size(), next, inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      require(may_feed(outputs[i], inputs[i]), "output {} of model {} is {}, but model {} takes {}", i, next - 1,
              outputs[i].info, next, inputs[i].info);
    }
  }
  // Clients read the outputs' shapes again after each run only for this back end, and would overrun their buffers.
  if (!std::ranges::all_of(last().outputs(), &Port::is_fixed)) backend_ = "relayvm";
}

void Pipeline::run() {
  last().forget_results();
  for (size_t i = 0; i < stages_.size(); ++i) {
    if (i > 0) stages_[i].follow(stages_[i - 1]);
    stages_[i].run();
  }
}

void Pipeline::set_threads(int threads) {
  for (Stage& stage : stages_) stage.set_threads(threads);
}

}  // namespace runnel::dlr
