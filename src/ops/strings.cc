#include "ops/strings.h"

#include <re2/re2.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/parse.h"
#include "ops/blocks.h"

namespace runnel {
namespace {

using Pieces = std::vector<std::string_view>;

template <class T>
std::string format_number(T value, DType dtype) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return "NaN";
    if (std::isinf(value)) return value > 0 ? "INF" : "-INF";
    if (dtype != DType::kFloat64) return fmt::format("{}", static_cast<float>(value));
  }
  return fmt::format("{}", value);
}

template <class T>
T number_in(std::string_view given) {
  std::string_view text = trimmed(given);
  if (text.starts_with('+')) text.remove_prefix(1);
  if (const std::optional<T> exact = parse_number<T>(text)) return *exact;
  const std::optional<double> real = parse_number<double>(text);
  if (!real) fail(ErrorCode::kInvalidArgument, "\"{}\" is not a number", given);
  return only_element<T>(Tensor::scalar(*real));
}

Pieces split(std::string_view text, std::string_view delimiter, int64_t most_splits) {
  const bool at_spaces = delimiter.empty();
  Pieces pieces;
  while (true) {
    if (at_spaces) text = trimmed(text);
    if (at_spaces && text.empty()) return pieces;
    size_t end = at_spaces ? text.find_first_of(kWhiteSpace) : text.find(delimiter);
    if (std::ssize(pieces) == most_splits) end = std::string_view::npos;
    pieces.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + delimiter.size());
  }
}

std::shared_ptr<const RE2> compile(const std::string& pattern, bool longest = false) {
  RE2::Options options(RE2::Quiet);
  options.set_longest_match(longest);
  auto expression = std::make_shared<const RE2>(pattern, options);
  require(expression->ok(), "the pattern is not valid: {}", expression->error());
  return expression;
}

/// Appends the matches that are not empty, or what lies between them.
void cut_at_matches(std::string_view text, const RE2& expression, Tokenize::Matches matches, Pieces& pieces) {
  const bool keeps_matches = matches == Tokenize::Matches::kTokens;
  size_t rest = 0;
  re2::StringPiece found;
  for (size_t from = 0; from < text.size() &&
                        expression.Match({text.data(), text.size()}, from, text.size(), RE2::UNANCHORED, &found, 1);) {
    const auto start = static_cast<size_t>(found.data() - text.data());
    from = start + std::max<size_t>(found.size(), 1);
    if (found.empty()) continue;
    pieces.push_back(keeps_matches ? text.substr(start, found.size()) : text.substr(rest, start - rest));
    rest = from;
  }
  if (!keeps_matches) pieces.push_back(text.substr(rest));
}

/// Writes the two results of SplitStrings.
void write_pieces(const EvalContext& c, FunctionRef<Pieces(std::string_view)> cut) {
  std::vector<Pieces> rows;
  int64_t longest = 0;
  for (const std::string& text : c.input(0).values<std::string>()) {
    longest = std::max(longest, std::ssize(rows.emplace_back(cut(text))));
  }
  Shape shape = c.input(0).shape();
  shape.push_back(longest);
  auto* pieces = c.allocate(0, DType::kString, shape).data<std::string>();
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    c.output(1).data<int64_t>()[row] = std::ssize(rows[row]);
    rows[row].resize(longest);
    std::ranges::copy(rows[row], pieces + row * longest);
  }
}

std::string with_case(std::string_view text, bool upper) {
  std::string result;
  while (!text.empty()) {
    utf8proc_int32_t letter = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &letter);
    require(length > 0, "a string is not valid UTF-8");
    std::array<uint8_t, 4> bytes{};
    const auto written =
        utf8proc_encode_char(upper ? utf8proc_toupper(letter) : utf8proc_tolower(letter), bytes.data());
    result.append(bytes.begin(), bytes.begin() + written);
    text.remove_prefix(length);
  }
  return result;
}

}  // namespace

Type FormatNumbers::infer(const InferContext& c) const {
  return Type::tensor(DType::kString, c.tensor(0, kNumbersOrBools).shape);
}

void FormatNumbers::eval(const EvalContext& c) const {
  const DType dtype = c.input(0).dtype();
  with_wide_type(dtype, [&]<class T>() {
    std::ranges::transform(widen<T>(c.input(0)), c.output().data<std::string>(),
                           [dtype](T value) { return format_number(value, dtype); });
  });
}

Type ParseNumbers::infer(const InferContext& c) const {
  require(is_number_or_bool(to), "cannot cast to {}", to);
  return Type::tensor(to, c.tensor(0, kStrings).shape);
}

void ParseNumbers::eval(const EvalContext& c) const {
  with_wide_type(to, [&]<class T>() {
    std::vector<T> values;
    for (const std::string& text : c.input(0).values<std::string>()) values.push_back(number_in<T>(text));
    narrow(values, c.output());
  });
}

Type JoinStrings::infer(const InferContext& c) const {
  return Type::tensor(DType::kString, broadcast_dims(c.tensor(0, kStrings).shape, c.tensor(1, kStrings).shape));
}

void JoinStrings::eval(const EvalContext& c) const {
  for_each_run(c, [](const Run& run) {
    const auto part = [&](int input, int64_t i) -> const std::string& {
      return reinterpret_cast<const std::string*>(run.inputs[input])[i * run.strides[input]];
    };
    for (int64_t i = 0; i < run.count; ++i) reinterpret_cast<std::string*>(run.output)[i] = part(0, i) + part(1, i);
  });
}

std::vector<Type> SplitStrings::infer(const InferContext& c) const {
  Dims shape = c.tensor(0, kStrings).shape;
  shape.push_back(Dim::unknown());
  return {Type::tensor(DType::kString, shape), Type::tensor(DType::kInt64, c.tensor(0).shape)};
}

void SplitStrings::eval(const EvalContext& c) const {
  write_pieces(c, [&](std::string_view text) { return split(text, delimiter, most_splits); });
}

Tokenize::Tokenize(const std::vector<std::string>& patterns, Matches matches, int64_t shortest)
    : matches_(matches), shortest_(shortest) {
  for (const std::string& pattern : patterns) expressions_.push_back(compile(pattern, /*longest=*/true));
}

void Tokenize::eval(const EvalContext& c) const {
  write_pieces(c, [&](std::string_view text) {
    Pieces tokens = {text};
    for (const auto& expression : expressions_) {
      for (const std::string_view token : std::exchange(tokens, {})) {
        cut_at_matches(token, *expression, matches_, tokens);
      }
    }
    std::erase_if(tokens,
                  [&](std::string_view token) { return std::ranges::count_if(token, starts_character) < shortest_; });
    return tokens;
  });
}

Type ChangeCase::infer(const InferContext& c) const { return c.tensor(0, kStrings).plain(); }

void ChangeCase::eval(const EvalContext& c) const {
  std::ranges::transform(c.input(0).values<std::string>(), c.output().data<std::string>(),
                         [&](const std::string& text) { return with_case(text, upper); });
}

MatchStrings::MatchStrings(const std::string& pattern) : expression_(compile(pattern)) {}

Type MatchStrings::infer(const InferContext& c) const {
  return Type::tensor(DType::kBool, c.tensor(0, kStrings).shape);
}

void MatchStrings::eval(const EvalContext& c) const {
  std::ranges::transform(c.input(0).values<std::string>(), c.output().data<bool>(),
                         [&](const std::string& text) { return RE2::FullMatch(text, *expression_); });
}

}  // namespace runnel
