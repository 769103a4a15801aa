"""Times each command as a user runs it, and each asset, on the demo's archive, the real one and a tenfold one."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tabulate import tabulate

ARCHIVES = ("demo", "real", "tenfold")
SEASON, ROUND = ("--season", "2025-26"), ("--round", "2026-01-10")
# Training has a benchmark of its own. Cut short, it lets everything else show.
SHORT = {"base": "default", "epochs": 20, "boosting_rows": 20_000, "trees": 50}
COMMAND = ("-m", "chromantis_assets")


def timed(home: Path, *arguments: object) -> str:
    """A command's seconds and peak memory. This process stays small, as a child's peak starts from its parent's."""
    command, environment = [sys.executable, *map(str, arguments)], os.environ | {"CHROMANTIS_HOME": str(home)}
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, env=environment, stdout=output, stderr=output).pid, 0)
        seconds = time.perf_counter() - start
        if status:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read()}")
    result = f"{seconds:.{2 if seconds < 1 else 1 if seconds < 10 else 0}f} s, {usage.ru_maxrss / 1e6:.1f} GB"
    print(*command[1:4], result, file=sys.stderr, flush=True)
    return result


def commands(home: Path, mirror: Path) -> Iterator[tuple[str, tuple[object, ...]]]:
    """Each timed command's label and arguments, in an order in which each finds what it needs."""
    out, recipe, study = home / "out", home / "short.toml", home / "views.toml"
    home.mkdir(exist_ok=True)
    recipe.write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in SHORT.items()))
    views = (f'{view} = {{ base = "short", forecast_view = "{view}" }}\n' for view in ("raw", "corrected"))
    study.write_text(f'seasons = ["{SEASON[1]}"]\nseeds = 2\n[recipes]\n{"".join(views)}')
    short = ("--recipe", recipe, "--seeds", 2)
    for again in ("", ", repeated"):
        yield f"ingest{again}", ("ingest", "--mirror", mirror)
    yield "as-of", ("as-of", "wk inc flu hosp", *ROUND)
    for again in ("", ", repeated"):
        yield f"backtest{again}", ("backtest", *SEASON, *short, "--out", out)
    yield "study of two views of those fits", ("study", study)
    yield "score", ("score", out)
    yield "validate", ("validate", max((out / "flusight").rglob("*.csv")), "--hub", "flusight")
    yield "report", ("report", "--out", home / "report")
    yield "release create", ("release", "create", *ROUND, *short)
    yield "forecast", ("forecast", *ROUND, "--out", home / "week")
    yield "reproduce", ("reproduce", *ROUND)
    yield "status --verify", ("status", "--verify")


def helper(module: str, *arguments: object) -> str:
    """The output of another benchmark module, run in a process of its own so that this one stays small."""
    command = [sys.executable, "-m", f"benchmarks.{module}", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def print_table(first: str, columns: dict[str, dict[str, str]]) -> None:
    """Print columns of timings, each by its row's label, as Markdown under the first heading."""
    labels = dict.fromkeys(label for column in columns.values() for label in column)
    rows = [[label, *(column.get(label) for column in columns.values())] for label in labels]
    print(tabulate(rows, [first, *columns], "github"), end="\n\n", flush=True)


def compare_archives(folder: Path, real: Path, archives: list[str]) -> None:
    """Print the time of each command and asset on each archive, with training cut short."""
    by_command, by_asset = {}, {}
    for archive in archives:
        home, mirror = folder / archive, real if archive == "real" else folder / f"{archive}-mirror"
        if archive != "real":
            helper("archives", archive, mirror, home)
        by_command[archive] = {label: timed(home, *COMMAND, *own) for label, own in commands(home, mirror)}
        by_asset[archive] = json.loads(helper("assets", home))
    print_table("command, with short training", by_command)
    print_table("asset, at its longest", by_asset)


def with_full_training(folder: Path, real: Path) -> None:
    """Print the times of the commands as a user first meets them, with the default recipe's whole training."""
    home, counties = folder / "full", folder / "counties"
    timed(home, *COMMAND, "ingest", "--mirror", real)
    brief = home / "brief.toml"
    brief.write_text('base = "network"\nepochs = 1\n')
    many_seeds = ["backtest", *SEASON, "--recipe", brief, "--seeds", 500, "--out", home / "many"]
    steps: dict[str, tuple[Path, list[object]]] = {
        "--help": (home, ["--help"]),
        "demo": (home, ["demo", "--out", folder / "simulated"]),
        "backtest --seeds 10": (home, ["backtest", *SEASON, "--seeds", 10, "--out", home / "out"]),
        "backtest --seeds 500, one epoch of network": (home, many_seeds),
        "example": (counties, ["example", counties]),
        "its ingest": (counties, ["ingest"]),
        "its first forecast": (counties, ["forecast", "--out", counties / "out"]),
        "its next forecast": (counties, ["forecast", "--out", counties / "out"]),
    }
    print_table(
        "command", {"as it comes": {label: timed(own, *COMMAND, *rest) for label, (own, rest) in steps.items()}}
    )
    print(helper("notebook", json.dumps(SHORT)))


def main() -> None:
    """Print the hardware, and then the tables that `--only` asks for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mirror", type=Path, help="of the real archives")
    parser.add_argument("--only", nargs="+", choices=[*ARCHIVES, "full"], default=[*ARCHIVES, "full"])
    arguments = parser.parse_args()
    print(helper("hardware"))
    with tempfile.TemporaryDirectory() as scratch:
        if archives := [archive for archive in ARCHIVES if archive in arguments.only]:
            compare_archives(Path(scratch), arguments.mirror.resolve(), archives)
        if "full" in arguments.only:
            with_full_training(Path(scratch), arguments.mirror.resolve())


if __name__ == "__main__":
    main()
