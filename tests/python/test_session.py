"""Bindings and carried state."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import runnel
from support import DOUBLE, SUM_AND_DIFFERENCE, f32, identity, load


@pytest.fixture
def doubler(device):
    return load(DOUBLE, device=device).session()


def accumulator(device, size=2):
    """`next` is `total` plus row `row` of [[1, 2], [10, 20]], and `before` is minus `total`."""
    graph = f"""(int64 row, float[{size}] total) => (float[{size}] before, float[{size}] next)
        <float[2, 2] table = {{1, 2, 10, 20}}> {{
        before = Neg(total)
        step = Gather(table, row)
        next = Add(total, step)
    }}"""
    return load(graph, device=device).session()


@pytest.mark.parametrize("x", [f32([1, 2]), f32([1, 0, 2])[::2], np.array([1, 2], ">f4"), [1, 2]], ids=repr)
def test_a_bound_input_is_read_at_each_run(doubler, x):
    x[0] = 1
    doubler.bind_input("x", x)
    assert_array_equal(doubler.run()["y"], [2, 4])
    x[0] = 5
    assert_array_equal(doubler.run()["y"], [10, 4])


def test_feeding_goes_before_a_binding_for_one_run(doubler):
    doubler.bind_input("x", f32([1]))
    assert_array_equal(doubler.run({"x": f32([4])})["y"], [8])
    assert_array_equal(doubler.run()["y"], [2])


def test_a_session_keeps_its_model_and_bound_arrays_alive(doubler):
    doubler.bind_input("x", np.full(100_000, 3, np.float32))
    doubler.bind_output("y", np.empty(100_000, np.float32))
    gc.collect()
    assert_array_equal(doubler.run()["y"], 6)


def test_a_refused_binding_leaves_the_old_one(doubler):
    doubler.bind_input("x", f32([1]))
    with pytest.raises(runnel.InvalidArgumentError, match="wrong type"):
        doubler.bind_input("x", np.zeros(1))
    with pytest.raises(runnel.InvalidArgumentError, match='no input named "z"'):
        doubler.bind_input("z", f32([1]))
    assert_array_equal(doubler.run()["y"], [2])


def test_a_bound_output_is_written_in_place_and_returned_in_its_real_shape(doubler):
    buffer = np.full((2, 2), -1, np.float32)
    doubler.bind_output("y", buffer)
    y = doubler.run(f32([1, 2, 3]))["y"]
    assert_array_equal(y, [2, 4, 6])
    assert_array_equal(buffer, [[2, 4], [6, -1]])
    assert np.shares_memory(y, buffer)


def test_the_view_of_a_bound_output_outlives_the_session(device):
    session = load(identity("float[N]"), device=device).session()
    session.bind_output("y", np.empty(100_000, np.float32))
    y = session.run(np.ones(100_000, np.float32))["y"]
    del session
    gc.collect()
    assert_array_equal(y, 1)


@pytest.mark.parametrize(
    ("buffer", "message"),
    [
        (np.frombuffer(bytes(16), np.float32), "read-only"),
        (np.zeros(8, np.float32)[::2], "dense"),
        (np.zeros(4, np.float64), "float64"),
        (np.zeros(4, ">f4"), "byte order"),
        (np.zeros(17, np.uint8)[1:].view(np.float32), "aligned"),
        ([0.0] * 4, "list"),
    ],
)
def test_unfit_buffers_are_refused(doubler, buffer, message):
    with pytest.raises(runnel.InvalidArgumentError, match=message):
        doubler.bind_output("y", buffer)


def test_a_buffer_that_is_too_small_is_not_overrun(doubler):
    memory = np.zeros(4, np.float32)
    doubler.bind_output("y", memory[:2])
    with pytest.raises(runnel.InvalidArgumentError, match="does not fit"):
        doubler.run(f32([1, 2, 3]))
    assert_array_equal(memory[2:], 0)
    assert_array_equal(doubler.run(f32([1, 2]))["y"], [2, 4])


def test_buffers_may_overlap_neither_inputs_nor_each_other(device):
    session = load(SUM_AND_DIFFERENCE, device=device).session()
    memory = np.zeros(4, np.float32)
    session.bind_output("sum", memory[1:3])
    with pytest.raises(runnel.InvalidArgumentError, match="overlap"):
        session.bind_output("difference", memory[2:])
    with pytest.raises(runnel.InvalidArgumentError, match='overlaps input "a"'):
        session.run([memory[:2], f32([1, 2])])


def test_carried_state_starts_at_zero_and_is_not_returned(device):
    session = accumulator(device)
    session.carry("next", "total")
    results = [session.run({"row": row}) for row in (0, 1, 0, 0)]
    assert [list(result) for result in results] == [["before"]] * 4
    assert_array_equal([result["before"] for result in results], [[0, 0], [-1, -2], [-11, -22], [-12, -24]])
    with pytest.raises(runnel.InvalidArgumentError, match="carried"):
        session.run({"row": 0}, ["next"])


def test_state_and_initial_are_copies(device):
    session, initial = accumulator(device), f32([100, 200])
    session.carry("next", "total", initial=initial)
    initial[:] = 0
    session.state("total")[:] = 0
    session.run({"row": 0})
    kept = session.state("next")
    for _ in range(3):
        session.run({"row": 0})
    assert_array_equal([kept, initial], [[101, 202], [0, 0]])


def test_feeding_replaces_the_state(device):
    session, fed = accumulator(device), f32([5, 5])
    session.carry("next", "total")
    session.run({"row": 0, "total": fed})
    session.run({"row": 0})
    session.run({"row": 0})
    assert_array_equal([session.state("total"), fed], [[8, 11], [5, 5]])


def test_state_of_free_shape_must_be_fed_once(device):
    session = accumulator(device, size="N")
    session.carry("next", "total")
    with pytest.raises(runnel.InvalidStateError, match="until it is fed"):
        session.state("total")
    with pytest.raises(runnel.InvalidArgumentError, match='"total" is missing'):
        session.run({"row": 0})
    session.run({"row": 0, "total": f32([1, 1])})
    assert_array_equal(session.run({"row": 0})["before"], [-2, -3])


def test_carried_state_may_grow(device):
    graph = "(float[1] new, float[T] past) => (float[U] present) { present = Concat<axis = 0>(past, new) }"
    session = load(graph, device=device).session()
    session.carry("present", "past", initial=f32([]))
    for step in range(100):
        assert session.run({"new": step}) == {}
    assert_array_equal(session.state("past"), np.arange(100))


def test_reset_restores_the_initial_state_and_keeps_bindings(device):
    session, buffer = accumulator(device), np.zeros(2, np.float32)
    session.carry("next", "total", initial=f32([3, 4]))
    session.bind_input("row", 1)
    session.bind_output("before", buffer)
    for _ in range(2):
        for _ in range(3):
            session.run()
        assert_array_equal(buffer, [-23, -44])
        session.reset()


def test_a_failed_run_leaves_the_state(device):
    session = accumulator(device)
    session.carry("next", "total")
    for _ in range(3):
        session.run({"row": 0})
    with pytest.raises(runnel.InvalidArgumentError, match="Gather"):
        session.run({"row": 2, "total": f32([9, 9])})
    assert_array_equal(session.run({"row": 0})["before"], [-3, -6])


def test_sessions_of_one_model_share_no_state(device):
    model = load("(float[1] x) => (float[1] y) { y = Add(x, x) }", device=device)
    first, second = model.session(), model.session()
    for session in (first, second):
        session.carry("y", "x", initial=1)
    first.run()
    assert_array_equal([first.state("x"), second.state("x")], [[2], [1]])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda session: session.carry("next", "row"), "takes int64"),
        (lambda session: session.carry("next", "total", f32([1])), "wrong shape"),
        (lambda session: session.carry("after", "total"), 'no output named "after"'),
        (lambda session: session.state("total"), "not carried"),
    ],
)
def test_bad_carries(misuse, message):
    with pytest.raises(runnel.InvalidArgumentError, match=message):
        misuse(accumulator("cpu"))
