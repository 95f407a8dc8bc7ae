#include "native/text.h"

#include "base/error.h"

namespace runnel::python {

nb::str to_python(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

std::string to_text(nb::handle text) {
  if (nb::isinstance<nb::bytes>(text)) {
    const auto bytes = nb::borrow<nb::bytes>(text);
    return {bytes.c_str(), bytes.size()};
  }
  if (!nb::isinstance<nb::str>(text)) fail(ErrorCode::kInvalidArgument, "expected a string, got {}", class_name(text));
  Py_ssize_t size = 0;
  if (const char* utf8 = PyUnicode_AsUTF8AndSize(text.ptr(), &size)) return {utf8, static_cast<size_t>(size)};
  PyErr_Clear();
  return to_text(text.attr("encode")("utf-8", "surrogateescape"));
}

std::string class_name(nb::handle object) { return nb::inst_name(object).c_str(); }

}  // namespace runnel::python
