#include "native/onnx_header.h"

#include <nanobind/stl/filesystem.h>

#include "onnx/header.h"

namespace runnel::python {
namespace {

Bytes content_of(nb::handle source) {
  if (!nb::isinstance<nb::bytes>(source)) return Bytes::map_file(nb::cast<std::filesystem::path>(source));
  return Bytes(span_of(nb::borrow<nb::bytes>(source)));
}

}  // namespace

nb::dict read_onnx_header(nb::handle source) {
  const onnx::Header header = onnx::read_header(content_of(source));
  nb::list external_files;
  for (const std::string& file : header.external_files) external_files.append(to_python(file));
  nb::dict fields;
  fields["producer_name"] = to_python(header.producer_name);
  fields["domain"] = to_python(header.domain);
  fields["description"] = to_python(header.description);
  fields["version"] = header.version;
  fields["graph_name"] = to_python(header.graph_name);
  fields["graph_description"] = to_python(header.graph_description);
  fields["external_files"] = external_files;
  return fields;
}

}  // namespace runnel::python
