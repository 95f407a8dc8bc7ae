"""Programs written for LiteRT's Interpreter, run on it and on `runnel.litert`."""

import numpy as np
import pytest
from ai_edge_litert import interpreter as theirs

from runnel import litert as ours
from test_tflite_control import adding_to, handle, initializer, once, pair
from tflite_cases import CASES
from tflite_models import Graph, Op, Tensor, fed, options, stored, write

pytestmark = pytest.mark.any_isa
F32 = np.float32


def dense_layer():
    x, hidden = fed(np.zeros((1, 2), F32), name="x"), Tensor(shape=(1, 3), name="hidden")
    product = Op(
        "FULLY_CONNECTED", [x, stored(F32([[1, 2], [3, 4], [5, 6]])), None], [hidden], options("FullyConnected")
    )
    graph = Graph([product, Op("QUANTIZE", [hidden], [Tensor(np.int8, 0.5, -3, shape=(1, 3))])])
    return write(graph, signatures={"serve": (["features"], ["scores"])})


def assert_alike(program, content=None, **settings):
    found, expected = (
        program(module.Interpreter(model_content=content or dense_layer(), **settings)) for module in [ours, theirs]
    )
    assert repr(found) == repr(expected)


def raised_by(call, *arguments, **keywords):
    with pytest.raises((ValueError, RuntimeError)) as raised:
        call(*arguments, **keywords)
    return raised.type


def test_details_and_tensors():
    def program(interpreter):
        interpreter.allocate_tensors()
        (x,), (y,) = interpreter.get_input_details(), interpreter.get_output_details()
        interpreter.set_tensor(x["index"], F32([[1, -2]]))
        interpreter.invoke()
        first = interpreter.get_tensor(y["index"])
        interpreter.tensor(x["index"])()[0, 1] = 3
        interpreter.invoke()
        second = interpreter.tensor(y["index"])().copy()
        return x, y, first, second, interpreter.get_tensor(1), interpreter.get_tensor_details()[:4]

    assert_alike(program, num_threads=2)


def test_an_input_that_is_also_an_output():
    def program(interpreter):
        interpreter.allocate_tensors()
        seen = []
        for value in [F32([1, 2]), F32([3, 4])]:
            interpreter.set_tensor(0, value)
            seen.append(interpreter.get_tensor(0))
            interpreter.invoke()
            seen += [interpreter.get_tensor(0), interpreter.get_tensor(1)]
        return seen

    x, y = fed(F32([0, 0])), Tensor(shape=(2,))
    assert_alike(program, write(Graph([Op("NEG", [x], [y])], outputs=[x, y])))


def test_resizing_even_a_fixed_size():
    def program(interpreter):
        results = [raised_by(interpreter.resize_tensor_input, 0, [4, 2], strict=True)]
        for batch in [4, 2, 1]:
            interpreter.resize_tensor_input(0, [batch, 2])
            interpreter.allocate_tensors()
            results.append(
                [details["shape"] for details in interpreter.get_input_details() + interpreter.get_output_details()]
            )
            interpreter.set_tensor(0, np.arange(2 * batch, dtype=F32).reshape(batch, 2))
            interpreter.invoke()
            results.append(interpreter.get_tensor(3))
        return results

    assert_alike(program)


def test_inner_tensors_when_preserved():
    def program(interpreter):
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, F32([[1, -2]]))
        interpreter.invoke()
        return interpreter.get_tensor(2)

    assert_alike(program, experimental_preserve_all_tensors=True)


def test_signature_runners():
    def program(interpreter):
        runner = interpreter.get_signature_runner()
        details = runner.get_input_details(), runner.get_output_details()
        results = [runner(features=np.ones((batch, 2), F32)) for batch in [1, 3]]
        errors = raised_by(runner, other=F32([[1, 2]])), raised_by(interpreter.get_signature_runner, "other")
        return interpreter.get_signature_list(), details, results, errors

    assert_alike(program)


def test_signatures_share_their_variables():
    (resource, lookup), total = handle("total"), pair()
    adding = Graph([once(2), lookup, *adding_to(resource, fed(F32([1, 2])), total)], outputs=[total])
    resource, lookup = handle("total")
    reading = Graph([once(2), lookup, Op("READ_VARIABLE", [resource], [pair()])])
    content = write(
        adding, reading, initializer("total", [10, 20]), signatures={"add": (["x"], ["y"]), "read": ([], ["y"])}
    )

    def program(interpreter):
        add, read = map(interpreter.get_signature_runner, ["add", "read"])
        return [read(), add(x=F32([1, 2])), add(x=F32([1, 2])), read(), add(x=F32([5, 5]))]

    assert_alike(program, content)


def test_resetting_variables():
    (graph,) = CASES["RNN-float32-1"].graphs
    interpreter = ours.Interpreter(model_content=write(graph))
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, graph.feed()[0])
    results = []
    for step in [interpreter.invoke, interpreter.invoke, interpreter.reset_all_variables, interpreter.invoke]:
        step()
        results.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).tolist())
    assert results[0] == results[3] != results[1]


def test_mistakes_raise_the_same_errors(tmp_path):
    def program(interpreter):
        errors = [raised_by(interpreter.invoke), raised_by(interpreter.set_tensor, 0, F32([[1, 2]]))]
        interpreter.allocate_tensors()
        errors += [raised_by(interpreter.set_tensor, 0, value) for value in [np.ones((1, 2)), F32([1, 2])]]
        errors.append(raised_by(interpreter.get_tensor, 99))
        sources = [{}, {"model_path": str(tmp_path / "absent")}, {"model_content": b"not a model"}]
        return errors, [raised_by(type(interpreter), **source) for source in sources]

    assert_alike(program)
    assert raised_by(ours.load_delegate, "libedgetpu.so.1") is ValueError
