#include "onnx/custom_operators.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "base/lock.h"
#include "graph/evaluate.h"
#include "onnx/lower.h"
#include "runnel/custom_op.hpp"

namespace runnel::onnx {
namespace {

/// Calls a user's function. Nothing is known of what it does, so it counts as impure.
struct Custom {
  static constexpr std::string_view kName = "Custom";
  static constexpr Traits kTraits{.impure = true, .self_sizing = true};
  OpFunction function;
  Attributes attributes;
  int input_count;
  /// Of the outputs, in which symbol `i` stands for the size of `axes[i]`: an input, and one of its axes.
  std::vector<Type> promised;
  std::vector<std::pair<int, int>> axes;

  std::vector<Type> infer(const InferContext& c) const {
    std::vector<Type> types = promised;
    for (Type& type : types) {
      for (Dim& size : type.shape) {
        size = size.substitute([&](int symbol) { return c.tensor(axes[symbol].first).dim(axes[symbol].second); });
      }
    }
    return types;
  }

  void eval(const EvalContext& c) const {
    std::vector<const Value*> given;
    std::vector<Value> inputs;
    for (int i = 0; i < input_count; ++i) {
      given.push_back(c.has(i) ? &c.value(i) : nullptr);
      inputs.push_back(c.has(i) ? c.value(i).clone() : Value());
    }
    const std::vector<Value> results = function(inputs, attributes);
    require(results.size() == promised.size(), "the function gave {} outputs, but the node has {}", results.size(),
            promised.size());
    const std::vector<Type> expected = infer(InferContext(ActualTypes(given).types()));
    for (int i = 0; i < std::ssize(results); ++i) {
      require(keeps_promise(results[i], expected[i]), "the function gave {} as output {}, which was inferred as {}",
              results[i], i, expected[i]);
      c.set_output(i, results[i].clone());
    }
  }

  static bool keeps_promise(const Value& value, const Type& type) {
    if (!type.is_tensor()) return true;
    const auto fits = [](const Dim& size, int64_t actual) { return !differ(size, actual); };
    return value.is_tensor() && value.dtype() == type.dtype && std::ranges::equal(type.shape, value.shape(), fits);
  }
};

Attributes attributes_of(const SourceNode& node) {
  Attributes attributes;
  for (const Attribute& attribute : node.attributes) {
    const auto add = [&]<class T>(const T& value) {
      if constexpr (std::is_same_v<T, TensorPtr>) {
        attributes[attribute.name] = value->tensor().clone();
      } else if constexpr (std::is_constructible_v<AttributeValue, T>) {
        attributes[attribute.name] = value;
      } else {
        fail(ErrorCode::kUnsupported, "a registered operator cannot take the attribute \"{}\"", attribute.name);
      }
    };
    std::visit(add, attribute.value);
  }
  return attributes;
}

/// Asks the user's inference once, with a name for each free size, and notes which of those the outputs repeat.
void take_promises(const Call& call, const OpInference& infer, Custom& op) {
  std::vector<TensorInfo> inputs(call.input_count());
  std::vector<std::string> names;
  for (int i = 0; i < call.input_count(); ++i) {
    inputs[i].name = call.node().inputs[i];
    if (!call.has_input(i) || !call.value(i).type().is_tensor()) continue;
    inputs[i].dtype = call.input(i).dtype();
    std::vector<AxisInfo>& shape = inputs[i].shape.emplace();
    for (const Dim& size : call.input(i).shape()) {
      op.axes.emplace_back(i, shape.size());
      shape.push_back(size.is_constant() ? AxisInfo{.size = size.value()} : AxisInfo{.name = to_string(size)});
      names.push_back(shape.back().name);
    }
  }

  const std::vector<TensorInfo> outputs = infer(inputs, op.attributes);
  require(outputs.size() == op.promised.size(), "the inference gave {} outputs, but the node has {}", outputs.size(),
          op.promised.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].kind != TensorInfo::Kind::kTensor) continue;
    Type& type = op.promised[i] = declared_type(outputs[i]);
    for (int axis = 0; axis < type.rank(); ++axis) {
      const std::string& name = (*outputs[i].shape)[axis].name;
      const auto source = std::ranges::find(names, name);
      if (!name.empty() && source != names.end()) {
        type.shape[axis] = Dim::symbol(static_cast<int>(source - names.begin()));
      }
    }
  }
}

struct Registry {
  std::mutex mutex;
  std::list<std::pair<std::string, Lowering>> entries;  // The latest first.
};

Registry& registry() {
  static auto* instance = new Registry;  // Never destroyed, since its functions may belong to an interpreter.
  return *instance;
}

}  // namespace

const Lowering* find_custom_operator(std::string_view name) {
  const Lock lock(registry().mutex);
  for (const auto& [registered, lowering] : registry().entries) {
    if (registered == name) return &lowering;
  }
  return nullptr;
}

}  // namespace runnel::onnx

namespace runnel {

void register_op(std::string_view domain, std::string_view name, OpFunction function, OpInference infer) {
  using namespace onnx;  // NOLINT(google-build-using-namespace)
  const std::string qualified = qualified_type({.domain = canonical_domain(domain), .op_type = std::string(name)});
  require(!name.empty() && function, "an operator needs a name and a function");
  require(!operator_table().contains(qualified), "Runnel has an operator {} of its own", qualified);

  const auto lower = [function = std::move(function), infer = std::move(infer)](const Call& call) {
    Custom op{function, attributes_of(call.node()), call.input_count(), std::vector<Type>(call.output_count()), {}};
    if (infer) take_promises(call, infer, op);
    Wires inputs;
    for (int i = 0; i < call.input_count(); ++i) inputs.push_back(call.has_input(i) ? call.value(i) : Wire());
    return call.graph().add(op, inputs);
  };
  const Lock lock(registry().mutex);
  registry().entries.emplace_front(qualified, lower);
}

}  // namespace runnel
