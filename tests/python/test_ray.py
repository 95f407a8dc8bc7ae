"""runnel.ray: the predictor alone, and then on a real cluster on loopback."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import runnel
import runnel.ray
from support import DOUBLE, ROOT, f32, identity, model_proto, run_process

pytestmark = pytest.mark.any_isa


def predict(graph, batch, **options):
    return runnel.ray.Predictor(model_proto(graph).SerializeToString(), **options)(batch)


def lists(*rows):
    """A column of lists, as Ray reads it from Parquet."""
    return np.fromiter(map(f32, rows), object)


def test_columns_feed_inputs_by_name_and_all_are_kept():
    result = predict(DOUBLE, {"id": np.array(["a", "b"]), "x": f32([1, 2])})
    assert {name: column.tolist() for name, column in result.items()} == {"id": ["a", "b"], "x": [1, 2], "y": [2, 4]}


@pytest.mark.parametrize(
    ("declared", "column", "expected"),
    [
        ("float[N, 2]", lists([1, 2], [3, 4]), [[1, 2], [3, 4]]),
        ("float[N, 1]", f32([1, 2]), [[1], [2]]),
        ("string[N]", np.array(["é", "b"], object), ["é", "b"]),
        ("float[N, L]", lists([1], [2, 3], [4]), [[1], [2, 3], [4]]),
        ("float[1, 2]", f32([[1, 2], [3, 4], [5, 6]]), [[1, 2], [3, 4], [5, 6]]),
        ("float[2]", f32([1, 2, 3, 4, 5]), [1, 2, 3, 4, 5]),
    ],
    ids=["lists", "single values", "strings", "ragged", "batches of one", "batches of two"],
)
def test_forms_of_columns_and_models(declared, column, expected):
    assert [np.asarray(row).tolist() for row in predict(identity(declared), {"x": column})["y"]] == expected


def test_a_classifiers_maps_become_a_column(test_models):
    predictor = runnel.ray.Predictor(test_models / "onnx" / "sklearn_random_forest_iris.onnx")
    result = predictor({predictor.model.inputs[0].name: f32([[5.1, 3.5, 1.4, 0.2], [6.7, 3.0, 5.2, 2.3]])})
    assert [max(row, key=row.get) for row in result["output_probability"]] == result["output_label"].tolist() == [0, 2]


@pytest.mark.parametrize(
    ("graph", "batch", "message"),
    [
        (DOUBLE, {"z": f32([1])}, r"takes \['x'\], but the columns are \['z'\]"),
        (DOUBLE, {"x": np.ones(1)}, "wrong type"),
        (DOUBLE, {"x": f32([1]), "y": f32([1])}, "would replace"),
        ("(float[N] x) => (float[1] y) { y = ReduceSum(x) }", {"x": f32([1, 2])}, "for 2 rows"),
    ],
)
def test_what_would_lose_data_is_refused(graph, batch, message):
    with pytest.raises(runnel.InvalidArgumentError, match=message):
        predict(graph, batch)


def run_cluster(home):
    """What ray_cluster.py saw."""
    # Without this file, Ray asks the cloud providers' metadata servers where it runs, even with usage statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    run_process(
        sys.executable,
        Path(__file__).with_name("ray_cluster.py"),
        home,
        ROOT / "examples" / "ray",
        HOME=home,
        RAY_USAGE_STATS_ENABLED=0,
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0,  # On any system, this keeps Ray on loopback.
        RAY_enable_worker_prestart=0,
        OMP_NUM_THREADS=1,  # Left alone, Ray would set it to the very count that the predictor should find.
        PYTHONPATH=Path(runnel.__file__).parents[1],
    )
    return json.loads((home / "report.json").read_text())


def test_on_a_cluster(tmp_path):
    """One cluster serves all of this, since starting one takes seconds."""
    report = run_cluster(tmp_path)
    rows, loads = report["rows"], report["loads"]
    assert report["address"].startswith("127.0.0.1:")

    # No row is lost or doubled. Each of two workers loads once, and so does the one that replaces the killed.
    assert sorted((row["id"], row["y"]) for row in rows) == [(index, index) for index in range(240)]
    assert report["killed"] in loads
    assert len(loads) == len(set(loads)) <= 3

    assert len({row["worker"] for row in rows}) >= 2
    assert {row["threads"] for row in rows} == {2}
    (mapped,) = {row["mapped"] for row in rows}
    assert mapped.endswith(".runnel")

    np.testing.assert_allclose(report["embeddings"], [[1, 0], [0, 1], [2 / 5**0.5, 1 / 5**0.5]], atol=1e-6)
