// What a DLRModelHandle points to: one model, or several in a row.
#pragma once

#include <vector>

#include "dlr/stage.h"

namespace runnel::dlr {

class Pipeline {
 public:
  /// Each stage's outputs must suit the next one's inputs.
  Pipeline(std::vector<Stage> stages, const char* backend);

  Stage& first() { return stages_.front(); }
  Stage& last() { return stages_.back(); }
  const char* backend() const { return backend_; }

  void run();
  void set_threads(int threads);

 private:
  std::vector<Stage> stages_;
  const char* backend_;
};

}  // namespace runnel::dlr
