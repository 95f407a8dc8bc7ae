// Operators on sequences, optionals and maps.
//
// A container's type at run time says less than it did at load: an empty sequence has no items to tell their rank. So
// each of these operators carries the type that it was lowered to give, with no symbols in it.
#pragma once

#include "graph/graph.h"

namespace runnel {

struct ContainerOp {
  static constexpr Traits kTraits{.self_sizing = true};
  Type result;

  Type infer(const InferContext& /*c*/) const { return result; }
};

/// A sequence of all the inputs.
struct MakeSequence : ContainerOp {
  static constexpr std::string_view kName = "MakeSequence";
  void eval(const EvalContext& c) const;
};

/// The sequence in input 0 with input 1 before the position in input 2, or else at its end.
struct InsertItem : ContainerOp {
  static constexpr std::string_view kName = "InsertItem";
  void eval(const EvalContext& c) const;
};

/// The sequence in input 0 without the item at the position in input 1.
struct EraseItem : ContainerOp {
  static constexpr std::string_view kName = "EraseItem";
  void eval(const EvalContext& c) const;
};

/// The item of the sequence in input 0 at the position in input 1.
struct ItemAt : ContainerOp {
  static constexpr std::string_view kName = "ItemAt";
  void eval(const EvalContext& c) const;
};

struct CountItems : ContainerOp {
  static constexpr std::string_view kName = "CountItems";
  void eval(const EvalContext& c) const;
};

/// Cuts input 0 along `axis` into a sequence of parts whose sizes are in input 1.
struct SplitToItems : ContainerOp {
  static constexpr std::string_view kName = "SplitToItems";
  int axis = 0;
  /// Whether the parts, all of size 1, lose that axis.
  bool drops_axis = false;
  void eval(const EvalContext& c) const;
};

/// Joins the items of a sequence along an axis of the result, which may be negative.
struct ConcatItems : ContainerOp {
  static constexpr std::string_view kName = "ConcatItems";
  int64_t axis = 0;
  bool adds_axis = false;
  void eval(const EvalContext& c) const;
};

/// An optional that holds input 0, or nothing if there is none.
struct MakeOptional : ContainerOp {
  static constexpr std::string_view kName = "MakeOptional";
  void eval(const EvalContext& c) const;
};

struct HasValue : ContainerOp {
  static constexpr std::string_view kName = "HasValue";
  void eval(const EvalContext& c) const;
};

/// What an optional holds. An empty one is an error.
struct Unwrap : ContainerOp {
  static constexpr std::string_view kName = "Unwrap";
  void eval(const EvalContext& c) const;
};

/// A sequence with a map for each row of the matrix in input 1, from the keys in input 0.
struct MakeMaps : ContainerOp {
  static constexpr std::string_view kName = "MakeMaps";
  void eval(const EvalContext& c) const;
};

/// The keys or the values of a map, as a vector.
struct MapColumn : ContainerOp {
  static constexpr std::string_view kName = "MapColumn";
  bool keys = false;
  void eval(const EvalContext& c) const;
};

/// `type` with only those sizes that are numbers, fit to be a container operator's result.
Type without_symbols(const Type& type);

}  // namespace runnel
