"""Running a version of Chromantis in processes of its own, and measuring them.

This module imports nothing large, because a child's peak memory starts from its parent's.
"""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
COMMAND = ("-m", "chromantis_assets")


@dataclass(frozen=True)
class Run:
    """What one process took, or several in a row, and what the last printed."""

    seconds: float
    gigabytes: float  # at the peak
    output: str = ""

    def __add__(self, later: "Run") -> "Run":
        return Run(self.seconds + later.seconds, max(self.gigabytes, later.gigabytes), later.output)

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 1 else 1 if self.seconds < 10 else 0}f} s, {self.gigabytes:.1f} GB"


@dataclass(frozen=True)
class Version:
    """A folder with the source of one version. All versions use the installed libraries."""

    name: str
    source: Path = ROOT

    @classmethod
    def of_commit(cls, commit: str, folder: Path) -> "Version":
        """That commit of this repository, unpacked into the folder."""
        archive = subprocess.run(["git", "-C", ROOT, "archive", commit], stdout=subprocess.PIPE)
        if archive.returncode:
            sys.exit(f"The commit {commit} is not in this clone. Fetch its whole history, or pass --alone.")
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        return cls(commit, folder)

    def compile(self) -> None:
        """Write its bytecode, as an installation does."""
        for package in ("chromantis_models", "chromantis_assets"):
            compileall.compile_dir(self.source / package, quiet=1)

    def python(self, *arguments: object, home: Path | None = None) -> Run:
        """Run Python on this version's code. Raises Failure, with its messages, if it fails."""
        command = [sys.executable, *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(self.source)} | ({"CHROMANTIS_HOME": str(home)} if home else {})
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
            start = time.perf_counter()
            child = subprocess.Popen(
                command, cwd=self.source, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=messages
            )
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
            output.seek(0)
            messages.seek(0)
            if status:
                raise Failure(f"{self.name}: {command} failed:\n{output.read()}{messages.read()}")
            return Run(seconds, usage.ru_maxrss / 1e6, output.read())

    def chromantis(self, home: Path, *arguments: object) -> Run:
        """Run a command on a home, and log its time."""
        run = self.python(*COMMAND, *arguments, home=home)
        print(f"  {self.name}: {arguments[0]} {run}", file=sys.stderr, flush=True)
        return run

    def helper(self, module: str, *arguments: object) -> str:
        """The output of one of this version's benchmark modules."""
        return self.python("-m", f"benchmarks.{module}", *arguments).output


class Failure(SystemExit):
    """A measured process failed."""


NOW = Version("now")
