#include "cli/diagram.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "cli/markup.h"
#include "cli/terminal.h"

namespace runnel::cli {
namespace {

constexpr size_t kLongestLine = 110;
constexpr std::array kFills = {"#e8e8e8", "#dcebfa", "#c9ecd3", "#ffffff"};  // By kind.

// In pixels.
constexpr int kMargin = 16;
constexpr int kBoxWidth = 820;
constexpr int kPadding = 8;
constexpr int kLineHeight = 16;
constexpr int kGap = 20;
constexpr int kIndent = 24;
constexpr int kLaneWidth = 10;

const char* fill_of(const Box& box) { return kFills.at(static_cast<size_t>(box.kind)); }

int height_of(const Box& box) { return static_cast<int>(box.lines.size()) * kLineHeight + 2 * kPadding; }

/// For each box that a distant one reads, the innermost lane that is free until its last reader. Else -1.
std::vector<int> assign_lanes(const Diagram& diagram) {
  std::vector<size_t> last_reader(diagram.size());
  for (size_t box = 0; box < diagram.size(); ++box) {
    for (const size_t source : diagram[box].sources) last_reader[source] = box;
  }
  std::vector<int> lanes(diagram.size(), -1);
  std::vector<size_t> busy_until;
  for (size_t box = 0; box < diagram.size(); ++box) {
    if (last_reader[box] <= box + 1) continue;
    auto lane = std::ranges::find_if(busy_until, [&](size_t end) { return end <= box; });
    if (lane == busy_until.end()) lane = busy_until.emplace(lane);
    *lane = last_reader[box];
    lanes[box] = static_cast<int>(lane - busy_until.begin());
  }
  return lanes;
}

class SvgWriter {
 public:
  explicit SvgWriter(const Diagram& diagram) : diagram_(diagram), lanes_(assign_lanes(diagram)) {
    for (size_t box = 0; box < diagram.size(); ++box) {
      tops_.push_back(tops_.back() + height_of(diagram[box]) + kGap);
      column_ = std::max(column_, kMargin + (lanes_[box] + 2) * kLaneWidth);
      deepest_ = std::max(deepest_, diagram[box].depth);
    }
  }

  std::string write() const {
    std::string body;
    for (size_t box = 0; box < diagram_.size(); ++box) {
      body += shape(box);
      for (const size_t source : diagram_[box].sources) body += arrow(source, box);
    }
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" font-family="monospace" font-size="12">
<marker id="tip" refX="6" refY="3" markerWidth="6" markerHeight="6" orient="auto"><path d="M0 0L6 3L0 6z"/></marker>
<rect width="100%" height="100%" fill="white"/>
{}</svg>
)",
        column_ + deepest_ * kIndent + kBoxWidth + kMargin, tops_.back(), body);
  }

 private:
  int left(size_t box) const { return column_ + diagram_[box].depth * kIndent; }
  int bottom(size_t box) const { return tops_[box + 1] - kGap; }

  /// Its tooltip has the lines in full.
  std::string shape(size_t index) const {
    const Box& box = diagram_[index];
    std::string svg = fmt::format(
        R"(<g><title>{}</title><rect x="{}" y="{}" width="{}" height="{}" rx="6" fill="{}" stroke="#777"/>)",
        xml_text(join(box.lines, "\n")), left(index), tops_[index], kBoxWidth, height_of(box), fill_of(box));
    for (int line = 0; line < std::ssize(box.lines); ++line) {
      svg += fmt::format(R"(<text x="{}" y="{}" font-weight="{}">{}</text>)", left(index) + kPadding,
                         tops_[index] + kPadding / 2 + (line + 1) * kLineHeight, line == 0 ? "bold" : "normal",
                         xml_text(shortened(box.lines[line], kLongestLine)));
    }
    return svg + "</g>\n";
  }

  std::string arrow(size_t from, size_t to) const {
    const std::string path =
        to == from + 1 ? fmt::format("M{} {}V{}", left(to) + kBoxWidth / 2, bottom(from), tops_[to])
                       : fmt::format("M{} {}H{}V{}H{}", left(from), bottom(from) - kPadding,
                                     column_ - (lanes_[from] + 2) * kLaneWidth, tops_[to] + kPadding, left(to));
    return fmt::format("<path d=\"{}\" fill=\"none\" stroke=\"#444\" marker-end=\"url(#tip)\"/>\n", path);
  }

  const Diagram& diagram_;
  std::vector<int> lanes_;
  std::vector<int> tops_ = {kMargin};
  int column_ = kMargin;
  int deepest_ = 0;
};

}  // namespace

std::string to_svg(const Diagram& diagram) { return SvgWriter(diagram).write(); }

std::string to_dot(const Diagram& diagram) {
  // Labels in Graphviz's HTML-like form escape as XML does.
  const auto line = [](const std::string& text) {
    return xml_text(shortened(text, kLongestLine)) + "<br align=\"left\"/>";
  };
  std::string dot = "digraph model {\n  node [shape=box, style=\"rounded,filled\", fontname=monospace];\n";
  for (size_t box = 0; box < diagram.size(); ++box) {
    dot += fmt::format("  {} [fillcolor=\"{}\", label=<{}>];\n", box, fill_of(diagram[box]),
                       join(diagram[box].lines, "", line));
    for (const size_t source : diagram[box].sources) dot += fmt::format("  {} -> {};\n", source, box);
  }
  return dot + "}\n";
}

}  // namespace runnel::cli
