"""Runs clang-tidy on the project's files in parallel, skipping those that passed before with the same content."""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("RUNNEL_CACHE") or "~/.cache/runnel").expanduser() / "tidy"
CLANG_TIDY = "clang-tidy-19"
SOURCE_FOLDERS = ["examples", "python", "src", "tests"]


@dataclass(frozen=True)
class Unit:
    """An entry of compile_commands.json."""

    file: Path
    directory: Path
    arguments: list[str]

    def project_files(self) -> list[Path]:
        """The source and the headers that it reaches, other than the system's."""
        output = self.arguments.index("-o")
        command = [*self.arguments[:output], *self.arguments[output + 2 :], "-MM"]
        rule = subprocess.run(command, cwd=self.directory, capture_output=True, text=True, check=True).stdout
        return [self.directory / name for name in shlex.split(rule.replace("\\\n", " "))[1:]]

    def digest(self) -> str:
        """Of all that decides the result, and the same in any checkout."""
        digest = hashlib.sha256(settings())
        digest.update(shlex.join(self.arguments).replace(str(ROOT), "").encode())
        for path in self.project_files():
            digest.update(path.read_bytes())
        return digest.hexdigest()


@cache
def settings() -> bytes:
    return subprocess.check_output([CLANG_TIDY, "--version"]) + (ROOT / ".clang-tidy").read_bytes()


def read_units(build: Path, within: list[Path]) -> list[Unit]:
    entries = json.loads((build / "compile_commands.json").read_bytes())
    units = (Unit(Path(entry["file"]), Path(entry["directory"]), shlex.split(entry["command"])) for entry in entries)
    return [unit for unit in units if any(unit.file.resolve().is_relative_to(path.resolve()) for path in within)]


def check(unit: Unit) -> bool:
    try:
        stamp = PASSED / unit.digest()
    except subprocess.CalledProcessError as error:
        print(error.stderr, flush=True)
        return False
    if stamp.exists():
        return True
    # GCC's warnings are checked when it builds; -w leaves out Clang's own. Clang lacks GCC's scheduling flags.
    flags = [flag for flag in unit.arguments[1:] if flag != str(unit.file) and not flag.startswith("-fsched")]
    command = [CLANG_TIDY, "--quiet", str(unit.file), "--", *flags, "-w"]
    result = subprocess.run(command, cwd=unit.directory, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a configured build folder")
    parser.add_argument("paths", type=Path, nargs="*", help="files or folders to check (default: all)")
    parser.add_argument("-j", "--jobs", type=int, default=os.cpu_count())
    options = parser.parse_intermixed_args()

    units = read_units(options.build, options.paths or [ROOT / folder for folder in SOURCE_FOLDERS])
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = sum(pool.map(check, units))
    print(f"clang-tidy: {passed} of {len(units)} files pass")
    return 0 if units and passed == len(units) else 1


if __name__ == "__main__":
    sys.exit(main())
