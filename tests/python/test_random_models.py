"""RUNNEL_RANDOM_GRAPHS sets how many models to try, and RUNNEL_FIRST_SEED where to start."""

import os

import onnx.printer
import pytest
from numpy.testing import assert_allclose

import runnel
from random_models import DRAWS, RandomModel, magnitude

FIRST_SEED = int(os.environ.get("RUNNEL_FIRST_SEED", "0"))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("RUNNEL_RANDOM_GRAPHS", "50")))
SPLITS_AN_AXIS_OF_LONG_EXPRESSION = 6048


@pytest.mark.parametrize("seed", sorted({*SEEDS, SPLITS_AN_AXIS_OF_LONG_EXPRESSION}))
def test_a_random_model_gives_onnxruntimes_results(seed):
    random = RandomModel(seed)
    proto = random.model()
    print(*map(onnx.printer.to_text, proto.graph.node), sep="\n")
    for device in ("reference", "cpu"):
        model = runnel.load(proto.SerializeToString(), device=device, threads=1 + seed % 2)
        for draw in [*range(DRAWS), 0]:
            found = model.run(random.draw(draw, [info.name for info in proto.graph.input]))
            for name, expected in random.draw(draw, random.outputs).items():
                where = f"{name} on {device}, in draw {draw}"
                assert_allclose(found[name], expected, 0, 1e-4 * magnitude(expected), err_msg=where, strict=True)
