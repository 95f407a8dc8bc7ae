// Tensors that compute: at once, or by recording into a `Builder`.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "runnel/export.hpp"
#include "runnel/info.hpp"
#include "runnel/value.hpp"

// NOLINTBEGIN(google-explicit-constructor): these types exist to be converted to.
namespace runnel {

/// A number, a string or nested lists of them, as a program writes them. Its type is open until it is used.
struct RUNNEL_API Plain {
  using List = std::vector<Plain>;

  template <std::floating_point T>
  Plain(T number) : value(static_cast<double>(number)), dtype(kDTypeOf<T>) {}
  template <std::signed_integral T>
  Plain(T number) : value(int64_t{number}), dtype(sizeof(T) == 8 ? DType::kInt64 : kDTypeOf<T>) {}
  template <std::unsigned_integral T>
  Plain(T number) : value(uint64_t{number}), dtype(sizeof(T) == 8 ? DType::kUint64 : kDTypeOf<T>) {}
  Plain(std::string text) : value(std::move(text)), dtype(DType::kString) {}
  Plain(const char* text) : Plain(std::string(text)) {}
  Plain(std::initializer_list<Plain> items) : value(List(items)) {}
  Plain(List items) : value(std::move(items)) {}
  template <class T>
    requires std::is_constructible_v<Plain, T>
  Plain(const std::vector<T>& items) : value(List(items.begin(), items.end())), dtype(kDTypeOf<T>) {}
  Plain(const Shape& sizes) : value(List(sizes.begin(), sizes.end())), dtype(DType::kInt64) {}

  // Not inline, which keeps the variant's code out of every call of an operation.
  Plain(const Plain& other);
  Plain(Plain&& other) noexcept;
  Plain& operator=(const Plain& other);
  Plain& operator=(Plain&& other) noexcept;
  ~Plain();

  std::variant<int64_t, uint64_t, double, std::string, List> value;
  /// The type that it takes where nothing suggests another. A list may leave that to its items.
  DType dtype = DType::kUndefined;
};

struct Index;

/// Which axes a reduction covers. None stands for all.
struct ReducedAxes {
  ReducedAxes() = default;
  ReducedAxes(int64_t axis) : axes{axis} {}
  ReducedAxes(std::initializer_list<int64_t> several) : axes(several) {}
  ReducedAxes(std::vector<int64_t> several) : axes(std::move(several)) {}

  std::vector<int64_t> axes;
};

/// An *eager* array holds a value, and operations on it compute at once. A *recorded* one stands for a value of a
/// builder's graph, and operations on it add to that graph. Copies share the elements.
class RUNNEL_API Array {
 public:
  struct State;

  /// Shares the tensor's memory.
  Array(Tensor tensor);
  Array(Value value);
  explicit Array(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  bool is_recorded() const;
  const std::string& name() const;
  DType dtype() const;
  /// All that is known, with the names of a recorded array's free sizes.
  TensorInfo info() const;
  /// Each of these is an error if it is not known until the model runs.
  int rank() const;
  Shape shape() const;
  int64_t size() const { return shape().count(); }

  /// An eager array's own memory, which may be strided. A recorded array has none, which is an error.
  const Value& value() const;
  const Tensor& tensor() const { return value().tensor(); }
  operator Value() const { return value(); }

  /// A copy of the elements, in row-major order. `T` must be their type.
  template <class T>
  std::vector<T> values() const {
    const Tensor dense = tensor().dense();
    const std::span<const T> elements = dense.values<T>();
    return {elements.begin(), elements.end()};
  }

  /// The only element, cast to `T`.
  template <class T>
  T item() const {
    return reshaped_to_scalar().astype(kDTypeOf<T>).template values<T>()[0];
  }
  explicit operator bool() const { return item<bool>(); }

  // On an eager array, the results of these share its memory where strides allow.
  Array astype(DType dtype) const;
  /// One size may be -1.
  Array reshape(const Shape& shape) const;
  /// Without an order, reverses the axes.
  Array transpose(const std::vector<int64_t>& order = {}) const;
  /// As in NumPy, with at most one array among the indices.
  Array index(std::span<const Index> indices) const;
  Array operator[](std::initializer_list<Index> indices) const;
  Array operator[](const Index& only) const;

  /// Sums and products of booleans are int64, and means of integers float64. Other results keep the type.
  Array sum(const ReducedAxes& axes = {}, bool keepdims = false) const;
  Array prod(const ReducedAxes& axes = {}, bool keepdims = false) const;
  Array mean(const ReducedAxes& axes = {}, bool keepdims = false) const;
  Array max(const ReducedAxes& axes = {}, bool keepdims = false) const;
  Array min(const ReducedAxes& axes = {}, bool keepdims = false) const;
  Array any(const ReducedAxes& axes = {}, bool keepdims = false) const;
  Array all(const ReducedAxes& axes = {}, bool keepdims = false) const;
  /// Without an axis, a position among all the elements.
  Array argmax(std::optional<int64_t> axis = std::nullopt) const;
  Array argmin(std::optional<int64_t> axis = std::nullopt) const;

  const State& state() const { return *state_; }

 private:
  Array reshaped_to_scalar() const;

  std::shared_ptr<const State> state_;
};

/// What to take along one axis: a position, a slice, or an array of positions or of booleans.
struct Index {
  struct Slice {
    std::optional<int64_t> start{};
    std::optional<int64_t> stop{};
    int64_t step = 1;
  };
  /// As many whole axes as the other indices leave.
  struct Ellipsis {};
  struct NewAxis {};

  template <std::integral T>
  Index(T position) : value(static_cast<int64_t>(position)) {}
  Index(Slice slice) : value(slice) {}
  Index(Ellipsis ellipsis) : value(ellipsis) {}
  Index(NewAxis new_axis) : value(new_axis) {}
  Index(Array picks) : value(std::move(picks)) {}

  std::variant<int64_t, Slice, Ellipsis, NewAxis, Array> value;
};

inline Array Array::operator[](std::initializer_list<Index> indices) const { return index(indices); }
inline Array Array::operator[](const Index& only) const { return index({&only, 1}); }

/// An input of an operation: an array, something plain, or nothing, which leaves an optional input out.
struct Operand {
  Operand(std::nullopt_t /*nothing*/ = std::nullopt) {}
  Operand(Array array) : value(std::move(array)) {}
  Operand(Tensor tensor) : value(Array(std::move(tensor))) {}
  Operand(Value given) : value(Array(std::move(given))) {}
  Operand(std::initializer_list<Plain> items) : value(Plain(items)) {}
  template <std::convertible_to<Plain> T>
  Operand(T plain) : value(std::in_place_type<Plain>, std::move(plain)) {}

  std::variant<std::monostate, Array, Plain> value;
};

/// Without a type, 8 is int32, 6.0f float32 and 6.0 float64, and a list takes the widest type among its items. Ragged
/// lists, and numbers that the type cannot hold, are errors. A tensor's memory is shared unless it must be cast.
RUNNEL_API Array constant(const Operand& value, DType dtype = DType::kUndefined, std::string name = {});
RUNNEL_API Array zeros(const Shape& shape, DType dtype = DType::kFloat32, std::string name = {});
RUNNEL_API Array ones(const Shape& shape, DType dtype = DType::kFloat32, std::string name = {});
RUNNEL_API Array full(const Shape& shape, const Plain& value, DType dtype = DType::kUndefined, std::string name = {});
/// 0, 1, 2 and so on, in row-major order.
RUNNEL_API Array arange(const Shape& shape, DType dtype = DType::kInt32, std::string name = {});
/// From `start` up to, but not including, `stop`.
RUNNEL_API Array arange(const Plain& start, const Plain& stop, const Plain& step = 1, DType dtype = DType::kUndefined,
                        std::string name = {});

/// The type, the name and the elements, of which a large array shows only the first and last few.
RUNNEL_API std::string to_string(const Array& array);
RUNNEL_API std::ostream& operator<<(std::ostream& stream, const Array& array);

}  // namespace runnel
// NOLINTEND(google-explicit-constructor)
