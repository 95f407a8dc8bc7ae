#include "rewrite/rules.h"

namespace runnel {

Rules joined(std::initializer_list<Rules> groups) {
  Rules all;
  for (const Rules& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

std::shared_ptr<const Graph> optimize(std::shared_ptr<const Graph> graph, bool widen_halves) {
  // Formulas are recognised as they were written, before moving transposes and folding constants scatter them.
  static const Rules kWiden = widening_rules();
  static const Rules kRecognise = joined({simplifying_rules(), recognising_rules(), attention_rules()});
  static const Rules kArrange = joined({kRecognise, transposing_rules(), {image_norms_in_place()}, folding_rules()});
  static const Rules kFinish = joined({simplifying_rules(), {reshape_trivial_transposes()}});

  if (widen_halves) graph = rewrite(std::move(graph), kWiden);
  for (const Rules* stage : {&kRecognise, &kArrange, &kFinish}) graph = rewrite(std::move(graph), *stage);
  return graph;
}

}  // namespace runnel
