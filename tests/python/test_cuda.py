"""The CUDA device on a GPU. Tests that need cuBLASLt or cuDNN have "large" in their names."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import runnel
from cuda_cases import CASES, LIBRARY_CASES, case
from support import load

pytestmark = [pytest.mark.any_isa, pytest.mark.gpu]

# In relative L2. TF32 would give about 3e-4; float16 operands give that much in each product.
TOLERANCE = {"full": 1e-5, "fast": 3e-3}


def assert_close(actual, expected, tolerance):
    assert actual.keys() == expected.keys()
    for name, wanted in expected.items():
        found = actual[name]
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), name
        if wanted.dtype.kind == "f":
            error = np.linalg.norm(found.astype(float) - wanted)
            assert error <= tolerance * np.linalg.norm(wanted.astype(float)), name
        else:
            np.testing.assert_array_equal(found, wanted, name)


load_on_gpu = partial(load, device="cuda")


@pytest.mark.parametrize("example", CASES + LIBRARY_CASES, ids=lambda example: example.name)
def test_matches_the_reference(example):
    """A session's first run launches kernel by kernel, and later ones launch a graph."""
    reference = runnel.load(example.model(), device="cpu" if example in LIBRARY_CASES else "reference")
    expected = [reference.run(example.feeds(seed)) for seed in (0, 1)]
    for precision, tolerance in TOLERANCE.items():
        session = runnel.load(example.model(), device="cuda", precision=precision).session()
        results = [session.run(example.feeds(seed)) for seed in (0, 1, 0)]
        assert_close(results[0], expected[0], tolerance)
        assert_close(results[1], expected[1], tolerance)
        assert_close(results[2], results[0], 0)


def test_sizes_change_between_runs():
    text = """(float[N, 40] x, float[40, K] w) => (y) {
                  p = MatMul(x, w) n = Size(p) s = Cast <to = 1> (n) d = Div(p, s) y = Softmax(d) }"""
    session, reference = load_on_gpu(text).session(), load(text, device="reference")
    random = np.random.default_rng(0)
    for rows, columns in [(3, 8), (3, 8), (90, 133), (3, 8), (0, 8), (90, 133), (90, 133), (3, 8)]:
        inputs = [random.standard_normal(shape, np.float32) for shape in [(rows, 40), (40, columns)]]
        assert_close(session.run(inputs), reference.run(inputs), 1e-5)


@pytest.mark.parametrize(
    ("body", "message"),
    [("y = Gather(x, i)", "the index 77 is outside an axis of size 50"), ("y = Div(x, i)", "divided by zero")],
)
def test_a_bad_value_is_an_error_that_the_session_survives(body, message):
    session = load_on_gpu(f"(int64[50] x, int64[50] i) => (y) {{ {body} }}").session()
    x, good = np.arange(50), np.ones(50, np.int64)
    for _ in range(2):
        with pytest.raises(runnel.InvalidArgumentError, match=message):
            session.run([x, np.array([1] * 48 + [0, 77])])
        assert session.run([x, good])["y"][1] == 1


@pytest.mark.parametrize("rows", [pytest.param(8, id="small"), pytest.param(4096, id="large")])
def test_nan_stays_in_its_row(rows):
    example = case("", "p = MatMul(x, w) r = Relu(p) y = MatMul(r, w)", {"w": (1024, 1024)}, x=(rows, 1024))
    x = example.feeds()["x"]
    x[5, 3] = np.nan
    y = runnel.load(example.model(), device="cuda").run(x)["y"]
    assert np.flatnonzero(np.isnan(y).any(axis=1)).tolist() == [5]


def test_threads_share_a_model():
    example = next(example for example in CASES if example.name == "grouped")
    model = runnel.load(example.model(), device="cuda")
    expected = [model.run(example.feeds(seed)) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for run, result in enumerate(pool.map(lambda run: model.run(example.feeds(run % 4)), range(64))):
            assert_close(result, expected[run % 4], 0)


def test_a_carried_cache_grows():
    text = """(float[2, T, 8] past, float[2, 1, 8] new) => (present, y) {
                  present = Concat <axis = 1> (past, new) y = ReduceSum <keepdims = 0> (present) }"""
    session = load_on_gpu(text).session()
    session.carry("present", "past", initial=np.zeros((2, 0, 8), np.float32))
    for _ in range(2):
        totals = [session.run({"new": np.full((2, 1, 8), step, np.float32)})["y"] for step in range(100)]
        np.testing.assert_array_equal(totals, 16 * np.arange(100).cumsum())
        np.testing.assert_array_equal(session.state("past")[1, :, 7], np.arange(100))
        session.reset()


def test_a_carried_cache_is_not_copied_at_each_step():
    """The first run takes 8 steps for its input and 8 for its result. Then a block of 18 fits, but no second one."""
    text = "(float[2, T, 4096] past, float[2, S, 4096] new) => (present) { present = Concat <axis = 1> (past, new) }"
    step = np.ones((2, 1, 4096), np.float32)
    session = load_on_gpu(text, memory_limit=35 * step.nbytes).session()
    session.carry("present", "past", initial=step[:, :0])
    session.run({"new": step.repeat(8, axis=1)})
    for _ in range(10):
        session.run({"new": step})
    with pytest.raises(runnel.OutOfMemoryError, match="on the GPU"):
        session.run({"new": step})


def test_a_growing_cache_may_be_lengthened_twice_and_read_by_the_cpu():
    text = """(float[2, T, 8] past, float[2, 1, 8] new) => (present, other, sums) <int64 one = {1}> {
                  present = Concat <axis = 1> (past, new)
                  n = Neg(new) other = Concat <axis = 1> (past, n) sums = CumSum(other, one) }"""
    sessions = load_on_gpu(text).session(), load(text, device="reference").session()
    for session in sessions:
        session.carry("present", "past", initial=np.zeros((2, 0, 8), np.float32))
    for new in np.random.default_rng(0).standard_normal((12, 2, 1, 8), np.float32):
        assert_close(*(session.run({"new": new}) for session in sessions), 0)


def test_a_carried_state_of_fixed_size():
    """Its two buffers take turns, so runs switch between working in place and copying."""
    session = load_on_gpu("(float[64] old, float[64] x) => (new, y) { new = Add(old, x) y = Neg(new) }").session()
    session.carry("new", "old")
    for step in range(1, 9):
        assert (session.run({"x": np.ones(64, np.float32)})["y"] == -step).all()


def test_the_memory_limit_counts_the_gpus_memory():
    model = load_on_gpu("(float[N] x) => (y) { e = Exp(x) y = ReduceSum(e) }", memory_limit=1 << 20)
    with pytest.raises(runnel.OutOfMemoryError, match="on the GPU"):
        model.run(np.zeros(1 << 21, np.float32))
    assert model.run(np.zeros(100, np.float32))["y"] == 100


class TestWithPytorch:
    @pytest.fixture
    def torch(self):
        return pytest.importorskip("torch")

    def test_tensors_stay_on_the_gpu(self, torch):
        session = load_on_gpu(
            "(float[N] x) => (y, same, size) { y = Neg(x) same = Identity(x) size = Shape(x) }"
        ).session()
        buffers = {"y": torch.zeros(500).cuda(), "same": torch.zeros(500).cuda(), "size": torch.tensor([0]).cuda()}
        for name, buffer in buffers.items():
            session.bind_output(name, buffer)
        x = torch.arange(300.0).cuda()
        results = {name: torch.from_dlpack(result) for name, result in session.run(x).items()}
        assert all(results[name].data_ptr() == buffer.data_ptr() for name, buffer in buffers.items())
        assert torch.equal(results["y"], -x)
        assert torch.equal(results["same"], x)
        assert results["size"].tolist() == [300]

    def test_tensors_that_stay_move_and_are_not_aligned(self, torch):
        session = load_on_gpu("(float[512] x) => (y) { y = Neg(x) }").session()
        memory = torch.zeros(2048, device="cuda")
        for start in (0, 0, 0, 512, 512, 0, 1, 1, 0):
            memory.normal_()
            x, y = memory[start:][:512], memory[1024 + start :][:512]
            session.bind_output("y", y)
            session.run(x)
            assert torch.equal(y, -x)

    @pytest.mark.parametrize("has_own_stream", [False, True])
    def test_a_run_waits_for_its_input(self, torch, has_own_stream):
        model = load_on_gpu("(float[1000] x) => (y) { y = Neg(x) }")
        with torch.cuda.stream(torch.cuda.Stream() if has_own_stream else None):
            x = torch.zeros(1000, device="cuda")
            for value in (1, 2, 3):
                torch.cuda._sleep(50_000_000)
                assert (model.run(x.fill_(value))["y"] == -value).all()

    def test_unusable_tensors_are_errors(self, torch):
        text = "(float[N] x) => (y) { y = Neg(x) }"
        x = torch.zeros(600, device="cuda")
        with pytest.raises(runnel.InvalidArgumentError, match="must be contiguous"):
            load_on_gpu(text).run(x[::2])
        with pytest.raises(runnel.InvalidArgumentError, match="device cannot use"):
            load(text).run(x)
        session = load_on_gpu(text).session()
        session.bind_output("y", torch.zeros(5, device="cuda"))
        with pytest.raises(runnel.InvalidArgumentError, match="does not fit"):
            session.run(x)
