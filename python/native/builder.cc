#include "native/builder.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string_view.h>

#include "api/arrays/plain.h"
#include "api/arrays/recording.h"
#include "api/load.h"
#include "base/dtype.h"
#include "native/info.h"
#include "native/operands.h"
#include "native/values.h"
#include "onnx/operator_table.h"
#include "runnel/builder.hpp"
#include "runtime/loaded_model.h"

namespace runnel::python {
namespace {

using namespace nb::literals;  // NOLINT(google-build-using-namespace)

template <class T>
AttributeValue one_or_list(const Plain& plain, DType dtype) {
  const Array all = constant(plain, dtype);
  require(all.rank() <= 1, "the lists are nested");
  return all.rank() == 0 ? AttributeValue(all.values<T>()[0]) : all.values<T>();
}

/// `kind` is what the operator's schema asks for, if it has one.
AttributeValue to_attribute(nb::handle object, std::string_view kind) {
  const bool has_axes =
      nb::hasattr(object, "ndim") && !PyType_Check(object.ptr()) && !object.attr("ndim").equal(nb::int_(0));
  if (kind == "tensor" || (kind.empty() && has_axes)) return constant(to_operand(object)).tensor();
  const bool names_type = !is_operand(object) || PyType_Check(object.ptr()) || nb::isinstance<nb::str>(object);
  if (kind == "int" && names_type) return static_cast<int64_t>(to_dtype(object));
  const Plain plain = to_plain(object);
  const DType dtype = natural_type(plain);
  if (dtype == DType::kString) return one_or_list<std::string>(plain, dtype);
  return is_float(dtype) ? one_or_list<double>(plain, DType::kFloat64) : one_or_list<int64_t>(plain, DType::kInt64);
}

/// The arguments of `ops.Name(*inputs, **keywords)`. A keyword is an attribute, an input by its name, or `outputs`.
class Arguments {
 public:
  Arguments(std::string_view name, const nb::args& inputs, const nb::kwargs& keywords)
      : name_(name), schema_(keywords.size() != 0 ? onnx::find_schema(name) : nullptr) {
    for (const nb::handle input : inputs) inputs_.push_back(to_operand(input));
    for (const auto [key, value] : keywords) {
      if (value.is_none()) continue;
      const std::string keyword = to_text(key);
      try {
        add_keyword(keyword, value);
      } catch (const Error& error) {
        fail(error.code(), "{}, \"{}\": {}", name, keyword, error.what());
      }
    }
  }

  nb::object apply() {
    std::vector<Array> results;
    {
      const WithoutGilIfLarge released(graphs_.empty() ? inputs_ : std::span<const Operand>());
      results = op_outputs(name_, inputs_, attributes_, count_, graphs_);
    }
    return one_or_tuple(results);
  }

  nb::object record(Builder& builder) {
    return one_or_tuple(builder.add(name_, inputs_, attributes_, count_, graphs_));
  }

 private:
  void add_keyword(const std::string& keyword, nb::handle value) {
    const int position = schema_ != nullptr ? schema_->input_position(keyword) : -1;
    if (position >= 0) {
      inputs_.resize(std::max<size_t>(inputs_.size(), position + 1));
      require(std::holds_alternative<std::monostate>(inputs_[position].value), "it is given twice");
      inputs_[position] = to_operand(value);
    } else if (keyword == "outputs") {
      require(nb::try_cast(value, count_) && count_ > 0, "it is the number of outputs");
    } else if (nb::isinstance<Builder>(value)) {
      graphs_.emplace(keyword, nb::cast<const Builder&>(value));
    } else {
      const onnx::Schema::Part* part = schema_ != nullptr ? schema_->attribute(keyword) : nullptr;
      attributes_.emplace(keyword, to_attribute(value, part != nullptr ? part->type : ""));
    }
  }

  nb::object one_or_tuple(const std::vector<Array>& results) const {
    if (results.size() == 1 && name_ != "Split") return nb::cast(results[0], nb::rv_policy::copy);
    nb::list all;
    for (const Array& result : results) all.append(nb::cast(result, nb::rv_policy::copy));
    return nb::tuple(all);
  }

  std::string_view name_;
  const onnx::Schema* schema_;
  std::vector<Operand> inputs_;
  Attributes attributes_;
  GraphAttributes graphs_;
  int count_ = 0;
};

Array add_input(Builder& builder, nb::handle name, nb::handle dtype, nb::handle shape) {
  TensorInfo info{.name = to_text(name), .dtype = to_dtype(dtype), .shape = std::vector<AxisInfo>()};
  require(is_list_or_tuple(shape), "a shape is a tuple or a list, not {}", class_name(shape));
  for (const nb::handle size : shape) {
    const bool is_free = size.is_none() || nb::isinstance<nb::str>(size);
    info.shape->push_back(is_free ? Dimension(to_name(size)) : Dimension(to_integers(nb::make_tuple(size))[0]));
  }
  return builder.input(info);
}

/// Takes inputs and gives outputs as `Model.run` does.
nb::dict call_model(Builder& builder, const Model& model, nb::handle inputs) {
  std::vector<Operand> operands;
  if (nb::isinstance<nb::dict>(inputs)) {
    operands.resize(model.inputs().size());
    for (const auto [name, input] : nb::borrow<nb::dict>(inputs)) {
      operands[LoadedModel::of(model).signature.input_index(to_text(name))] = to_operand(input);
    }
  } else {
    for (const nb::handle input : is_list_or_tuple(inputs) ? nb::tuple(inputs) : nb::make_tuple(inputs)) {
      operands.push_back(to_operand(input));
    }
  }
  const std::vector<Array> results = builder.call(model, operands);
  nb::dict outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    outputs[to_python(model.outputs()[i].name)] = nb::cast(results[i], nb::rv_policy::copy);
  }
  return outputs;
}

nb::list operator_names() {
  nb::list names;
  for (const auto& [name, lowering] : onnx::operator_table()) names.append(to_python(name));
  return names;
}

}  // namespace

std::optional<Model> build_if_builder(nb::handle source, const LoadOptions& options) {
  if (!nb::isinstance<Builder>(source)) return std::nullopt;
  onnx::SourceModel model = nb::cast<const Builder&>(source).recording().whole_model();
  const WithoutGil released;
  return compile_model(std::move(model), options);
}

void define_builder(nb::module_& module) {
  const auto build = [](nb::handle builder, const nb::kwargs& options) {
    return from_module("runnel._native", "load")(builder, **options);
  };
  const auto add_constant = [](Builder& builder, nb::handle value, nb::handle dtype, nb::handle name) {
    return builder.constant(to_operand(value), to_dtype(dtype), to_name(name));
  };
  const auto add = [](Builder& builder, std::string_view name, const nb::args& inputs, const nb::kwargs& keywords) {
    return Arguments(name, inputs, keywords).record(builder);
  };
  const auto add_output = [](Builder& builder, nb::handle name, nb::handle value) {
    const Array* array = as_tensor(value);
    builder.output(to_text(name), array != nullptr ? *array : constant(to_operand(value)));
  };
  const auto set_metadata = [](Builder& builder, nb::handle key, nb::handle value) {
    builder.set_metadata(to_text(key), to_text(value));
  };
  nb::class_<Builder>(module, "Builder", "Records the operations on its tensors, checking each as it comes.")
      .def(nb::init())
      .def("input", &add_input, "name"_a, "dtype"_a, "shape"_a, "Each size is a number, a name, or None.")
      .def("constant", add_constant, "value"_a, "dtype"_a = nb::none(), "name"_a = nb::none(), "A copy, as a weight.")
      .def("add", add, "As runnel.ops.apply, but recorded even if no input is.")
      .def("call", &call_model, "model"_a, "inputs"_a,
           "Adds a loaded model's graph. Inputs and outputs are as in Model.run.")
      .def("save", &Builder::save, "path"_a, "Writes an ONNX file.")
      .def("output", add_output, "name"_a, "value"_a, "Makes `value` the model's next output.")
      .def("set_metadata", set_metadata, "key"_a, "value"_a, "Adds an entry to the model's metadata.")
      .def("subgraph", &Builder::subgraph, "A builder for a branch or a loop's body, which may use this one's tensors.")
      .def("build", build, "Compiles what the outputs need, with the options of load(). The builder stays usable.");

  module.def("apply", [](std::string_view name, const nb::args& inputs, const nb::kwargs& keywords) {
    return Arguments(name, inputs, keywords).apply();
  });
  module.def("operator_names", &operator_names);
}

}  // namespace runnel::python
