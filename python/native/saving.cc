#include "native/saving.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>

#include "api/load.h"
#include "api/save.h"
#include "native/text.h"
#include "native/without_gil.h"
#include "onnx/writer.h"
#include "runtime/loaded_model.h"

namespace runnel::python {
namespace {

using namespace nb::literals;  // NOLINT(google-build-using-namespace)

void release_object(PyObject* object) {
  const nb::gil_scoped_acquire gil;
  if (gil.is_valid()) Py_DECREF(object);  // Else Python is exiting.
}

/// The content has the chosen outputs already. Trust in native code is never passed on.
nb::dict state_of(const Model& model) {
  std::string content;
  {
    const WithoutGil released;
    content = content_of(model);
  }
  const LoadOptions& options = LoadedModel::of(model).loaded_with;
  nb::dict state;
  state["content"] = nb::bytes(content.data(), content.size());
  state["device"] = options.device;
  state["fast"] = options.precision == Precision::kFast;
  state["threads"] = options.threads;
  state["memory_limit"] = options.memory_limit;
  state["signature"] = to_python(options.signature);
  return state;
}

void restore(Model& uninitialised, const nb::dict& state) {
  const LoadOptions options{.device = to_text(state["device"]),
                            .precision = nb::cast<bool>(state["fast"]) ? Precision::kFast : Precision::kFull,
                            .threads = nb::cast<int>(state["threads"]),
                            .memory_limit = nb::cast<size_t>(state["memory_limit"]),
                            .signature = to_text(state["signature"])};
  new (&uninitialised) Model(load_bytes(nb::cast<nb::bytes>(state["content"]), options));
}

}  // namespace

Model load_bytes(const nb::bytes& content, const LoadOptions& options) {
  const ModelFile file{Bytes(span_of(content), std::shared_ptr<PyObject>(content.inc_ref().ptr(), release_object))};
  const WithoutGil released;
  return load(file, options);
}

void write_onnx(const Model& model, const std::filesystem::path& path) {
  const std::shared_ptr<const onnx::SourceModel>& source = LoadedModel::of(model).source;
  require(source != nullptr, "a TVM artifact has no graph to write");
  const WithoutGil released;
  onnx::write_model(*source, path);
}

void define_saving(nb::class_<Model>& type) {
  type.def("save", &Model::save, "path"_a, nb::call_guard<WithoutGil>(),
           "Writes a .runnel file, which holds the whole model and loads at once on this kind of CPU.")
      .def("__getstate__", &state_of)
      .def("__setstate__", &restore);
}

}  // namespace runnel::python
