"""Operators that keep state."""

import itertools

from tflite_cases.making import (
    F32,
    I8,
    I16,
    I32,
    RELU,
    TANH,
    add,
    codes,
    floats,
    int8_weights,
    normal,
    numbers,
    result,
    weights,
)
from tflite_models import (
    Tensor,
    options,
    state,
    stored,
)


def lstm_weights(matrix, features, cells, units, *, coupled=False, peepholes=False, vector=weights, bias=weights):
    """The first 17 after the input. `units` differs from `cells` through a projection."""

    def gates(make, *shape, count=4):
        return [None if coupled and gate == 0 else make(*shape) for gate in range(count)]

    peeps = gates(vector, cells, count=3) if peepholes else [None] * 3
    projection = [matrix(units, cells), bias(units)] if units != cells else [None] * 2
    return [*gates(matrix, cells, features), *gates(matrix, cells, units), *peeps, *gates(bias, cells), *projection]


def recurrent_tolerance(matrix):
    """A hybrid layer quantizes its own state, where the last bit of a float can move a code by one step."""
    return 1 / 127 if matrix is int8_weights else 1e-5


def add_lstms():
    for matrix, (units, features, clips) in itertools.product(
        [weights, int8_weights],
        [
            (6, {}, {}),
            (6, {}, {"cell_clip": 0.4}),
            (6, {"coupled": True}, {"fused_activation_function": RELU}),
            (3, {"peepholes": True}, {"cell_clip": 0.8, "proj_clip": 0.3}),
        ],
    ):
        settings = {"fused_activation_function": TANH, "asymmetric_quantize_inputs": not clips} | clips
        shared = {"tag": "-".join([*features, *clips]), "tolerance": recurrent_tolerance(matrix)}

        def direction(matrix=matrix, units=units, features=features):
            return lstm_weights(matrix, 4, 6, units, vector=matrix, **features)

        for norms in [[], [None if features.get("coupled") and gate == 0 else weights(6) for gate in range(4)]]:
            inputs = [*direction(), state(2, units), state(2, 6), *norms]
            add("LSTM", [floats(2, 4), *inputs], F32, options("LSTM", **settings), **shared)
            table = options("UnidirectionalSequenceLSTM", time_major=bool(norms), **settings)
            add(
                "UNIDIRECTIONAL_SEQUENCE_LSTM",
                [floats(*((5, 2) if norms else (2, 5)), 4), *inputs],
                F32,
                table,
                **shared,
            )
        for merge in [False, True]:
            states = [state(2, size) for size in [units, 6, units, 6]]
            inputs = [floats(5, 2, 4), *direction(), *direction(), *states, *[None] * 9]
            table = options("BidirectionalSequenceLSTM", merge_outputs=merge, **settings)
            add("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, [F32] * (1 if merge else 2), table, **shared)
    for auxiliary in [[None] * 8, [weights(6, 4) for _ in range(8)]]:
        both = [*lstm_weights(weights, 4, 6, 6), *lstm_weights(weights, 4, 6, 6), *(state(2, 6) for _ in range(4))]
        table = options("BidirectionalSequenceLSTM", fused_activation_function=TANH)
        add(
            "BIDIRECTIONAL_SEQUENCE_LSTM",
            [floats(5, 2, 4), *both, floats(5, 2, 4), *auxiliary],
            [F32] * 2,
            table,
            tag="auxiliary",
        )

    basic = [floats(2, 4), state(2, 6), weights(24, 10), weights(24), state(2, 6)]
    add("LSTM", basic, [F32] * 4, options("LSTM", kernel_type=1, fused_activation_function=TANH), tag="basic")


def add_integer_lstms():
    def biases(unit):
        return lambda size: stored((normal(size, deviation=0.4) / unit).astype(I32), unit)

    def int16_weights(size):
        return stored(codes(I16, size), 2e-5)

    table = options("UnidirectionalSequenceLSTM", fused_activation_function=TANH, cell_clip=10.0)
    for tag in ["plain", "coupled", "peepholes", "projection", "norms"]:
        x, y, hidden = numbers(I8, 2, 5, 4), result(I8, 1, 3), result(I8, 1, 3)
        units = 3 if tag == "projection" else 6
        bias = biases(2e-5 / 1024 if tag == "norms" else x.scale * 0.004)
        inputs = lstm_weights(
            int8_weights,
            4,
            6,
            units,
            coupled=tag == "coupled",
            peepholes=tag == "peepholes",
            vector=int16_weights,
            bias=bias,
        )
        inputs[-1] = biases(hidden.scale * 0.004)(units) if tag == "projection" else None
        inputs += [state(2, units, dtype=I8, scale=y.scale, zero_point=3), state(2, 6, dtype=I16, scale=2.0**-12)]
        inputs += [int16_weights(6) if tag == "norms" else None for _ in range(4)]
        intermediates = [*(Tensor(I16, 2.0**-12) for _ in range(4)), hidden]
        add("UNIDIRECTIONAL_SEQUENCE_LSTM", [x, *inputs], y, table, intermediates=intermediates, tag=tag)


def add_rnns():
    for matrix, flag in itertools.product([weights, int8_weights], [False, True]):
        settings = {"fused_activation_function": TANH if flag else RELU, "asymmetric_quantize_inputs": flag}
        forward, backward = ([matrix(6, 4), matrix(6, 6), weights(6), state(2, 6)] for _ in range(2))
        steps = floats(*((5, 2) if flag else (2, 5)), 4)
        add("RNN", [floats(2, 4), *forward], F32, options("RNN", **settings))
        add("UNIDIRECTIONAL_SEQUENCE_RNN", [steps, *forward], F32, options("SequenceRNN", time_major=flag, **settings))
        table = options("BidirectionalSequenceRNN", time_major=flag, merge_outputs=flag, **settings)
        auxiliary = [floats(*steps.shape), matrix(6, 4), matrix(6, 4)] if flag else [None] * 3
        if not flag or matrix is weights:  # Otherwise LiteRT's hybrid kernel is far from its own float one.
            add(
                "BIDIRECTIONAL_SEQUENCE_RNN",
                [steps, *forward, *backward, *auxiliary],
                [F32] * (1 if flag else 2),
                table,
            )
        inputs = [floats(2, 4), matrix(6, 4), matrix(6, 5), weights(3), state(2, 30)]
        add("SVDF", inputs, F32, options("SVDF", rank=2, **settings))
    ages, memory = stored(codes(I16, 6, 5) // 8, 2e-4), state(2, 30, dtype=I16, scale=1e-3)
    inputs = [numbers(I8, 2, 4), int8_weights(6, 4), ages, stored(I32([900000, 0, 4000000]), 2e-7), memory]
    add("SVDF", inputs, result(I8, 3, -128), options("SVDF", rank=2, fused_activation_function=RELU))


FAMILIES = [add_lstms, add_integer_lstms, add_rnns]
