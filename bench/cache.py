"""The folder, outside the repository, that holds downloaded and exported models."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

Writer = Callable[[Path], None]


def models_folder() -> Path:
    return Path(os.environ.get("RUNNEL_CACHE") or "~/.cache/runnel").expanduser() / "models"


def cached(filename: str, write: Writer) -> Path:
    """The path of a cached file, made by `write` if absent. No reader ever sees a half-written file."""
    path = models_folder() / filename
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        # Staged beside its target, because a rename is atomic only within one file system.
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as staging:
            staged = Path(staging) / path.name
            write(staged)
            staged.replace(path)
    return path


def download(repository: str, filename: str) -> Writer:
    """A writer that copies one file from a Hugging Face repository."""

    def write(path: Path) -> None:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(repository, filename), path)

    return write
