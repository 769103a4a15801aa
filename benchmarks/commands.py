"""Times the commands as a user runs them, each in a process of its own, on a fresh home."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def timed(label: str, home: Path, *arguments: object) -> None:
    command = [sys.executable, "-m", "chromantis_assets", *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, env=os.environ | {"CHROMANTIS_HOME": str(home)}, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            output.seek(0)
            sys.exit(f"{label} failed:\n{output.read()}")
    print(f"{label:32} {seconds:8.2f} s {usage.ru_maxrss / 1e6:6.2f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mirror", type=Path)
    parser.add_argument("--home", type=Path, help="keep the results in this new home")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = arguments.home or Path(scratch, "home")
        out, backtest = home / "out", ("backtest", "--season", "2025-26", "--seeds", 10, "--out")
        timed("--help", home, "--help")
        timed("demo", home, "demo", "--out", Path(scratch, "demo"))
        timed("ingest", home, "ingest", "--mirror", arguments.mirror)
        timed("ingest, repeated", home, "ingest", "--mirror", arguments.mirror)
        timed("as-of", home, "as-of", "wk inc flu hosp", "--round", "2026-01-10")
        timed("backtest, ten seeds", home, *backtest, out)
        timed("backtest, repeated", home, *backtest, out)
        timed("score", home, "score", out)
        timed("validate", home, "validate", max((out / "flusight").rglob("*.csv")), "--hub", "flusight")
        timed("report", home, "report", "--out", Path(scratch, "report"))
    # Last, because a child's peak memory starts from its parent's, and torch is large.
    subprocess.run([sys.executable, "-m", "benchmarks.hardware"], check=True)


if __name__ == "__main__":
    main()
