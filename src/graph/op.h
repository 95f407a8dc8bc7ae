// The operator interface.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/strided.h"
#include "graph/context.h"

namespace runnel {

struct Traits {
  /// It has effects or gives varying results, so it is never folded, merged or dropped.
  bool impure = false;
  /// It does arithmetic, which a device may do in float32 when the inputs are 16-bit floats.
  bool arithmetic = false;
  /// It makes its outputs itself and checks its own inputs, so a run need not infer first.
  bool self_sizing = false;
  /// Even a small constant result stays a recipe, unless it is a vector, so that rules see how weights are stored.
  bool lazy = false;
  /// A device's own fusion, whose `eval` runs the device's kernel. Only the nodes that it replaced can check that.
  bool evaluated_by_kernel = false;
  /// Bit `i` is set if the output is made of input `i`'s elements and the operator never looks at their values. Bit 31
  /// stands for all later inputs too. This is how symbolic contents pass through.
  uint32_t moved_inputs = 0;

  bool moves(int input) const { return (moved_inputs >> std::min(input, 31) & 1U) != 0; }
};

using Subgraphs = std::vector<std::shared_ptr<const Graph>>;

/// An operator is a struct of its attributes with these members:
///
///     static constexpr std::string_view kName;
///     Type infer(const InferContext&) const;      // or std::vector<Type>; checks the inputs
///     void eval(const EvalContext&) const;        // plain and exact: the reference, and the constant folder
///
/// and any of these:
///
///     static constexpr Traits kTraits;
///     bool operator==(const T&) const;            // lets equal nodes merge
///     std::string describe() const;               // the attributes, for people
///     Subgraphs subgraphs() const;
///     double flops(const InferContext&, const Shape& output) const;
///     // Where the output's elements lie in input 0, if strides can say.
///     std::optional<Layout> view(const InferContext&, const Layout& input, const Shape& output) const;
template <class T>
concept Operator = requires(const T& op, const InferContext& types, const EvalContext& values) {
  { T::kName } -> std::convertible_to<std::string_view>;
  op.infer(types);
  op.eval(values);
};

/// Holds any operator. Copies share it.
class Op {
 public:
  template <Operator T>
  Op(T op) : held_(std::make_shared<Holder<T>>(std::move(op))), kind_(&kKind<T>) {}  // NOLINT(*-explicit-constructor)

  /// The operator, if it is a `T`.
  template <Operator T>
  const T* as() const {
    return kind_ == &kKind<T> ? &static_cast<const Holder<T>&>(*held_).op : nullptr;
  }

  std::string_view name() const { return kind_->name; }
  const Traits& traits() const { return kind_->traits; }
  bool is_view() const { return kind_->is_view; }
  bool operator==(const Op& other) const { return kind_ == other.kind_ && held_->equals(*other.held_); }

  std::vector<Type> infer(const InferContext& context) const { return held_->infer(context); }
  void eval(const EvalContext& context) const { held_->eval(context); }
  std::string describe() const { return held_->describe(); }
  Subgraphs subgraphs() const { return held_->subgraphs(); }
  double flops(const InferContext& context, const Shape& output) const { return held_->flops(context, output); }
  std::optional<Layout> view(const InferContext& context, const Layout& input, const Shape& output) const {
    return held_->view(context, input, output);
  }

 private:
  struct Kind {
    std::string_view name;
    Traits traits;
    bool is_view;
  };

  struct Interface {
    virtual ~Interface() = default;
    virtual std::vector<Type> infer(const InferContext& context) const = 0;
    virtual void eval(const EvalContext& context) const = 0;
    virtual bool equals(const Interface& other) const = 0;
    virtual std::string describe() const = 0;
    virtual Subgraphs subgraphs() const = 0;
    virtual double flops(const InferContext& context, const Shape& output) const = 0;
    virtual std::optional<Layout> view(const InferContext& context, const Layout& input, const Shape& output) const = 0;
  };

  template <class T>
  struct Holder;

  template <class T>
  static constexpr Traits traits_of() {
    if constexpr (requires { T::kTraits; }) return T::kTraits;
    return {};
  }

  template <class T>
  static constexpr bool kIsView = requires { &T::view; };

  template <class T>
  static constexpr Kind kKind{T::kName, traits_of<T>(), kIsView<T>};

  std::shared_ptr<const Interface> held_;
  const Kind* kind_;
};

template <class T>
struct Op::Holder final : Interface {
  explicit Holder(T held) : op(std::move(held)) {}

  std::vector<Type> infer(const InferContext& context) const override {
    if constexpr (std::same_as<decltype(op.infer(context)), Type>) {
      std::vector<Type> types;
      types.push_back(op.infer(context));
      return types;
    } else {
      return op.infer(context);
    }
  }

  void eval(const EvalContext& context) const override { op.eval(context); }

  bool equals([[maybe_unused]] const Interface& other) const override {
    if constexpr (std::equality_comparable<T>) return op == static_cast<const Holder&>(other).op;
    return false;
  }

  std::string describe() const override {
    if constexpr (requires { op.describe(); }) return op.describe();
    return {};
  }

  Subgraphs subgraphs() const override {
    if constexpr (requires { op.subgraphs(); }) return op.subgraphs();
    return {};
  }

  double flops([[maybe_unused]] const InferContext& context, [[maybe_unused]] const Shape& output) const override {
    if constexpr (requires { &T::flops; }) return op.flops(context, output);
    return 0;
  }

  std::optional<Layout> view([[maybe_unused]] const InferContext& context, [[maybe_unused]] const Layout& input,
                             [[maybe_unused]] const Shape& output) const override {
    if constexpr (requires { &T::view; }) return op.view(context, input, output);
    return std::nullopt;
  }

  T op;
};

/// The name and the attributes, as in "Transpose(0, 2, 1)".
inline std::string to_string(const Op& op) {
  const std::string attributes = op.describe();
  return attributes.empty() ? std::string(op.name()) : fmt::format("{}({})", op.name(), attributes);
}

}  // namespace runnel
