#include "native/tflite.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "api/load.h"
#include "base/error.h"
#include "native/arrays.h"
#include "native/info.h"
#include "native/without_gil.h"
#include "tflite/translate.h"

namespace runnel::python {
namespace {

using namespace nb::literals;  // NOLINT(google-build-using-namespace)

tflite::File open_file(nb::handle source) {
  if (source.is_none()) return tflite::File(std::span<const std::byte>());
  if (PyObject_CheckBuffer(source.ptr()) != 0) return tflite::File(span_of(nb::bytes(source)));
  std::filesystem::path path;
  require(nb::try_cast(source, path), "a file is opened from a path or from bytes, not from {}", class_name(source));
  return tflite::File(path);
}

nb::object make(const char* type) { return from_module("runnel.tflite", type); }

template <class T>
nb::tuple tuple_of(const std::vector<T>& numbers) {
  return nb::tuple(nb::cast(numbers));
}

template <class T>
nb::list describe_each(const std::vector<T>& items, nb::object (*describe_one)(const T&)) {
  nb::list list;
  for (const T& item : items) list.append(describe_one(item));
  return list;
}

nb::object describe_tensor(const tflite::TensorDef& tensor) {
  const Quantization& codes = tensor.quantization;
  return make("Tensor")(to_python(tensor.name), to_python(tensor.type), tuple_of(tensor.shape),
                        tuple_of(tensor.shape_signature), tuple_of(codes.scale), tuple_of(codes.zero_point), codes.axis,
                        tensor.buffer, tensor.data_size, tensor.is_variable, tensor.is_sparse);
}

nb::object describe_operator(const tflite::OperatorDef& op) {
  return make("Operator")(to_python(op.name), op.is_custom, op.version, op.inputs, op.outputs, op.intermediates);
}

nb::object describe_subgraph(const tflite::SubgraphDef& graph) {
  return make("Subgraph")(to_python(graph.name), describe_each(graph.tensors, describe_tensor), graph.inputs,
                          graph.outputs, describe_each(graph.operators, describe_operator));
}

nb::object describe_signature(const tflite::SignatureDef& signature) {
  const auto by_name = [](const auto& pairs) {
    nb::dict dict;
    for (const auto& [name, id] : pairs) dict[to_python(name)] = id;
    return dict;
  };
  return make("Signature")(to_python(signature.name), signature.subgraph, by_name(signature.inputs),
                           by_name(signature.outputs));
}

nb::dict describe_metadata(const tflite::File& file) {
  nb::dict entries;
  for (const auto& [name, data] : file.metadata()) entries[to_python(name)] = nb::bytes(data.data(), data.size());
  return entries;
}

Model load_subgraph(const nb::bytes& content, int subgraph, const std::map<int, std::vector<int64_t>>& input_shapes,
                    std::optional<std::vector<tflite::TensorId>> outputs, int threads) {
  tflite::Entry entry{.subgraph = subgraph, .outputs = std::move(outputs)};
  for (const auto& [position, sizes] : input_shapes) entry.input_shapes[position] = Shape(sizes);
  const Bytes bytes(span_of(content));
  const WithoutGil released;
  onnx::SourceModel source = tflite::translate(bytes, entry);
  onnx::for_each_tensor(source.graph, [](StoredTensor& tensor) { tensor.detach(); });
  return compile_model(std::move(source), {.threads = threads});
}

}  // namespace

void define_tflite(nb::module_& module) {
  using tflite::File;
  nb::class_<File>(module, "TfliteFile", "A TFLite file as it is stored, from a path or from bytes.")
      .def(
          "__init__", [](File* file, nb::handle source) { new (file) File(open_file(source)); }, "source"_a.none())
      .def_prop_ro("version", &File::version)
      .def_prop_ro("description", [](const File& file) { return to_python(file.description()); })
      .def_prop_ro("signatures", [](const File& file) { return describe_each(file.signatures(), describe_signature); })
      .def_prop_ro("metadata", &describe_metadata)
      .def("_read_subgraphs", [](const File& file) { return describe_each(file.subgraphs(), describe_subgraph); })
      .def("operator_inputs", &File::operator_inputs, "subgraph"_a, "operator"_a, "The tensor ids, exactly as stored.")
      .def("operator_outputs", &File::operator_outputs, "subgraph"_a, "operator"_a,
           "The tensor ids, exactly as stored.");
  module.def("load_tflite_subgraph", &load_subgraph, "content"_a, "subgraph"_a, "input_shapes"_a, "outputs"_a.none(),
             "threads"_a);
}

}  // namespace runnel::python
