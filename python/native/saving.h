// Models to and from files, bytes and pickles.
#pragma once

#include <nanobind/nanobind.h>

#include "runnel/model.hpp"

namespace runnel::python {

/// Loads without the GIL. The model keeps large `content` alive, instead of copying it.
Model load_bytes(const nanobind::bytes& content, const LoadOptions& options);

/// The graph that the model was compiled from, as a file for any ONNX tool.
void write_onnx(const Model& model, const std::filesystem::path& path);

/// Adds `save` and pickling.
void define_saving(nanobind::class_<Model>& type);

}  // namespace runnel::python
