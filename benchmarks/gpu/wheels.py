"""The few packages that the check needs and a machine with PyTorch may lack. They travel with the working tree.

This file runs before they are there, so it imports only the standard library.
"""

import argparse
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "wheels"
EXPECTED = ("torch", "numpy", "scipy", "safetensors")  # too large to carry, or part of any PyTorch machine
CARRIED = (
    "annotated_types", "epiweeks", "lightgbm", "narwhals", "pydantic", "pydantic_core", "typing_extensions",
    "typing_inspection",
)  # fmt: skip
PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
GLIBC_VERSIONS = (17, 24, 27, 28)


def fetch(pythons: list[str], processor: str) -> None:
    """Download the locked versions, for each of those versions of Python on Linux."""
    platforms = [f"--platform=manylinux_2_{version}_{processor}" for version in GLIBC_VERSIONS]
    options = ["--no-deps", "--only-binary=:all:", f"--constraint={ROOT / 'requirements.lock'}", f"--dest={FOLDER}"]
    for python in pythons:
        subprocess.run([*PIP, "download", *options, *platforms, f"--python-version={python}", *CARRIED], check=True)


def supply(folder: Path) -> None:
    """If any carried package is missing, install all into the folder, for this process and those that it starts."""
    if lacking := [name for name in EXPECTED if not find_spec(name)]:
        sys.exit(f"{sys.executable} lacks {', '.join(lacking)}. Install that, or name another Python with PYTHON=.")
    if not (lacking := [name for name in CARRIED if not find_spec(name)]):
        return
    options = ["--no-index", "--no-deps", "--no-compile", f"--find-links={FOLDER}", f"--target={folder}"]
    if not FOLDER.is_dir() or subprocess.run([*PIP, "install", *options, *CARRIED]).returncode:
        version = "{}.{}".format(*sys.version_info)
        sys.exit(
            f"{sys.executable} lacks {', '.join(lacking)}, and {FOLDER} cannot supply that. On a machine with a "
            f"network, run `make gpu-wheels WHEELS_FOR='--python {version} --processor {os.uname().machine}'`, "
            "and copy that folder here with the working tree."
        )
    sys.path.insert(0, str(folder))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Download the packages that `make gpu-check` may need offline.")
    parser.add_argument("--python", nargs="+", default=["3.11", "3.12", "3.13"])
    parser.add_argument("--processor", default="x86_64")
    arguments = parser.parse_args()
    fetch(arguments.python, arguments.processor)
