// The builder, for C.
#include "runnel/builder.hpp"

#include <deque>

#include "api/c/boundary.h"

using namespace runnel;     // NOLINT(google-build-using-namespace)
using namespace runnel::c;  // NOLINT(google-build-using-namespace)

// NOLINTNEXTLINE(readability-identifier-naming)
struct runnel_builder : Builder {
  /// By id, less one. A builder and its subgraphs share them.
  struct Wires {
    std::vector<Array> arrays;
    std::deque<TensorInfo> described;  // What the callers of runnel_builder_info point into.
  };
  std::shared_ptr<Wires> wires = std::make_shared<Wires>();

  const Array& array(runnel_wire id) const {
    require(id >= 1 && id <= wires->arrays.size(), "the builder has no wire {}", id);
    return wires->arrays[id - 1];
  }

  runnel_wire keep(const Array& result) {
    wires->arrays.push_back(result);
    return wires->arrays.size();
  }

  void keep(const std::vector<Array>& results, std::span<runnel_wire> ids) {
    for (size_t i = 0; i < ids.size(); ++i) ids[i] = keep(results[i]);
  }

  std::vector<Operand> operands(const runnel_wire* ids, size_t count) const {
    std::vector<Operand> all;
    for (const runnel_wire id : items(ids, count, "inputs")) all.push_back(id != 0 ? array(id) : Operand());
    return all;
  }
};

namespace {

template <class T>
std::vector<T> list(const T* first, size_t count) {
  const std::span all = items(first, count, "an attribute's list");
  return {all.begin(), all.end()};
}

AttributeValue value_of(const runnel_attribute& attribute) {
  switch (attribute.kind) {
    case RUNNEL_ATTRIBUTE_INT: return attribute.integer;
    case RUNNEL_ATTRIBUTE_FLOAT: return attribute.real;
    case RUNNEL_ATTRIBUTE_STRING: return std::string(text(attribute.text, "an attribute's text"));
    case RUNNEL_ATTRIBUTE_TENSOR: return value_at(attribute.tensor, "an attribute's tensor").tensor();
    case RUNNEL_ATTRIBUTE_INTS: return list(attribute.integers, attribute.count);
    case RUNNEL_ATTRIBUTE_FLOATS: return list(attribute.reals, attribute.count);
    case RUNNEL_ATTRIBUTE_STRINGS: return texts(attribute.texts, attribute.count, "an attribute's list");
    default: fail(ErrorCode::kInvalidArgument, "there is no kind of attribute {}", attribute.kind);
  }
}

}  // namespace

runnel_status runnel_builder_create(runnel_builder** builder) {
  return create(builder, "builder", [] { return Builder(); });
}

runnel_status runnel_builder_subgraph(const runnel_builder* builder, runnel_builder** subgraph) {
  return create(subgraph, "subgraph",
                [&] { return runnel_builder{at(builder, "builder").subgraph(), builder->wires}; });
}

void runnel_builder_free(runnel_builder* builder) { delete builder; }

runnel_status runnel_builder_input(runnel_builder* builder, const char* name, runnel_dtype dtype, const int64_t* shape,
                                   const char* const* axis_names, size_t rank, runnel_wire* wire) {
  return guarded([&] {
    runnel_wire& result = at(wire, "wire");
    std::vector<AxisInfo> axes;
    for (const int64_t size : Shape(items(shape, rank, "shape"))) {
      const char* axis_name = axis_names != nullptr ? axis_names[axes.size()] : nullptr;
      axes.push_back(size == -1 ? AxisInfo{.name = std::string(text_or_empty(axis_name))} : AxisInfo{.size = size});
    }
    const TensorInfo info{.name = std::string(text(name, "name")), .dtype = to_dtype(dtype), .shape = axes};
    const Array added = at(builder, "builder").input(info);
    result = builder->keep(added);
  });
}

runnel_status runnel_builder_constant(runnel_builder* builder, const char* name, const runnel_value* value,
                                      runnel_wire* wire) {
  return guarded([&] {
    runnel_wire& result = at(wire, "wire");
    const Array added = at(builder, "builder").constant(value_at(value, "value"), {}, text_or_empty(name));
    result = builder->keep(added);
  });
}

runnel_status runnel_builder_add(runnel_builder* builder, const char* op, const runnel_wire* inputs, size_t input_count,
                                 const runnel_attribute* attributes, size_t attribute_count, runnel_wire* outputs,
                                 size_t output_count) {
  return guarded([&] {
    const std::vector<Operand> operands = at(builder, "builder").operands(inputs, input_count);
    const std::span results = items(outputs, output_count, "outputs");
    require(output_count >= 1 && output_count <= INT32_MAX, "there cannot be {} outputs", output_count);
    Attributes values;
    GraphAttributes graphs;
    for (const runnel_attribute& attribute : items(attributes, attribute_count, "attributes")) {
      const std::string_view name = text(attribute.name, "an attribute's name");
      require(!values.contains(name) && !graphs.contains(name), "the attribute \"{}\" is given twice", name);
      if (attribute.kind == RUNNEL_ATTRIBUTE_GRAPH) {
        graphs.emplace(name, at(attribute.graph, "an attribute's graph"));
      } else {
        values.emplace(name, value_of(attribute));
      }
    }
    const auto added = builder->add(text(op, "op"), operands, values, static_cast<int>(output_count), graphs);
    builder->keep(added, results);
  });
}

runnel_status runnel_builder_call(runnel_builder* builder, const runnel_model* model, const runnel_wire* inputs,
                                  size_t input_count, runnel_wire* outputs, size_t output_count) {
  return guarded([&] {
    const std::vector<Operand> operands = at(builder, "builder").operands(inputs, input_count);
    const std::span results = items(outputs, output_count, "outputs");
    const size_t given = at(model, "model").outputs().size();
    require(output_count == given, "the model has {} outputs, not {}", given, output_count);
    builder->keep(builder->call(*model, operands), results);
  });
}

runnel_status runnel_builder_info(runnel_builder* builder, runnel_wire wire, runnel_info* info) {
  return guarded([&] {
    const Array& array = at(builder, "builder").array(wire);
    at(info, "info") = describe(builder->wires->described.emplace_back(array.info()));
  });
}

runnel_status runnel_builder_output(runnel_builder* builder, const char* name, runnel_wire wire) {
  return guarded([&] { at(builder, "builder").output(text(name, "name"), builder->array(wire)); });
}

runnel_status runnel_builder_build(const runnel_builder* builder, const runnel_load_options* options,
                                   runnel_model** model) {
  return create(model, "model", [&] { return at(builder, "builder").build(to_load_options(options)); });
}

runnel_status runnel_builder_save(const runnel_builder* builder, const char* path) {
  return guarded([&] { at(builder, "builder").save(text(path, "path")); });
}
