"""Run by test_ray.py: starts a cluster, gives it two jobs, and writes what came of them to report.json."""

import json
import os
import runpy
import signal
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx.parser
import pyarrow as pa
import pyarrow.parquet as pq
import ray
import tokenizers

import runnel.ray

FOLDER, EXAMPLES = map(Path, sys.argv[1:])


def save_lookup(path, inputs, output, table):
    """A model that gives the rows of a table for the indices in its first input."""
    text = f"m ({inputs}) => (float[] {output}) {{ {output} = Gather(table, {inputs.split()[1].rstrip(',')}) }}"
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]> ' + text)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(table, np.float32), "table"))
    onnx.save(model, path)
    return path


class Watched(runnel.ray.Predictor):
    """Notes each load, and kills its own process the first time that any worker gets row 120."""

    def __init__(self, path):
        super().__init__(path)
        with (FOLDER / "loads").open("a") as loads:
            print(os.getpid(), file=loads)

    def __call__(self, batch):
        result = super().__call__(batch)
        if 120 in batch["id"] and not (FOLDER / "killed").exists():
            (FOLDER / "killed").write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if ".runnel" in line}
        facts = {"worker": os.getpid(), "threads": self.model.threads, "mapped": " ".join(mapped)}
        return result | {name: np.full(len(batch["id"]), fact) for name, fact in facts.items()}


def look_up_rows():
    model = save_lookup(FOLDER / "large.onnx", "int64[N] id", "y", np.arange(1 << 23))
    dataset = ray.data.from_arrow([pa.table({"id": ids}) for ids in np.arange(240).reshape(12, -1)]).map_batches(
        Watched, fn_constructor_args=(model,), batch_size=10, num_cpus=2, compute=ray.data.ActorPoolStrategy(size=2)
    )
    return [{name: np.asarray(value).item() for name, value in row.items()} for row in dataset.take_all()]


def run_the_example():
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({"[PAD]": 0, "east": 1, "north": 2}, unk_token="[PAD]")
    )
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(FOLDER / "tokenizer.json"))
    inputs = "int64[N,L] input_ids, int64[N,L] attention_mask, int64[N,L] token_type_ids"
    model = save_lookup(FOLDER / "words.onnx", inputs, "last_hidden_state", [[9, 9], [1, 0], [0, 1]])
    pq.write_table(pa.table({"id": [0, 1, 2], "text": ["east", "north", "east north east"]}), FOLDER / "in.parquet")

    arguments = [FOLDER / "in.parquet", FOLDER / "out", "--model", model, "--tokenizer", FOLDER / "tokenizer.json"]
    sys.argv[1:] = map(str, arguments)
    runpy.run_path(str(EXAMPLES / "embed_parquet.py"), run_name="__main__")
    return np.array(pq.read_table(FOLDER / "out").sort_by("id")["embedding"].to_pylist()).tolist()


# Ray puts sockets in its folder, whose paths must be short.
with tempfile.TemporaryDirectory() as session:
    settings = {"num_cpus": 5, "num_gpus": 0, "object_store_memory": 100 << 20, "include_dashboard": False}
    with ray.init("local", _temp_dir=session, **settings) as cluster:
        report = {"address": cluster.address_info["address"], "rows": look_up_rows(), "embeddings": run_the_example()}
report["loads"] = (FOLDER / "loads").read_text().split()
report["killed"] = (FOLDER / "killed").read_text()
(FOLDER / "report.json").write_text(json.dumps(report))
