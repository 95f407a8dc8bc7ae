// NumPy's C API serves here, because neither DLPack nor the buffer protocol carries strings or the narrow types.
#include "native/arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <limits>

#include "base/error.h"

namespace runnel::python {
namespace {

PyArrayObject* raw(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

/// NumPy's functions take over a reference to the type that they are given.
PyArray_Descr* new_reference(nb::handle dtype) { return reinterpret_cast<PyArray_Descr*>(dtype.inc_ref().ptr()); }

bool holds_text(PyArrayObject* array) {
  return std::string_view("OUST").find(PyArray_DESCR(array)->kind) != std::string_view::npos;
}

DType dtype_of(PyArrayObject* array) {
  const auto find = [array] {
    const std::string name = to_text(nb::handle(reinterpret_cast<PyObject*>(PyArray_DESCR(array))).attr("name"));
    const std::optional<DType> dtype = dtype_named(name);
    require(dtype.has_value(), "a tensor cannot hold {}", name);
    return *dtype;
  };
  // Asking for a type's name takes longer than a small model's run.
  static std::array<DType, NPY_USERDEF + 64> known{};
  const auto number = static_cast<size_t>(PyArray_TYPE(array));
  if (number >= known.size()) return find();
  if (known[number] == DType::kUndefined) known[number] = find();
  return known[number];
}

Shape shape_of(PyArrayObject* array) {
  Shape shape;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) shape.push_back(PyArray_DIM(array, axis));
  return shape;
}

Tensor view_of(PyArrayObject* array) {
  const DType dtype = dtype_of(array);
  Strides strides;
  if (!PyArray_IS_C_CONTIGUOUS(array)) {
    for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
      strides.push_back(PyArray_STRIDE(array, axis) / PyArray_ITEMSIZE(array));
    }
  }
  return Tensor::wrap(dtype, PyArray_DATA(array), shape_of(array), strides);
}

nb::object dense_copy(nb::handle array, DType dtype) {
  constexpr int kFlags = NPY_ARRAY_CARRAY_RO | NPY_ARRAY_FORCECAST;
  return checked(PyArray_FromArray(raw(array), new_reference(numpy_dtype(dtype)), kFlags));
}

Tensor strings_to_tensor(nb::handle array) {
  const nb::object objects = dense_copy(array, DType::kString);
  auto* const* items = static_cast<PyObject**>(PyArray_DATA(raw(objects)));
  Tensor tensor = Tensor::empty(DType::kString, shape_of(raw(array)));
  std::transform(items, items + tensor.size(), tensor.data<std::string>(), to_text);
  return tensor;
}

/// With null `data`, the array allocates its own.
nb::object new_array(DType dtype, const Shape& shape, void* data, const Strides& strides = {}) {
  std::array<npy_intp, kMaxRank> sizes{};
  std::ranges::copy(shape, sizes.begin());
  std::array<npy_intp, kMaxRank> steps{};
  for (int axis = 0; axis < strides.rank(); ++axis) {
    steps[axis] = strides[axis] * static_cast<npy_intp>(element_size(dtype));
  }
  return checked(PyArray_NewFromDescr(&PyArray_Type, new_reference(numpy_dtype(dtype)), shape.rank(), sizes.data(),
                                      strides.empty() ? nullptr : steps.data(), data,
                                      data != nullptr ? NPY_ARRAY_WRITEABLE : 0, nullptr));
}

nb::object strings_to_array(const Tensor& tensor) {
  nb::object array = new_array(DType::kString, tensor.shape(), nullptr);
  auto** item = static_cast<PyObject**>(PyArray_DATA(raw(array)));
  for (const std::string& text : tensor.values<std::string>()) *item++ = to_python(text).release().ptr();
  return array;
}

nb::object find_numpy_dtype(DType dtype) {
  const nb::object make = nb::module_::import_("numpy").attr("dtype");
  const std::string name = dtype == DType::kString ? "object" : to_string(dtype);
  if (dtype < DType::kBfloat16) return make(name.c_str());
  try {
    return make(nb::module_::import_("ml_dtypes").attr(name.c_str()));
  } catch (const nb::python_error&) {
    fail(ErrorCode::kUnsupported, "NumPy has no {}; `pip install --upgrade ml_dtypes` adds it", name);
  }
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

bool is_array(nb::handle object) { return PyArray_Check(object.ptr()); }

nb::object as_array(nb::handle object, bool as_objects) {
  PyArray_Descr* dtype = as_objects ? new_reference(numpy_dtype(DType::kString)) : nullptr;
  return checked(PyArray_FromAny(object.ptr(), dtype, 0, 0, 0, nullptr));
}

bool is_viewable(nb::handle array) {
  PyArrayObject* const a = raw(array);
  if (holds_text(a) || PyArray_ISBYTESWAPPED(a) || !PyArray_ISALIGNED(a)) return false;
  const auto is_whole = [size = PyArray_ITEMSIZE(a)](npy_intp stride) { return size != 0 && stride % size == 0; };
  return PyArray_IS_C_CONTIGUOUS(a) || std::all_of(PyArray_STRIDES(a), PyArray_STRIDES(a) + PyArray_NDIM(a), is_whole);
}

bool is_writable(nb::handle array) { return PyArray_ISWRITEABLE(raw(array)); }

Tensor array_to_tensor(nb::handle array) {
  if (is_viewable(array)) return view_of(raw(array));
  if (holds_text(raw(array))) return strings_to_tensor(array);
  const nb::object native = dense_copy(array, dtype_of(raw(array)));
  return view_of(raw(native)).clone();
}

nb::object tensor_to_array(const Tensor& tensor) {
  if (tensor.dtype() == DType::kString) return strings_to_array(tensor.dense());
  using Owner = std::shared_ptr<const void>;
  nb::object array = new_array(tensor.dtype(), tensor.shape(), tensor.data(), tensor.strides());
  nb::capsule base(new Owner(tensor.owner()), [](void* owner) noexcept { delete static_cast<Owner*>(owner); });
  if (PyArray_SetBaseObject(raw(array), base.release().ptr()) < 0) throw nb::python_error();
  return array;
}

nb::handle numpy_dtype(DType dtype) {
  static std::array<nb::handle, std::numeric_limits<uint8_t>::max() + 1> known;  // Held for the life of the process.
  nb::handle& entry = known[static_cast<size_t>(dtype)];
  if (!entry.is_valid()) entry = find_numpy_dtype(dtype).release();
  return entry;
}

}  // namespace runnel::python
