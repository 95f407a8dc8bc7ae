"""Threads, time and memory."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import runnel
from support import COUNT, DIGITS, DOUBLE, f32, load, run_python, save

ENDLESS = [2**62, f32([0])]
MEGABYTE = 1 << 20


def digit_batches(sizes):
    random = np.random.default_rng(0)
    return [random.random((size, 1, 28, 28), np.float32) for size in sizes]


@contextmanager
def endless_run(runner):
    """Keeps a model or session running on another thread, and checks that cancelling stops it."""
    cancel = runnel.CancelFlag()

    def run_once_admitted():
        while True:
            try:
                return runner.run(ENDLESS, cancel=cancel)
            except runnel.InvalidStateError:
                continue

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(run_once_admitted)
        try:
            yield
        finally:
            cancel.set()
        with pytest.raises(runnel.CancelledError):
            future.result()


def test_many_threads_run_one_model(device):
    model = runnel.load(DIGITS / "digits.onnx", device=device, threads=2)
    batches = digit_batches([1, 2, 3, 5])
    expected = [model.run(batch)["probabilities"] for batch in batches]
    start = threading.Barrier(4)

    def work(first):
        start.wait()
        for turn in range(first, first + 8):
            assert_array_equal(model.run(batches[turn % 4])["probabilities"], expected[turn % 4])
            if turn == 5:
                model.release_memory()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_the_thread_count_does_not_change_a_bit():
    (batch,) = digit_batches([16])
    one, two, three = (runnel.load(DIGITS / "digits.onnx", threads=n).run(batch)["probabilities"] for n in (1, 2, 3))
    assert one.tobytes() == two.tobytes() == three.tobytes()


def test_a_model_serves_others_during_a_run(device):
    model = load(COUNT, device=device)
    with endless_run(model):
        for turns in range(50):
            assert_array_equal(model.run([turns, f32([0])])["y"], [turns])


def test_a_session_refuses_a_second_thread(device):
    session = load(COUNT, device=device).session()

    def reset_until_refused():
        while True:
            session.reset()

    with endless_run(session), pytest.raises(runnel.InvalidStateError, match="another thread"):
        reset_until_refused()
    assert_array_equal(session.run([3, f32([0])])["y"], [3])


def test_a_cleared_flag_serves_again(device):
    model, cancel = load(COUNT, device=device), runnel.CancelFlag()
    cancel.set()
    with pytest.raises(runnel.CancelledError):
        model.run([3, f32([0])], cancel=cancel)
    cancel.clear()
    assert_array_equal(model.run([3, f32([0])], cancel=cancel)["y"], [3])


def test_timeout(device):
    model = load(COUNT, device=device)
    with pytest.raises(runnel.RunTimeoutError):
        model.run(ENDLESS, timeout=0.01)
    assert_array_equal(model.run([3, f32([0])], timeout=float("inf"))["y"], [3])


@pytest.mark.any_isa
@pytest.mark.parametrize("opened", [lambda model: model, runnel.Model.session], ids=["model", "session"])
def test_ctrl_c_stops_an_endless_loop(opened):
    runner = opened(load(COUNT))
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            runner.run(ENDLESS)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert_array_equal(runner.run([3, f32([0])])["y"], [3])


@pytest.mark.parametrize("timeout", [-1, float("nan")])
def test_a_timeout_must_be_a_time(timeout):
    with pytest.raises(runnel.InvalidArgumentError, match="timeout"):
        load(DOUBLE).run(f32([1]), timeout=timeout)


def test_the_memory_limit_covers_weights(device):
    with pytest.raises(runnel.OutOfMemoryError, match="memory limit"):
        runnel.load(DIGITS / "digits.onnx", device=device, memory_limit=10_000)


def test_the_memory_limit_covers_the_tables_of_a_resize(device):
    model = load(
        '(float[1] x, int64[1] n) => (float[?] y) { y = Resize(x, "", "", n) }',
        device=device,
        memory_limit=8 * MEGABYTE,
    )
    with pytest.raises(runnel.OutOfMemoryError):
        model.run([f32([1]), np.array([1 << 20])])


def test_the_memory_limit_covers_runs_and_the_model_stays_usable(device):
    graph = "(float[1] x, int64[1] size) => (float[N] y) { y = Expand(x, size) }"
    model = load(graph, device=device, memory_limit=8 * MEGABYTE)
    with pytest.raises(runnel.OutOfMemoryError, match="memory limit"):
        model.run([7, 4 * MEGABYTE])
    for _ in range(40):  # What a run frees counts no longer.
        assert_array_equal(model.run([7, MEGABYTE // 4])["y"][-2:], [7, 7])


def test_an_impossible_size_is_an_error_without_a_limit(device):
    model = load("(float[1] x, int64[1] size) => (float[N] y) { y = Expand(x, size) }", device=device)
    with pytest.raises(runnel.OutOfMemoryError):
        model.run([7, 2**50])


@pytest.mark.any_isa
def test_the_model_stays_usable_when_the_system_refuses_memory():
    code = """
import resource, sys, numpy, runnel
model = runnel.load(sys.argv[1], threads=2)
image = numpy.eye(28, dtype="f")[None, None]
expected = model.run(image)["probabilities"]
batch = numpy.repeat(image, 20_000, axis=0)
mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + (16 << 20), resource.RLIM_INFINITY))
try:
    model.run(batch)
except runnel.OutOfMemoryError:
    print((model.run(image)["probabilities"] == expected).all())
"""
    assert run_python(code, DIGITS / "digits.onnx").stdout == "True\n"


@pytest.mark.any_isa
@pytest.mark.parametrize(
    ("environment", "threads", "expected"),
    [
        ({"OMP_NUM_THREADS": "5"}, None, 5),
        ({"OMP_NUM_THREADS": "5", "RUNNEL_THREADS": "3"}, None, 3),
        ({"RUNNEL_THREADS": "3"}, 2, 2),
    ],
)
def test_where_the_thread_count_comes_from(monkeypatch, environment, threads, expected):
    monkeypatch.delenv("RUNNEL_THREADS", raising=False)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert load(DOUBLE, threads=threads).threads == expected


@pytest.mark.parametrize("limit", ["affinity", "option"])
def test_one_core_or_one_thread_starts_no_other(monkeypatch, limit):
    for name in ("RUNNEL_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    code = """
import os, sys, numpy, runnel
if sys.argv[2] == "affinity":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
mask, tasks = os.sched_getaffinity(0), os.listdir("/proc/self/task")
model = runnel.load(sys.argv[1], threads=1 if sys.argv[2] == "option" else None)
model.run(numpy.ones((32, 1, 28, 28), "f"))
print(model.threads, os.listdir("/proc/self/task") == tasks, os.sched_getaffinity(0) == mask)
"""
    result = run_python(code, DIGITS / "digits.onnx", limit)
    assert (result.stdout, result.stderr) == ("1 True True\n", "")


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_forked_child_has_working_threads():
    code = """
import os, signal, sys, numpy, runnel
session = runnel.load(sys.argv[1], threads=2).session()
batch = numpy.random.default_rng(0).random((64, 1, 28, 28), "f")
expected = session.run(batch)["probabilities"]
child = os.fork()
signal.alarm(120)
assert (session.run(batch)["probabilities"] == expected).all()
if child == 0:
    assert len(os.listdir("/proc/self/task")) > 1
    del session
    sys.exit(0)
print(os.waitpid(child, 0)[1])
"""
    assert run_python(code, DIGITS / "digits.onnx").stdout == "0\n"


@pytest.mark.any_isa
def test_fork_works_before_and_during_another_threads_runs():
    code = """
import os, signal, sys, threading, numpy, runnel
model = runnel.load(sys.argv[1], threads=2)
batch = numpy.random.default_rng(0).random((16, 1, 28, 28), "f")
expected = runnel.load(sys.argv[1], threads=1).run(batch)["probabilities"]
def status_of_child():
    if (child := os.fork()) == 0:
        signal.alarm(20)
        os._exit(int((model.run(batch)["probabilities"] != expected).any()))
    return os.waitpid(child, 0)[1]
def serve():
    while True:
        model.run(batch)
statuses = {status_of_child()}
threading.Thread(target=serve, daemon=True).start()
print(statuses | {status_of_child() for _ in range(30)})
"""
    assert run_python(code, DIGITS / "digits.onnx").stdout == "{0}\n"


@pytest.mark.any_isa
def test_fork_works_while_another_thread_prepares_a_first_run(tmp_path):
    """That run transforms the weights, which takes a while, and the child needs them too."""
    graph = """(float[1, 256, 28, 28] x) => (float[1, 256, 26, 26] y) <int64[4] shape = {256, 256, 3, 3}> {
        w = ConstantOfShape<value = float[1] {0.5}>(shape)  y = Conv(x, w)
    }"""
    code = """
import os, signal, sys, threading, time, numpy, runnel
x = numpy.ones((1, 256, 28, 28), "f")
def status_of_child(delay):
    model = runnel.load(sys.argv[1], threads=2)
    threading.Thread(target=model.run, args=[x]).start()
    time.sleep(delay)
    if (child := os.fork()) == 0:
        signal.alarm(20)
        os._exit(int(not numpy.allclose(model.run(x)["y"], 256 * 9 * 0.5, rtol=1e-4)))
    return os.waitpid(child, 0)[1]
print({status_of_child(delay) for delay in [0.0002, 0.0005, 0.001, 0.002]})
"""
    assert run_python(code, save(graph, tmp_path / "model.onnx")).stdout == "{0}\n"


@pytest.mark.parametrize("batch", [1, 64])
def test_python_exits_cleanly_while_daemon_threads_run(batch):
    code = """
import sys, threading, numpy, runnel
model, has_run = runnel.load(sys.argv[1], threads=2), threading.Event()
def serve():
    while True:
        model.run(numpy.ones((int(sys.argv[2]), 1, 28, 28), "f"))
        has_run.set()
for _ in range(3):
    threading.Thread(target=serve, daemon=True).start()
has_run.wait()
"""
    assert run_python(code, DIGITS / "digits.onnx", batch).stderr == ""
