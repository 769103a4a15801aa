"""What a user waits for, in an earlier commit and now, side by side. Each row is printed as it finishes."""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from benchmarks.commands import COUNTY, ROUND, SEASON, write_short_training
from benchmarks.versions import NOW, ROOT, Failure, Run, Version

EARLIER_COMMIT = "3887776"
LAST_ROUND = date(2026, 5, 30)  # of the season
WEEK = timedelta(weeks=1)
Row = tuple[str, object, object]  # a label, and the two things that are compared: runs, megabytes or None


@dataclass(frozen=True, eq=False)
class Waits:
    """Each public method gives some rows of the table. Those that need the same work share it."""

    earlier: Version | None
    mirror: Path
    folder: Path
    tenfold_mirror: Path
    is_tiny: bool  # only to see that the benchmark runs: on the demo's archive, with next to no training

    def counties(self) -> Iterator[Row]:
        """The 100-county example."""
        yield "100 counties: `ingest` and the first `forecast`", *self._both(self._counties)

    def wednesday(self) -> Iterator[Row]:
        """A new home's first Wednesday, and what its forecast stores."""
        yield "A new home: `ingest` and `forecast`", *self._both(self._wednesday)
        yield "Stored by a forecast", *self._both(lambda own: _megabytes(self._home(own, "wednesday") / "submissions"))

    def backtest(self) -> Iterator[Row]:
        """A season's backtest, and what it stores with a release of the same fits."""
        yield "A season's `backtest`", *self._both(lambda own: self._backtest(own)[0])
        yield "Stored by that backtest and a release", *self._both(lambda own: self._backtest(own)[1])
        yield "The whole home after them", *self._both(lambda own: self._backtest(own)[2])

    def later_release(self) -> Iterator[Row]:
        """The same backtest after the releases of the week that follows the season."""

        def again(version: Version) -> Run:
            self._backtest(version)
            self._ingest(version, home := self._home(version, "backtest"), self._mirror_before(1))
            return self._run_backtest(version, home)

        earlier, now = self._both(again)
        yield "The same backtest after a later release", earlier, now
        yield "Now: the first backtest, and that one", self._backtest(NOW)[0], now

    def new_round(self) -> Iterator[Row]:
        """The same backtest after the releases that bring the season's last round."""

        def again(version: Version) -> Run:
            self._ingest(version, home := self._home(version, "round"), self._mirror_before(-1))
            if (fits := self._home(version, "backtest") / "models").exists():  # they only shorten the untimed run
                shutil.copytree(fits, home / "models")
            self._run_backtest(version, home)
            self._ingest(version, home, self._mirror_before(0))
            return self._run_backtest(version, home)

        earlier, now = self._both(again)
        yield "The same backtest after a release that adds a round", earlier, now
        yield "Now: the first backtest, and that one", self._backtest(NOW)[0], now

    def quick(self) -> Iterator[Row]:
        """The recipe `quick` against the default."""
        default, quick = self._backtest(NOW)[0], self._other_backtest("quick")
        yield "Now: the default's backtest, and that of `quick`", default, quick
        yield "Their composites", self._composite("default"), self._composite("quick")

    def chronos2(self) -> Iterator[Row]:
        """Chronos-2, which trains nothing, against the default. Fetch its weights beforehand, or that is timed too."""
        chronos = self._other_backtest("chronos2") if find_spec("chronos") else None
        yield "Now: the backtest of `chronos2`, and the default's", chronos, self._backtest(NOW)[0]

    def areas(self) -> Iterator[Row]:
        """The first forecast of NSSP's local areas, which the earlier commit could not read, against 100 counties."""
        home, bundle = self._home(NOW, "areas"), self.mirror / "hubs" / "covid.bundle"
        NOW.chromantis(home, "join", "nssp", *COUNTY, "--url", bundle)
        NOW.chromantis(home, "ingest", "--mirror", self.mirror)
        run = NOW.chromantis(
            home, "forecast", *ROUND, *(self._recipe or ("--recipe", "default")), "--out", home / "out"
        )
        label = "100 counties then, and the first `forecast` of 675 areas with three pathogens now"
        yield label, self.earlier and self._counties(self.earlier), run

    def tenfold(self) -> Iterator[Row]:
        """Three waits at ten times the real size, with the short training of `benchmarks.commands`."""

        def ingest(version: Version) -> Run:
            home = self._home(version, "tenfold")
            version.helper("archives", "demo" if self.is_tiny else "tenfold", self.tenfold_mirror, home)
            return version.chromantis(home, "ingest", "--mirror", self.tenfold_mirror)

        def rankings(version: Version) -> Run:
            home = self._home(version, "tenfold")
            run = version.chromantis(home, "study", write_short_training(version, home)[1])
            return replace(run, seconds=float(json.loads(version.helper("assets", home))["study_rankings"].split()[0]))

        def release(version: Version) -> Run:
            home = self._home(version, "tenfold")
            short = self._recipe or ("--recipe", write_short_training(version, home)[0], "--seeds", 2)
            return version.chromantis(home, "release", "create", *ROUND, *short)

        yield "Tenfold: `ingest`", *self._both(ingest)
        yield "Tenfold: the asset `study_rankings`", *self._both(rankings)
        yield "Tenfold: `release create`", *self._both(release)

    def score(self) -> Iterator[Row]:
        """The first `score` of the Python API, which also works out the reference forecast."""

        def score(version: Version) -> Run:
            run = version.python(ROOT / "benchmarks" / "first_score.py", 5 if self.is_tiny else 1000)
            return replace(run, seconds=float(run.output))

        yield "The first `score` of 1,000 counties", *self._both(score)

    def _both(self, measure: Callable[[Version], object]) -> tuple[object, object]:
        return self.earlier and measure(self.earlier), measure(NOW)

    def _home(self, version: Version, name: str) -> Path:
        return self.folder / "homes" / version.name / name

    @property
    def _recipe(self) -> tuple[str, ...]:
        return ("--recipe", "baseline") if self.is_tiny else ()

    def _ingest(self, version: Version, home: Path, mirror: Path) -> Run:
        if self.is_tiny and not home.exists():
            version.helper("archives", "demo", self.mirror, home)
        return version.chromantis(home, "ingest", "--mirror", mirror)

    def _mirror_before(self, weeks_after_last_round: int) -> Path:
        """The mirror as it was on the Saturday of that round, when its deadline had just passed."""
        day = (date(2026, 1, 17) if self.is_tiny else LAST_ROUND) + weeks_after_last_round * WEEK
        if not (copy := self.folder / f"mirror-{day}").exists():
            NOW.helper("earlier_mirror", self.mirror, day, copy)
        return copy

    def _run_backtest(self, version: Version, home: Path, *recipe: str) -> Run:
        return version.chromantis(home, "backtest", *SEASON, *(self._recipe or recipe), "--out", home / "out")

    @cache  # noqa: B019
    def _counties(self, version: Version) -> Run:
        version.chromantis(home := self._home(version, "counties"), "example", home)
        ingest = version.chromantis(home, "ingest")
        return ingest + version.chromantis(home, "forecast", *self._recipe, "--out", home / "out")

    @cache  # noqa: B019
    def _wednesday(self, version: Version) -> Run:
        ingest = self._ingest(version, home := self._home(version, "wednesday"), self.mirror)
        return ingest + version.chromantis(home, "forecast", *ROUND, *self._recipe, "--out", home / "out")

    @cache  # noqa: B019
    def _backtest(self, version: Version) -> tuple[Run, float, float]:
        """The run; and, once a release is made too, the megabytes that the home has gained and that it has."""
        self._ingest(version, home := self._home(version, "backtest"), self._mirror_before(0))
        ingested, run = _megabytes(home), self._run_backtest(version, home)
        first_round = min(file.name[:10] for file in (home / "out").rglob("*.csv"))
        version.chromantis(home, "release", "create", "--round", first_round, *self._recipe)
        size = _megabytes(home) - _megabytes(home / "out")
        return run, size - ingested, size

    def _other_backtest(self, recipe: str) -> Run:
        """In a home of its own, so that it reuses nothing of the default's."""
        self._ingest(NOW, home := self._home(NOW, recipe), self._mirror_before(0))
        return self._run_backtest(NOW, home, "--recipe", recipe)

    def _composite(self, recipe: str) -> str:
        """Of an untimed backtest on the whole mirror. The earlier one lacks releases that were archived late."""
        self._ingest(NOW, home := self._home(NOW, "whole"), self.mirror)
        NOW.chromantis(home, "backtest", *SEASON, *(self._recipe or ("--recipe", recipe)), "--out", home / recipe)
        scores = json.loads(NOW.chromantis(home, "score", home / recipe, "--json").output)
        composite = scores["composites"][0]["composite"]
        return "incomplete" if composite is None else f"{composite:.3f}"


PARTS = [name.replace("_", "-") for name in vars(Waits) if callable(getattr(Waits, name)) and name[0] != "_"]


def _megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def _line(label: str, first: object, second: object) -> str:
    cells = [f"{own:.1f} MB" if isinstance(own, float) else str(own or "not measured") for own in (first, second)]
    over, under = (own.seconds if isinstance(own, Run) else own for own in (first, second))
    ratio = f"{over / under:.1f}" if isinstance(over, float) and isinstance(under, float) else ""
    return f"| {' | '.join([label, *cells, ratio])} |"


def main() -> None:
    """Print the hardware, and then the table's rows. A part that fails is reported, and the others go on."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mirror", type=Path, help="of the real archives")
    parser.add_argument("parts", nargs="*", help=f"by default, all: {' '.join(PARTS)}")
    parser.add_argument("--against", default=EARLIER_COMMIT, metavar="COMMIT")
    parser.add_argument("--alone", action="store_true", help="measure only the working tree")
    parser.add_argument("--tenfold-mirror", type=Path, metavar="DIR", help="written if absent, and kept")
    parser.add_argument("--tiny", action="store_true", help="only check that it runs, on the demo's archive")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}; choose among {' '.join(PARTS)}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        earlier = None if arguments.alone else Version.of_commit(arguments.against, folder / "earlier")
        for version in filter(None, [earlier, NOW]):
            version.compile()
        mirror = folder / "demo-mirror" if arguments.tiny else arguments.mirror.resolve()
        if arguments.tiny:
            NOW.helper("archives", "demo", mirror, folder / "demo")
        tenfold = mirror if arguments.tiny else (arguments.tenfold_mirror or folder / "tenfold-mirror").resolve()
        waits, failed = Waits(earlier, mirror, folder, tenfold, arguments.tiny), []
        print(f"{NOW.helper('hardware')}\n| | {arguments.against} | now | ratio |\n|---|---|---|---|", flush=True)
        for part in arguments.parts or PARTS:
            try:
                for row in getattr(waits, part.replace("-", "_"))():
                    print(_line(*row), flush=True)
            except Failure as failure:
                print(failure, file=sys.stderr, flush=True)
                failed.append(part)
    if failed:
        sys.exit(f"These parts failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
