// Einsum, as transposes, sums and matrix products.
#include <algorithm>
#include <cctype>

#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "ops/matmul.h"

namespace runnel::onnx {
namespace {

/// A tensor with a letter for each axis. The axes of an ellipsis get the characters from 1 up, which sort first.
struct Term {
  Wire x;
  std::string labels;

  int axis_of(char label) const { return static_cast<int>(labels.find(label)); }
  const Dim& dim_of(char label) const { return x.dim(axis_of(label)); }

  Wire arranged(const std::string& order) const {
    Axes axes;
    for (const char label : order) axes.push_back(axis_of(label));
    return transpose(x, axes);
  }
};

constexpr std::string_view kEllipsis = "...";

bool has(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

template <class Predicate>
std::string labels_where(std::string labels, const Predicate& keep) {
  std::erase_if(labels, [&](char label) { return !keep(label); });
  return labels;
}

/// Spells an ellipsis out as that many labels, which line up from the last.
std::string spelled_out(std::string text, int64_t hidden_axes) {
  const size_t at = text.find(kEllipsis);
  if (at != std::string::npos) text.erase(at, kEllipsis.size());
  require(std::ranges::all_of(text, [](unsigned char c) { return std::isalpha(c) != 0; }), "\"{}\" is not a term",
          text);
  for (int64_t i = 0; i < hidden_axes && at != std::string::npos; ++i) {
    text.insert(at, 1, static_cast<char>(kMaxRank - i));
  }
  return text;
}

std::vector<Term> parse_inputs(const Call& call, const std::string& text) {
  std::vector<Term> terms;
  for (size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find(',', start), text.size());
    const std::string part = text.substr(start, end - start);
    const Wire x = call.input(static_cast<int>(terms.size()));
    terms.push_back({x, spelled_out(part, x.rank() - std::ssize(part) + std::ssize(kEllipsis))});
    require(std::ssize(terms.back().labels) == x.rank(), "the term \"{}\" does not suit {}", part, x.type());
  }
  require(std::ssize(terms) == call.input_count(), "{} terms do not suit {} inputs", terms.size(), call.input_count());
  return terms;
}

/// Without an arrow, the output has the ellipsis and then the letters that occur once, in order.
std::string output_labels(const std::string& equation, const std::vector<Term>& terms) {
  const std::string all = join(terms, "", [](const Term& term) { return term.labels; });
  std::string implied =
      labels_where(all, [&](char label) { return label <= kMaxRank || std::ranges::count(all, label) == 1; });
  std::ranges::sort(implied);
  implied.erase(std::unique(implied.begin(), implied.end()), implied.end());
  const size_t arrow = equation.find("->");
  if (arrow == std::string::npos) return implied;

  std::string stated = spelled_out(equation.substr(arrow + 2),
                                   std::ranges::count_if(implied, [](char label) { return label <= kMaxRank; }));
  require(std::ranges::all_of(stated,
                              [&](char label) { return has(all, label) && std::ranges::count(stated, label) == 1; }),
          "each letter of the output must occur once there, and in an input");
  return stated;
}

/// Takes the diagonal of axes that share a label, and sums over the labels that are not `needed`.
Term simplified(Term term, const std::string& needed) {
  for (const char label : std::string(term.labels)) {
    while (std::ranges::count(term.labels, label) > 1) {
      const auto first = static_cast<int>(term.labels.find(label));
      const auto last = static_cast<int>(term.labels.rfind(label));
      const Dim size = term.x.dim(first);
      require(!differ(size, term.x.dim(last)), "the axes of a diagonal differ in size");
      Graph& graph = term.x.graph();
      term.x =
          gather(join_axes(move_axis(term.x, last, first), first, 2), iota(graph, size) * graph.size(size + 1), first);
      term.labels.erase(last, 1);
    }
  }
  Axes summed;
  for (const char label : term.labels) {
    if (!has(needed, label)) summed.push_back(term.axis_of(label));
  }
  return {squeeze(sum(term.x, summed), summed),
          labels_where(term.labels, [&](char label) { return has(needed, label); })};
}

/// Both are simplified, so a label that is not needed afterwards is in both.
Term contract(const Term& a, const Term& b, const std::string& needed) {
  const std::string batch =
      labels_where(a.labels, [&](char label) { return has(b.labels, label) && has(needed, label); });
  const std::string inner = labels_where(a.labels, [&](char label) { return !has(needed, label); });
  const std::string rows = labels_where(a.labels, [&](char label) { return !has(b.labels, label); });
  const std::string columns = labels_where(b.labels, [&](char label) { return !has(a.labels, label); });
  const auto sizes = [](const Term& term, const std::string& labels) {
    Dims result;
    for (const char label : labels) result.push_back(term.dim_of(label));
    return result;
  };
  const Dims depth = broadcast_dims(sizes(a, inner), sizes(b, inner));
  const auto matrices = [&](const Term& term, const std::string& own) {
    const Wire full = broadcast_to(term.arranged(batch + own + inner), joined(sizes(term, batch + own), depth));
    return reshape(full, joined(sizes(term, batch), {product(sizes(term, own)), product(depth)}));
  };
  const Wire left = matrices(a, rows);
  const Wire right = swap_axes(matrices(b, columns), -2, -1);
  const Wire y = inner.empty() ? left * right : matmul(left, right);
  return {reshape(y, joined(joined(dims(y, 0, y.rank() - 2), sizes(a, rows)), sizes(b, columns))),
          batch + rows + columns};
}

Wire lower_einsum(const Call& call) {
  std::string equation = call.get<std::string>("equation");
  std::erase(equation, ' ');
  const std::vector<Term> terms = parse_inputs(call, equation.substr(0, equation.find("->")));
  const std::string output = output_labels(equation, terms);
  Term result = terms[0];
  for (size_t next = 1; next < terms.size(); ++next) {
    const std::string needed =
        output + join(std::span(terms).subspan(next + 1), "", [](const Term& term) { return term.labels; });
    result = contract(simplified(result, needed + terms[next].labels), simplified(terms[next], needed + result.labels),
                      needed);
  }
  return simplified(result, output).arranged(output);
}

}  // namespace

OperatorTable einsum_operators() { return {{"Einsum", in_float32(lower_einsum)}}; }

}  // namespace runnel::onnx
