// A record of what rewriting did, so that each rule can be checked afterwards.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace runnel {

/// One use of a rule. Both wires belong to the graph that its pass made, where `before` is no longer live.
struct Rewrite {
  std::string_view rule;
  Wire before;
  Wire after;
  int first_new_node;  ///< The rule added the nodes from this id on.
};

struct RewritePass {
  const Graph* from;
  std::shared_ptr<const Graph> to;
  std::vector<Rewrite> rewrites{};
};

/// Records the passes on this thread for as long as it lives, and keeps their graphs.
class RewriteLog {
 public:
  RewriteLog();
  RewriteLog(const RewriteLog&) = delete;
  RewriteLog& operator=(const RewriteLog&) = delete;
  ~RewriteLog();

  /// Does nothing unless a log is open.
  static void record(RewritePass pass);

  /// The passes that lead on from `graph`, in order. Those over its subgraphs are left out.
  std::vector<RewritePass> passes_from(const Graph& graph) const;

 private:
  RewriteLog* outer_;
  std::vector<RewritePass> passes_;
};

}  // namespace runnel
