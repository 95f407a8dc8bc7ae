#include "graph/rewrite_log.h"

#include <utility>

namespace runnel {
namespace {

thread_local RewriteLog* open_log = nullptr;

}  // namespace

RewriteLog::RewriteLog() : outer_(std::exchange(open_log, this)) {}

RewriteLog::~RewriteLog() { open_log = outer_; }

void RewriteLog::record(RewritePass pass) {
  if (open_log != nullptr) open_log->passes_.push_back(std::move(pass));
}

std::vector<RewritePass> RewriteLog::passes_from(const Graph& graph) const {
  std::vector<RewritePass> chain;
  for (const RewritePass& pass : passes_) {
    if (pass.from == (chain.empty() ? &graph : chain.back().to.get())) chain.push_back(pass);
  }
  return chain;
}

}  // namespace runnel
