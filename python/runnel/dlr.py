"""Runnel's libdlr.so.

`python -m runnel.dlr` prints its path. `python -m runnel.dlr FOLDER` puts it into a model's folder, where the `dlr`
package looks first.
"""

import argparse
import os
import shutil
from pathlib import Path

from runnel import _native

LIBRARY = Path(_native.__file__).with_name("libdlr.so")


def install(folder: str | os.PathLike[str]) -> Path:
    """Copies the library and those that it needs into `folder`, and gives the copy's path."""
    for source in [*LIBRARY.parent.glob("lib*.so.*"), LIBRARY]:
        # Writing into a library would crash the processes that have it open.
        staged = Path(folder, f".{source.name}.{os.getpid()}")
        shutil.copy(source, staged)
        staged.replace(Path(folder, source.name))
    return Path(folder, LIBRARY.name)


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m runnel.dlr", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, metavar="FOLDER")
    folder = parser.parse_args().folder
    if folder is not None and not folder.is_dir():
        parser.error(f"{folder} is not a folder")
    try:
        print(LIBRARY if folder is None else install(folder))
    except OSError as error:
        parser.error(str(error))


if __name__ == "__main__":
    _main()
