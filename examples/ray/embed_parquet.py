"""Embeds the text column of Parquet files on Ray, with MiniLM.

pip install "runnel-infer[hub,ray]" "tokenizers>=1"
python embed_parquet.py reviews.parquet embedded/ --column text
"""

import argparse

import numpy as np
import ray
from tokenizers import Padding, Tokenizer, Truncation

import runnel.hub
import runnel.ray
from runnel.ray import Column

REPOSITORY = "hf://Xenova/all-MiniLM-L6-v2"
LONGEST_TEXT = 256  # In tokens, as the model was trained.


class Embedder:
    """Tokenizing and pooling stay in the model's worker, so that only texts and embeddings cross the cluster."""

    def __init__(self, column: str, model: str, tokenizer: str) -> None:
        self.column = column
        self.predictor = runnel.ray.Predictor(model)
        self.tokenizer = Tokenizer.from_file(runnel.hub.resolve(tokenizer)).compile()

    def __call__(self, batch: dict[str, Column]) -> dict[str, Column]:
        texts = [text if isinstance(text, str) else "" for text in batch[self.column]]  # Nulls count as empty.
        encoded = self.tokenizer.encode_batch(texts, padding=Padding(), truncation=Truncation(LONGEST_TEXT))
        mask = np.array([row.attention_mask for row in encoded])
        tokens = {
            "input_ids": np.array([row.ids for row in encoded]),
            "token_type_ids": np.array([row.type_ids for row in encoded]),
            "attention_mask": mask,
        }
        states = self.predictor(tokens)["last_hidden_state"]
        pooled = (states * mask[..., None].astype(np.float32)).sum(axis=1)
        return {**batch, "embedding": pooled / np.linalg.norm(pooled, axis=1, keepdims=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description="Add an `embedding` column to Parquet files.")
    parser.add_argument("source", help="a Parquet file, or a folder of them")
    parser.add_argument("destination", help="a folder for the result")
    parser.add_argument("--column", default="text")
    parser.add_argument("--model", default=f"{REPOSITORY}/onnx/model.onnx")
    parser.add_argument("--tokenizer", default=f"{REPOSITORY}/tokenizer.json")
    options = parser.parse_args()

    dataset = ray.data.read_parquet(options.source)
    settings = (options.column, options.model, options.tokenizer)
    embedded = dataset.map_batches(Embedder, fn_constructor_args=settings, batch_size=32, num_cpus=1)
    embedded.write_parquet(options.destination)


if __name__ == "__main__":
    main()
