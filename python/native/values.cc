#include "native/values.h"

#include <nanobind/ndarray.h>

#include "base/elements.h"
#include "base/error.h"
#include "native/arrays.h"
#include "native/operands.h"

#include <cmath>

namespace runnel::python {
namespace {

constexpr std::array kTypePrefixes = {"int", "uint", "float", "handle", "bfloat", "complex"};  // By DLPack's type code.

DType dtype_of(nb::dlpack::dtype type) {
  if (type == nb::dtype<bool>()) return DType::kBool;
  const bool is_plain = type.code < kTypePrefixes.size() && type.lanes == 1 && type.bits >= 8;
  const auto dtype = is_plain ? dtype_named(fmt::format("{}{}", kTypePrefixes[type.code], type.bits)) : std::nullopt;
  require(dtype.has_value(), "a tensor cannot hold DLPack's type {} of {} bits", type.code, type.bits);
  return *dtype;
}

/// Has a GPU tensor's library order the work that it has queued before CUDA's default stream, which runs wait for.
nb::object in_stream_order(nb::handle object) {
  constexpr int kLegacyDefaultStream = 1;
  const bool is_on_gpu = nb::hasattr(object, "__dlpack_device__") &&
                         object.attr("__dlpack_device__")()[0].equal(nb::int_(nb::device::cuda::value));
  return is_on_gpu ? object.attr("__dlpack__")(nb::arg("stream") = kLegacyDefaultStream) : nb::borrow(object);
}

/// `Access` is `nb::ro` or nothing.
template <class... Access>
Tensor import_dlpack(nb::handle object, Lenders& lenders) {
  using Imported = nb::ndarray<Access...>;
  Imported array;
  if (!nb::try_cast(in_stream_order(object), array, /*convert=*/false)) {
    fail(ErrorCode::kInvalidArgument, "this {} does not lend its memory through DLPack", class_name(object));
  }
  lenders.push_back(nb::capsule(new Imported(array), [](void* held) noexcept { delete static_cast<Imported*>(held); }));

  MemorySpace space;
  if (array.device_type() == nb::device::cuda::value) {
    space = {MemorySpace::Kind::kCuda, static_cast<uint8_t>(array.device_id())};
  } else {
    require(array.device_type() == nb::device::cpu::value || array.device_type() == nb::device::cuda_host::value,
            "the tensor is neither in host memory nor on a CUDA device");
  }
  return Tensor::wrap(dtype_of(array.dtype()), array.data(), Shape(std::span(array.shape_ptr(), array.ndim())),
                      Strides(std::span(array.stride_ptr(), array.ndim())), nullptr, space);
}

/// Whether this is one of Python's own numbers, or nested lists of them. NumPy's scalars have a type already.
bool is_untyped(nb::handle object, int depth = 0) {
  if (PyLong_Check(object.ptr()) || PyFloat_CheckExact(object.ptr())) return true;
  if (!is_list_or_tuple(object)) return false;
  require(depth < kMaxRank, "the lists are nested more than {} deep", kMaxRank);
  for (const nb::handle item : object) {
    if (!is_untyped(item, depth + 1)) return false;
  }
  return true;
}

int64_t count_finite(const Tensor& numbers) {
  return std::ranges::count_if(widen<double>(numbers), [](double number) { return std::isfinite(number); });
}

/// Within the type's range, any number may become a float, and an integer any integer. Others stay, for the engine to
/// refuse.
Tensor give_type(const Tensor& numbers, DType dtype) {
  if (dtype == DType::kUndefined || dtype == numbers.dtype()) return numbers;
  if (numbers.size() == 0) return Tensor::empty(dtype, numbers.shape());
  if (is_float(dtype) && is_number(numbers.dtype())) {
    Tensor rounded = tensor_of(dtype, numbers.shape(), widen<double>(numbers));
    require(count_finite(rounded) == count_finite(numbers), "a number is outside the range of {}", dtype);
    return rounded;
  }
  if (!is_integer(dtype) || !is_integer(numbers.dtype())) return numbers;
  Tensor typed = tensor_of(dtype, numbers.shape(), widen<int64_t>(numbers));
  require(widen<double>(typed) == widen<double>(numbers), "a number is outside the range of {}", dtype);
  return typed;
}

nb::object as_regular_array(nb::handle object, DType dtype) {
  try {
    nb::object array = as_array(object, /*as_objects=*/dtype == DType::kString);
    const bool is_opaque = dtype != DType::kString && array.attr("dtype").is(numpy_dtype(DType::kString));
    if (!is_opaque || nb::hasattr(object, "__array__")) return array;
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ValueError)) throw;
  }
  fail(ErrorCode::kInvalidArgument, "this {} cannot be read as an array", class_name(object));
}

Tensor to_tensor(nb::handle object, DType dtype, Lenders& lenders) {
  if (is_array(object)) return array_to_tensor(lenders.emplace_back(nb::borrow(object)));
  const bool is_plain = is_untyped(object);
  if (!is_plain && nb::hasattr(object, "__dlpack__")) return import_dlpack<nb::ro>(object, lenders);
  const Tensor tensor = array_to_tensor(lenders.emplace_back(as_regular_array(object, dtype)));
  return is_plain ? give_type(tensor, dtype) : tensor;
}

/// A classifier gives a map for each row, all with the same keys and with float32 values.
class DictMaker {
 public:
  nb::dict operator()(const Map& map) {
    if (keys_ == nullptr || map.keys.data() != keys_->data() || map.keys.size() != keys_->size() ||
        !map.keys.is_dense()) {
      key_objects_ = as_objects(map.keys);
    }
    keys_ = map.keys.is_dense() ? &map.keys : nullptr;
    const bool are_floats = map.values.dtype() == DType::kFloat32 && map.values.is_dense();
    const std::vector<nb::object> values = are_floats ? std::vector<nb::object>() : as_objects(map.values);
    nb::dict entries;
    for (size_t i = 0; i < key_objects_.size(); ++i) {
      entries[key_objects_[i]] = are_floats ? nb::float_(double{map.values.data<float>()[i]}) : values[i];
    }
    return entries;
  }

 private:
  static std::vector<nb::object> as_objects(const Tensor& tensor) {
    std::vector<nb::object> objects;
    for (const nb::handle item : tensor_to_array(tensor).attr("tolist")()) objects.push_back(nb::borrow(item));
    return objects;
  }

  const Tensor* keys_ = nullptr;
  std::vector<nb::object> key_objects_;
};

}  // namespace

Value to_value(nb::handle object, const TensorInfo& info, Lenders& lenders) {
  static const TensorInfo kAnything;
  const TensorInfo& element = info.element ? *info.element : kAnything;
  if (object.is_none()) return {};
  if (const Array* array = as_tensor(object)) return array->value();
  if (info.kind == TensorInfo::Kind::kOptional) return to_value(object, element, lenders);
  if (info.kind == TensorInfo::Kind::kSequence && is_list_or_tuple(object)) {
    std::vector<Value> items;
    for (const nb::handle item : object) items.push_back(to_value(item, element, lenders));
    return Value(std::move(items));
  }
  if (info.kind == TensorInfo::Kind::kMap && nb::isinstance<nb::dict>(object)) {
    const auto entries = nb::borrow<nb::dict>(object);
    return Value(
        Map{to_tensor(entries.keys(), info.dtype, lenders), to_tensor(entries.values(), element.dtype, lenders)});
  }
  return to_tensor(object, info.dtype, lenders);
}

nb::object export_dlpack(const Tensor& tensor) {
  const auto prefix =
      std::ranges::find_if(kTypePrefixes, [&](auto name) { return to_string(tensor.dtype()).starts_with(name); });
  const nb::dlpack::dtype number{static_cast<uint8_t>(prefix - kTypePrefixes.begin()),
                                 static_cast<uint8_t>(8 * element_size(tensor.dtype())), 1};
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const nb::capsule owner(new Tensor(tensor), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  const int device = tensor.space() == MemorySpace{} ? nb::device::cpu::value : nb::device::cuda::value;
  return nb::ndarray<nb::array_api>(tensor.data(), shape.size(), shape.data(), owner, tensor.strides().begin(),
                                    tensor.dtype() == DType::kBool ? nb::dtype<bool>() : number, device,
                                    tensor.space().index)
      .cast();
}

bool lends_writably(nb::handle object) {
  nb::ndarray<> array;
  return nb::try_cast(object, array, /*convert=*/false);
}

Tensor to_buffer(nb::handle object) {
  const auto release = [](const Lenders* lenders) {
    if (const nb::gil_scoped_acquire gil; gil.is_valid()) delete lenders;
  };
  const std::shared_ptr<Lenders> lenders(new Lenders{nb::borrow(object)}, release);
  if (is_array(object)) {
    require(is_writable(object), "the buffer is read-only");
    require(is_viewable(object), "the buffer must hold aligned numbers in this machine's byte order");
  }
  const Tensor view = is_array(object) ? array_to_tensor(object) : import_dlpack(object, *lenders);
  return Tensor::wrap(view.dtype(), view.data(), view.shape(), view.strides(), lenders, view.space());
}

nb::object to_python(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::kTensor:
      return value.tensor().space() == MemorySpace{} ? tensor_to_array(value.tensor()) : export_dlpack(value.tensor());
    case Value::Kind::kMap: return DictMaker()(value.map());
    case Value::Kind::kSequence: {
      nb::list items;
      DictMaker make_dict;
      for (const Value& item : value.sequence()) {
        items.append(item.kind() == Value::Kind::kMap ? make_dict(item.map()) : to_python(item));
      }
      return items;
    }
    case Value::Kind::kNone: break;
  }
  return nb::none();
}

}  // namespace runnel::python
