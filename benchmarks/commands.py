"""Times each command as a user runs it, and each asset, on the demo's archive, the real one and a tenfold one."""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tabulate import tabulate

from benchmarks.versions import NOW, Version

ARCHIVES = ("demo", "real", "tenfold")
SEASON, ROUND, NEXT_ROUND = ("--season", "2025-26"), ("--round", "2026-01-10"), ("--round", "2026-01-17")
# Training has a benchmark of its own. Cut short, it lets everything else show.
SHORT = {"base": "default", "epochs": 15, "tuning_steps": 50}
TARGET, COUNTY = "wk inc flu hosp", ("--county", "Travis, TX")
WRITE_COUNTIES = """import datetime, sys
from chromantis_assets.simulation.counties import simulated_counties
simulated_counties(datetime.date(2026, 8, 29), int(sys.argv[1])).to_csv(sys.argv[2], index=False)"""


def write_short_training(version: Version, home: Path) -> tuple[Path, Path]:
    """Write a recipe with that version's short training, and a study of two views of it. Returns their files."""
    fields = version.python("-c", "import json, benchmarks.commands as own; print(json.dumps(own.SHORT))").output
    recipe, study = home / "short.toml", home / "views.toml"
    home.mkdir(exist_ok=True)
    lines = "".join(f"{name} = {json.dumps(value)}\n" for name, value in json.loads(fields).items())
    recipe.write_text(lines)
    views = (f'[recipes.{view}]\n{lines}forecast_view = "{view}"\n' for view in ("raw", "corrected"))
    study.write_text(f'seasons = ["{SEASON[1]}"]\nseeds = 2\n{"".join(views)}')
    return recipe, study


def commands(home: Path, mirror: Path, *, is_large: bool) -> Iterator[tuple[str, tuple[object, ...]]]:
    """Each timed command's label and arguments, in an order in which each finds what it needs."""
    out, (recipe, study) = home / "out", write_short_training(NOW, home)
    short = ("--recipe", recipe, "--seeds", 2)
    for again in ("", ", repeated"):
        yield f"ingest{again}", ("ingest", "--mirror", mirror)
    yield "as-of", ("as-of", TARGET, *ROUND)
    for again in ("", ", repeated"):
        yield f"backtest{again}", ("backtest", *SEASON, *short, "--out", out)
    yield "study of two views of those fits", ("study", study)
    yield "score", ("score", out)
    yield "validate", ("validate", max((out / "flusight").rglob("*.csv")), "--hub", "flusight")
    yield "report", ("report", "--out", home / "report")
    yield "release create", ("release", "create", *ROUND, *short)
    yield "forecast", ("forecast", *ROUND, "--out", home / "week")
    yield "reproduce", ("reproduce", *ROUND)
    yield "nowcast", ("nowcast", TARGET, *ROUND)
    yield "the next round's forecast", ("forecast", *NEXT_ROUND, "--out", home / "week")
    yield "explain", ("explain", TARGET, "--location", "US", *NEXT_ROUND)
    yield "status --verify", ("status", "--verify")
    if not is_large:
        yield "drill", ("drill",)
    yield "prune", ("prune",)
    yield "prune --all --yes", ("prune", "--all", "--yes")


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
            NOW.helper("archives", archive, mirror, home)
        steps = commands(home, mirror, is_large=archive == "tenfold")
        by_command[archive] = {label: str(NOW.chromantis(home, *own)) for label, own in steps}
        by_asset[archive] = json.loads(NOW.helper("assets", home))
    print_table("command, with short training", by_command)
    print_table("asset, at its longest", by_asset)


def with_full_training(folder: Path, real: Path) -> None:
    """Print the times of the commands as a user first meets them, with the default recipe's whole training."""
    home, counties = folder / "full", folder / "counties"
    NOW.chromantis(home, "ingest", "--mirror", real)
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
        "command", {"as it comes": {label: str(NOW.chromantis(own, *rest)) for label, (own, rest) in steps.items()}}
    )
    print(NOW.helper("notebook", json.dumps(SHORT)))


def setting_up(folder: Path, real: Path) -> None:
    """Print the times of the commands that set a home up: for other hubs, and for tables of two sizes."""
    times = {}
    for hub, bundle, more in (
        ("metrocast", "metrocast", ()),
        ("respicast", "respicast", ()),
        ("nssp", "covid", COUNTY),
    ):
        url = real / "hubs" / f"{bundle}.bundle"
        times[f"join {hub}"] = NOW.chromantis(folder / hub, "join", hub, "--url", url, *more)
        times[f"ingest of {hub}"] = NOW.chromantis(folder / hub, "ingest", "--mirror", real)
    for count in (100, 3000):
        NOW.python("-c", WRITE_COUNTIES, count, table := folder / f"counties-{count}.csv")
        times[f"init, {count} counties"] = NOW.chromantis(folder / f"init-{count}", "init", table)
        times[f"ingest of {count} counties"] = NOW.chromantis(folder / f"init-{count}", "ingest")
    print_table("command", {"in a new home": {label: str(run) for label, run in times.items()}})


def main() -> None:
    """Print the hardware, and then the tables that `--only` asks for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mirror", type=Path, help="of the real archives")
    parser.add_argument("--only", nargs="+", choices=[*ARCHIVES, "setup", "full"], default=[*ARCHIVES, "setup", "full"])
    arguments = parser.parse_args()
    NOW.compile()
    print(NOW.helper("hardware"))
    with tempfile.TemporaryDirectory() as scratch:
        if archives := [archive for archive in ARCHIVES if archive in arguments.only]:
            compare_archives(Path(scratch), arguments.mirror.resolve(), archives)
        if "setup" in arguments.only:
            setting_up(Path(scratch), arguments.mirror.resolve())
        if "full" in arguments.only:
            with_full_training(Path(scratch), arguments.mirror.resolve())


if __name__ == "__main__":
    main()
