// Operations on arrays. Each computes at once, unless an operand is recorded: then it adds to that builder.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/array.hpp"
#include "runnel/custom_op.hpp"

namespace runnel {

class Builder;

/// The attributes that are graphs, such as the branches of an If.
using GraphAttributes = std::map<std::string, std::reference_wrapper<const Builder>, std::less<>>;

/// The first output of any operator that Runnel knows, such as "Pad" or "com.microsoft.Gelu". A plain operand takes
/// the type that the operator fixes for it, or that of the array which it must match.
RUNNEL_API Array op(std::string_view name, std::vector<Operand> inputs, const Attributes& attributes = {});

/// Its first `count` outputs. 0 gives those that it always has, and for Split one for each part.
RUNNEL_API std::vector<Array> op_outputs(std::string_view name, std::vector<Operand> inputs,
                                         const Attributes& attributes = {}, int count = 0,
                                         const GraphAttributes& graphs = {});

// These broadcast. Two arrays must have one type. A plain number takes it, which is an error if that would change the
// number, beyond rounding a fraction to a float. On integers, / and % round toward zero, as they do in C++.
RUNNEL_API Array operator+(const Operand& a, const Operand& b);
RUNNEL_API Array operator-(const Operand& a, const Operand& b);
RUNNEL_API Array operator*(const Operand& a, const Operand& b);
RUNNEL_API Array operator/(const Operand& a, const Operand& b);
RUNNEL_API Array operator%(const Operand& a, const Operand& b);
RUNNEL_API Array operator==(const Operand& a, const Operand& b);
RUNNEL_API Array operator!=(const Operand& a, const Operand& b);
RUNNEL_API Array operator<(const Operand& a, const Operand& b);
RUNNEL_API Array operator<=(const Operand& a, const Operand& b);
RUNNEL_API Array operator>(const Operand& a, const Operand& b);
RUNNEL_API Array operator>=(const Operand& a, const Operand& b);
RUNNEL_API Array operator-(const Array& x);
RUNNEL_API Array power(const Operand& a, const Operand& b);
RUNNEL_API Array matmul(const Operand& a, const Operand& b);

// Logical on booleans, and bitwise on integers.
RUNNEL_API Array operator&(const Operand& a, const Operand& b);
RUNNEL_API Array operator|(const Operand& a, const Operand& b);
RUNNEL_API Array operator^(const Operand& a, const Operand& b);
RUNNEL_API Array operator~(const Array& x);

// Python's /, // and %. True division of integers gives float64.
RUNNEL_API Array true_divide(const Operand& a, const Operand& b);
RUNNEL_API Array floor_divide(const Operand& a, const Operand& b);
RUNNEL_API Array floor_mod(const Operand& a, const Operand& b);

}  // namespace runnel
