// Recurrent layers; see ops/recurrent.h. A block takes one sequence through all its steps, with the state in shared
// memory.
#pragma once

#include "elementwise.cuh"

struct Sequences {
  int steps;
  int size;  ///< Of the hidden state.
  bool reverse;
  float clip;
  const float* weights;
  float* all;
  float* last_hidden;
  float* last_cell;  ///< Null but for an LSTM.
};

/// One sequence's state, and the operations that a step is made of. All of the block calls each.
struct Step {
  const Sequences& layer;
  float* hidden;
  float* cell;
  float* gates;

  /// Calls `use(row, sum)` with the product of `state` and each row of the weights from gate `first` up to gate `end`.
  template <class Use>
  INLINE void multiply(int first, int end, const float* state, Use use) const {
    constexpr int kAtOnce = 4;
    const int lane = threadIdx.x % kWarp;
    const int rows = end * layer.size;
    for (int row = first * layer.size + threadIdx.x / kWarp * kAtOnce; row < rows;
         row += blockDim.x / kWarp * kAtOnce) {
      float sums[kAtOnce] = {};
#pragma unroll 4
      for (int k = lane; k < layer.size; k += kWarp) {
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i) sums[i] += layer.weights[min(row + i, rows - 1) * layer.size + k] * state[k];
      }
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const float sum = across_lanes(sums[i], Plus());
        if (lane == i && row + i < rows) use(row + i, sum);
      }
    }
    __syncthreads();
  }

  INLINE void add_products(int first, int end, const float* state) const {
    multiply(first, end, state, [&](int row, float sum) { gates[row] += sum; });
  }

  template <class Visitor>
  INLINE void for_each(int count, Visitor visit) const {
    for (int i = threadIdx.x; i < count; i += blockDim.x) visit(i);
    __syncthreads();
  }

  INLINE float clipped(float gate) const { return clamp(gate, -layer.clip, layer.clip); }
};

template <class F>
INLINE auto rnn_step(F f) {
  return [=](const Step& s) {
    s.add_products(0, 1, s.hidden);
    s.for_each(s.layer.size, [&](int i) { s.hidden[i] = f(s.clipped(s.gates[i])); });
  };
}

template <bool kHasBias, class F, class G, class Bias>
INLINE auto gru_step(F f, G g, Bias bias) {
  return [=](const Step& s) {
    const int size = s.layer.size;
    float* const reset = s.gates + size;
    s.multiply(0, 2, s.hidden, [&](int row, float sum) { s.gates[row] = f(s.clipped(s.gates[row] + sum)); });
    if (kHasBias) {
      s.multiply(2, 3, s.hidden,
                 [&](int row, float sum) { s.gates[row] += reset[row - 2 * size] * (sum + bias(row - 2 * size)[0]); });
    } else {
      s.for_each(size, [&](int i) { reset[i] *= s.hidden[i]; });
      s.add_products(2, 3, reset);
    }
    s.for_each(size, [&](int i) {
      s.hidden[i] = (1 - s.gates[i]) * g(s.clipped(s.gates[2 * size + i])) + s.gates[i] * s.hidden[i];
    });
  };
}

template <bool kHasPeepholes, bool kIsCoupled, class F, class G, class H, class Peepholes>
INLINE auto lstm_step(F f, G g, H h, float cell_clip, Peepholes peepholes) {
  return [=](const Step& s) {
    const int size = s.layer.size;
    s.add_products(0, 4, s.hidden);
    s.for_each(size, [&](int i) {
      const auto gate = [&](int index) {
        const int at = index * size + i;
        return f(s.clipped(s.gates[at] + (kHasPeepholes ? peepholes(at)[0] * s.cell[i] : 0)));
      };
      const float admitted = gate(0);
      const float kept = (kIsCoupled ? 1 - admitted : gate(2)) * s.cell[i];
      s.cell[i] = clamp(kept + admitted * g(s.clipped(s.gates[3 * size + i])), -cell_clip, cell_clip);
      s.hidden[i] = gate(1) * h(s.cell[i]);
    });
  };
}

template <int kGates, class Gates, class Hidden, class Cell, class Lengths, class Advance>
INLINE void recur(Sequences layer, Fault bad_length, Gates gates, Hidden hidden, Cell cell, Lengths lengths,
                  Advance advance) {
  float* const state = shared_memory<float>();
  const int size = layer.size;
  const int item = blockIdx.x;
  const Step s{layer, state, state + size, state + 2 * size};
  await_earlier_kernels();

  int64 length = lengths(item)[0];
  if (length < 0 || length > layer.steps) {
    bad_length.report(length);
    length = 0;
  }
  s.for_each(size, [&](int i) {
    s.hidden[i] = length > 0 ? hidden(item * size + i)[0] : 0;
    s.cell[i] = length > 0 ? cell(item * size + i)[0] : 0;
  });
  for (int step = 0; step < layer.steps; ++step) {
    const bool is_live = step < length;
    const int row = (layer.reverse && is_live ? length - 1 - step : step) * gridDim.x + item;
    if (is_live) {
      s.for_each(kGates * size, [&](int i) { s.gates[i] = gates(row * kGates * size + i)[0]; });
      advance(s);
    }
    s.for_each(size, [&](int i) { layer.all[row * size + i] = is_live ? s.hidden[i] : 0; });
  }
  s.for_each(size, [&](int i) {
    layer.last_hidden[item * size + i] = s.hidden[i];
    if (layer.last_cell != nullptr) layer.last_cell[item * size + i] = s.cell[i];
  });
}
