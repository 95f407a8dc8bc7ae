"""Single operators beside ONNX Runtime's, the slowest first: `make bench-operators`.

Both run on one thread, through Python, and their processor time counts. The exit status is 1 if a result differs.
"""

import argparse
import statistics
import sys
import time
import timeit

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

import runnel
from bench.accuracy import relative_error
from bench.conditions import machine
from bench.inputs import Array
from bench.operators.cases import Case, Constant, all_cases
from bench.turns import least_microseconds

TOLERANCE = 1e-4


def model_of(case: Case) -> tuple[bytes, dict[str, Array]]:
    """A model of one node, and what to feed it."""
    names = ["" if value is None else f"x{index}" for index, value in enumerate(case.inputs)]
    named = list(zip(names, case.inputs, strict=True))
    feeds = {name: value for name, value in named if isinstance(value, np.ndarray)}
    outputs = [f"y{index}" for index in range(case.outputs)]
    graph = helper.make_graph(
        [helper.make_node(case.operator, names, outputs, **case.attributes)],
        case.operator,
        [helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape) for k, v in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(value.array, name) for name, value in named if isinstance(value, Constant)],
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9
    ).SerializeToString(), feeds


def microseconds(case: Case) -> tuple[float, float]:
    """Runnel's time and ONNX Runtime's."""
    data, feeds = model_of(case)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(data, options)
    model = runnel.load(data, threads=1)
    if relative_error(list(model.run(feeds).values()), session.run(None, feeds)) > TOLERANCE:
        sys.exit(f"{case.operator} of {case.describe()} differs from ONNX Runtime")
    calls = [lambda: model.run(feeds), lambda: session.run(None, feeds)]
    ours, theirs = least_microseconds([timeit.Timer(call, timer=time.thread_time) for call in calls], seconds=0.002)
    return ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", help="the operators to time; all by default")
    chosen = parser.parse_args().operators
    cases = [case for case in all_cases() if not chosen or case.operator in chosen]
    if unknown := set(chosen) - {case.operator for case in cases}:
        parser.error(f"there are no cases for {', '.join(sorted(unknown))}")

    onnxruntime.set_default_logger_severity(3)
    times = sorted(((case, *microseconds(case)) for case in cases), key=lambda row: row[2] / row[1])
    print("| Operator | Inputs | Runnel, µs | ONNX Runtime, µs | Speed-up |\n|---|---|--:|--:|--:|")
    for case, ours, theirs in times:
        print(f"| {case.operator} | {case.describe()} | {ours:.0f} | {theirs:.0f} | {theirs / ours:.2f} |")
    gains = [theirs / ours for _, ours, theirs in times]
    slower = sum(gain < 1 for gain in gains)
    print(f"\nGeometric mean {statistics.geometric_mean(gains):.2f}; {slower} of {len(gains)} are slower")
    print(f"{machine()}; ONNX Runtime {onnxruntime.__version__}")


if __name__ == "__main__":
    main()
