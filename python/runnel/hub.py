"""Models on the Hugging Face Hub. This needs `pip install "runnel-infer[hub]"`."""

import os
import re
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from runnel import _native
from runnel.errors import FileError, InvalidArgumentError, UnsupportedError

_PREFIX = "hf://"
_ADDRESS = re.compile(rf"{_PREFIX}(?P<repo>[^/@]+/[^/@]+)(?:@(?P<revision>[^/]+))?/(?P<file>.+)")


def resolve(source: str) -> str:
    """The local path for `hf://OWNER/REPO[@REVISION]/FILE`, which is downloaded unless huggingface_hub's cache has it.

    A model's external data comes with it. Any other path stays as it is.
    """
    return os.fspath(_download(source)) if source.startswith(_PREFIX) else source


def _download(address: str) -> Path:
    parts = _ADDRESS.fullmatch(address)
    if parts is None:
        raise InvalidArgumentError(f'"{address}" is not of the form {_PREFIX}OWNER/REPO/FILE')
    try:
        import huggingface_hub
    except ImportError as error:
        raise UnsupportedError(f'{_PREFIX} needs huggingface_hub: pip install "runnel-infer[hub]"') from error

    def fetch(file: PurePosixPath) -> Path:
        revision = parts["revision"] and unquote(parts["revision"])
        try:
            return Path(huggingface_hub.hf_hub_download(parts["repo"], str(file), revision=revision))
        except Exception as error:  # The hub's errors and those of its HTTP client share no other base.
            raise FileError(f'cannot download "{file}" from {_PREFIX}{parts["repo"]}: {error}') from error

    model = PurePosixPath(parts["file"])
    path = fetch(model)
    for location in map(PurePosixPath, _native.read_onnx_header(path)["external_files"]):
        if not location.is_absolute() and ".." not in location.parts:  # Loading refuses the others.
            fetch(model.parent / location)
    return path
