// Operators on UTF-8 strings.
#pragma once

#include <memory>
#include <string>

#include "graph/graph.h"

namespace re2 {
class RE2;
}

namespace runnel {

/// Numbers as the shortest text that reads back the same.
struct FormatNumbers {
  static constexpr std::string_view kName = "FormatNumbers";

  bool operator==(const FormatNumbers&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// Text that is no number is an error.
struct ParseNumbers {
  static constexpr std::string_view kName = "ParseNumbers";
  DType to;

  bool operator==(const ParseNumbers&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// Joins two inputs, which broadcast, element by element.
struct JoinStrings {
  static constexpr std::string_view kName = "JoinStrings";

  bool operator==(const JoinStrings&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// The pieces of each string along a new last axis, padded with empty strings, and how many each string has.
struct SplitStrings {
  static constexpr std::string_view kName = "SplitStrings";
  /// If it is empty, runs of white space divide, and those at either end are dropped.
  std::string delimiter;
  int64_t most_splits = INT64_MAX;

  bool operator==(const SplitStrings&) const = default;
  std::vector<Type> infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// Gives what SplitStrings gives, by regular expressions in RE2's syntax that match as much as they can.
class Tokenize {
 public:
  enum class Matches : uint8_t { kTokens, kSeparators };

  static constexpr std::string_view kName = "Tokenize";

  /// Each pattern works on what the one before left. Tokens of under `shortest` characters are dropped.
  Tokenize(const std::vector<std::string>& patterns, Matches matches, int64_t shortest);

  std::vector<Type> infer(const InferContext& c) const { return SplitStrings().infer(c); }
  void eval(const EvalContext& c) const;

 private:
  std::vector<std::shared_ptr<const re2::RE2>> expressions_;
  Matches matches_;
  int64_t shortest_;
};

/// By Unicode's simple mapping, whatever the locale.
struct ChangeCase {
  static constexpr std::string_view kName = "ChangeCase";
  bool upper = false;

  bool operator==(const ChangeCase&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// Whether all of each string matches a regular expression in RE2's syntax.
class MatchStrings {
 public:
  static constexpr std::string_view kName = "MatchStrings";

  explicit MatchStrings(const std::string& pattern);

  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;

 private:
  std::shared_ptr<const re2::RE2> expression_;
};

}  // namespace runnel
