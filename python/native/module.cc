// The extension module, runnel._native. runnel/_native.pyi states its types.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "base/error.h"
#include "cli/command_line.h"
#include "native/arrays.h"
#include "native/builder.h"
#include "native/custom_op.h"
#include "native/info.h"
#include "native/onnx_header.h"
#include "native/saving.h"
#include "native/session.h"
#include "native/tensors.h"
#include "native/tflite.h"

namespace runnel::python {
namespace {

using namespace nb::literals;  // NOLINT(google-build-using-namespace)

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = from_module("runnel.errors", "error_class")(static_cast<int>(error.code()));
    PyErr_SetObject(type.ptr(), to_python(std::string_view(error.what())).ptr());
  }
}

void pass_warning(std::string_view message) {
  const nb::gil_scoped_acquire gil;
  if (!gil.is_valid()) return;  // Python is exiting.
  from_module("warnings", "warn")(to_python(message), from_module("runnel.errors", "RunnelWarning"));
}

template <class Pairs>
nb::dict text_dict(const Pairs& pairs) {
  nb::dict dict;
  for (const auto& [key, value] : pairs) dict[to_python(key)] = to_python(value);
  return dict;
}

nb::list describe_all(const std::vector<TensorInfo>& infos) {
  nb::list list;
  for (const TensorInfo& info : infos) list.append(describe(info));
  return list;
}

nb::list list_signatures(const Model& model) {
  nb::list names;
  for (const std::string& name : model.signatures()) names.append(to_python(name));
  return names;
}

nb::list describe_devices() {
  const nb::object make = from_module("runnel.info", "DeviceInfo");
  nb::list list;
  for (const DeviceInfo& device : devices()) {
    list.append(make(device.name, device.available, text_dict(device.details)));
  }
  return list;
}

std::string represent(const Model& model) {
  const auto item = [](const TensorInfo& info) { return fmt::format("{}: {}", info.name, info); };
  return fmt::format("<runnel.Model ({}) -> ({})>", join(model.inputs(), ", ", item),
                     join(model.outputs(), ", ", item));
}

Model load_model(nb::handle source, const std::string& device, const std::string& precision, std::optional<int> threads,
                 nb::handle outputs, std::optional<double> memory_limit, nb::handle signature, bool trust_native_code) {
  require(precision == "full" || precision == "fast", R"(precision is "full" or "fast", not "{}")", precision);
  require(memory_limit.value_or(1) >= 1, "memory_limit must be a positive number of bytes, or None");
  const LoadOptions options{.device = device,
                            .precision = precision == "fast" ? Precision::kFast : Precision::kFull,
                            .threads = threads.value_or(0),
                            .outputs = to_names(outputs),
                            .memory_limit = static_cast<size_t>(std::min(memory_limit.value_or(0), 0x1p62)),
                            .signature = signature.is_none() ? "" : to_text(signature),
                            .trust_native_code = trust_native_code};
  if (std::optional<Model> built = build_if_builder(source, options)) return *built;
  // This copies all but `bytes`, since another thread could change those meanwhile.
  if (PyObject_CheckBuffer(source.ptr()) != 0) return load_bytes(nb::bytes(source), options);
  std::filesystem::path path;
  require(nb::try_cast(source, path), "a model is loaded from a path or from bytes, not from {}", class_name(source));
  if (path.native().starts_with("hf://")) {
    path = nb::cast<std::filesystem::path>(from_module("runnel.hub", "resolve")(to_python(path.native())));
  }
  const WithoutGil released;
  return load(path, options);
}

nb::dict run_model(const Model& model, nb::handle inputs, nb::handle outputs, std::optional<double> timeout,
                   CancelFlag* cancel) {
  return Call(model, inputs, outputs, timeout, cancel).run_on(model);
}

int run_command(nb::handle arguments) {
  const std::vector<std::string> texts = to_names(arguments);
  set_warning_handler({});
  const WithoutGil released;
  return cli::run_command_line(texts);
}

template <class Class, class Run>
void define_run(Class& type, Run run) {
  type.def("run", run, "inputs"_a = nb::none(), "outputs"_a = nb::none(), "timeout"_a = nb::none(),
           "cancel"_a = nb::none(),
           "Runs once, without the GIL, and returns a dict of the outputs in order.\n\n"
           "`inputs` is a dict by name, a list in the model's order, or one array. `outputs` names those to return.\n"
           "`timeout` is in seconds, and `cancel` is a CancelFlag that another thread may set.");
}

void define_cancel_flag(nb::module_& module) {
  nb::class_<CancelFlag>(module, "CancelFlag", "Stops the runs that were given it, from any thread.")
      .def(nb::init())
      .def(
          "set", [](CancelFlag& flag) { flag.is_set = true; }, "Stops those runs at their next step.")
      .def(
          "clear", [](CancelFlag& flag) { flag.is_set = false; }, "Lets runs go on again.")
      .def("is_set", [](const CancelFlag& flag) { return flag.is_set.load(); }, "Whether it is set.");
}

void define_session(nb::module_& module) {
  nb::class_<BoundSession> type(module, "Session", "Buffers, bindings and state for a series of runs on one thread.");
  define_run(type, &BoundSession::run);
  type.def("bind_input", &BoundSession::bind_input, "name"_a, "value"_a.none(),
           "Reads `value` at each run that does not feed this input.")
      .def("bind_output", &BoundSession::bind_output, "name"_a, "buffer"_a,
           "Writes that output into `buffer`: writable, dense, of its type, large enough, and apart from the inputs.")
      .def("carry", &BoundSession::carry, "output"_a, "input"_a, "initial"_a = nb::none(),
           "Makes `output` of each run the `input` of the next, and stops returning it.\n\n"
           "Without `initial`, an input of fixed shape starts at zero, and any other must be fed once.")
      .def("state", &BoundSession::state, "name"_a, "A copy of the variable or carried value with that name.")
      .def("reset", &BoundSession::reset, "Restores the initial state. Bindings stay.");
}

void define_model(nb::module_& module) {
  nb::class_<Model> type(module, "Model", "A compiled model. Any number of threads may run it at once.",
                         nb::is_weak_referenceable());
  define_run(type, &run_model);
  define_saving(type);
  type.def_prop_ro(
          "inputs", [](const Model& model) { return describe_all(model.inputs()); }, "A TensorInfo for each.")
      .def_prop_ro(
          "outputs", [](const Model& model) { return describe_all(model.outputs()); }, "A TensorInfo for each.")
      .def_prop_ro(
          "metadata", [](const Model& model) { return text_dict(model.metadata()); }, "Texts by key.")
      .def_prop_ro("signatures", &list_signatures, "The names of all the entry points in the model's file.")
      .def_prop_ro(
          "variables", [](const Model& model) { return describe_all(model.variables()); }, "What a session keeps.")
      .def_prop_ro("stateful", &Model::stateful, "Whether it has variables, and so runs only through a session.")
      .def_prop_ro("threads", &Model::threads, "The most threads that one run uses.")
      .def(
          "session", [](const Model& model) { return BoundSession(model); }, "A new session on this model.")
      .def("release_memory", &Model::release_memory, nb::call_guard<WithoutGil>(),
           "Frees the buffers that earlier runs left for reuse.")
      .def("__repr__", [](const Model& model) { return to_python(represent(model)); });
}

void define_functions(nb::module_& module) {
  module.def("load", &load_model, "source"_a, nb::kw_only(), "device"_a = "cpu", "precision"_a = "full",
             "threads"_a = nb::none(), "outputs"_a = nb::none(), "memory_limit"_a = nb::none(),
             "signature"_a = nb::none(), "trust_native_code"_a.noconvert() = false,
             "Reads and compiles a model from a path, from bytes, or from \"hf://OWNER/REPO/FILE\".\n\n"
             "`device` is a name from devices(), and `precision` is \"full\" or \"fast\". `threads` caps one run.\n"
             "`outputs` replaces the model's own, and may name inner tensors. `memory_limit` is in bytes, for the\n"
             "weights and all live runs together. `signature` chooses among a TFLite model's entry points.\n"
             "`trust_native_code` allows a TVM artifact, whose library runs as part of this process.");
  module.def("register_op", &register_python_op, "domain"_a, "name"_a, "function"_a, "infer"_a = nb::none(),
             "Adds an operator for the models that are loaded from now on.\n\n"
             "`function(*inputs, **attributes)` gives one array or a tuple of them. `infer` takes and gives\n"
             "TensorInfo likewise; without it, what follows the operator is compiled on the first run.");
  module.def("read_onnx_header", &read_onnx_header, "source"_a, "What an ONNX file or its bytes say of themselves.");
  module.def("write_onnx", &write_onnx, "model"_a, "path"_a, "Writes the graph that a model was compiled from.");
  module.def("main", &run_command, "arguments"_a, "The `runnel` command. Returns its exit status.");
  module.def("devices", &describe_devices, "The devices that load() knows, whether or not they can be used here.");
}

}  // namespace
}  // namespace runnel::python

NB_MODULE(_native, module) {
  using namespace runnel::python;  // NOLINT(google-build-using-namespace)
  import_numpy();
  nb::set_leak_warnings(false);  // A model that a daemon thread holds at exit is no leak.
  nb::register_exception_translator(translate_error);
  runnel::set_warning_handler(pass_warning);
  module.attr("__version__") = runnel::version();
  define_cancel_flag(module);
  define_session(module);
  define_model(module);
  define_functions(module);
  define_tensors(module);
  define_builder(module);
  define_quantization(module);
  define_tflite(module);
}
