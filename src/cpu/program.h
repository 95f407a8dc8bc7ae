// The block interpreter, which runs a chain of elementwise operations while a block is in the first-level cache.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "cpu/kernels/kernels.h"
#include "graph/op.h"

namespace runnel::cpu {

struct Program {
  static constexpr int kMostInputs = 8;
  static constexpr int kMostInstructions = 12;

  /// Values are numbered through the inputs first, then through the results of the instructions.
  struct Instruction {
    Opcode opcode;
    std::array<int, 3> operands;  ///< Those that the operation does not take repeat the first.
    float alpha = 0;
    float beta = 0;

    bool operator==(const Instruction&) const = default;
  };

  int inputs = 0;
  std::vector<Instruction> instructions{};

  /// The program of one Unary, Binary or Select on floats, if there is a kernel for it. Booleans are 1 or 0 in it.
  static std::optional<Program> of(const Op& op);

  bool empty() const { return instructions.empty(); }
  bool operator==(const Program&) const = default;

  /// Gives the last instruction's result. It may go where an input is.
  void run(const Kernels& kernels, std::span<const Operand> operands, Rows result, Extent extent) const;
};

/// As in "add, clamp".
std::string to_string(const Program& program);

}  // namespace runnel::cpu
