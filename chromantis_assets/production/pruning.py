"""Finding what a home stores and can do without, and freeing it. The warehouse and submissions are never touched."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from chromantis_assets.backtests.results import Backtest
from chromantis_assets.backtests.stages import SEED_STAGES
from chromantis_assets.production.releases import Releases
from chromantis_assets.production.submissions import Submission, version_folders
from chromantis_assets.stages.ensembles import Seeds, remembered_seeds
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.plans import FoldPlan
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.files import discard
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.in_use import alone
from chromantis_assets.studies.results import ranked_forecasts, saved_studies
from chromantis_models.core.exceptions import ChromantisError


@dataclass(frozen=True)
class Spare:
    """A file or a folder that can go."""

    kind: str
    path: Path
    size: int  # in bytes


@dataclass
class Survey:
    """What can be freed, in the order in which that is safe."""

    everything: bool
    spare: list[Spare] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, kind: str, paths: Iterable[Path], kept: set[Path]) -> None:
        """Count the paths as spare, but for the `kept` ones."""
        self.spare += [Spare(kind, path, size_of(path)) for path in paths if path not in kept]


def size_of(path: Path) -> int:
    """The bytes of a file, or of the files in a folder. Those that go meanwhile do not count."""
    total = 0
    for file in path.rglob("*") if path.is_dir() else [path]:
        with suppress(FileNotFoundError):
            total += 0 if file.is_dir() else file.lstat().st_size
    return total


def survey(home: Home, *, everything: bool = False) -> Survey:
    """What no report shows, and no rerun of the home's backtests and studies would reuse.

    With `everything`, also what those reruns would reuse, the copies of the hubs, and releases that are not in use.
    """
    found, paths = Survey(everything), home.paths
    stages = (paths.error_banks, paths.histories, paths.corrections)
    kinds = {
        "fits": _entries(paths.fits),
        "errors, histories and corrections": _entries(*stages),
        "forecasts and scores": _entries(paths.forecasts, paths.scores),
    }
    kept = set(_reported(home))
    if not everything and any(kinds.values()):
        kept.update(_reusable(home, found.notes))
    for kind, stored in kinds.items():
        found.add(kind, stored, kept)
    _add_releases(found, home)
    if everything:
        found.add("copies of the hubs, and plots", _entries(paths.git_copies, paths.pictures), set())
    return found


def free(home: Home, shown: Survey) -> int:
    """Delete what was shown, unless it has come into use since. Waits for running commands. Returns the bytes."""
    agreed = {spare.path for spare in shown.spare}
    with alone(home):
        spare = [one for one in survey(home, everything=shown.everything).spare if one.path in agreed]
        for one in spare:
            discard(one.path)
    return sum(one.size for one in spare)


def _entries(*folders: Path) -> list[Path]:
    """What is finished. A hidden name is still being written, or is cleared by the next write to its folder."""
    return [path for folder in folders for path in sorted(folder.glob("[!.]*"))]


def _reported(home: Home) -> Iterator[Path]:
    """The pooled forecasts of backtests and studies, from which the report is made, and the backtests' scores."""
    for backtest in Backtest.all(home):
        yield from (backtest.forecasts.path, backtest.tasks_file)
    for study in saved_studies(home):
        yield from ranked_forecasts(home, study.name)


def _reusable(home: Home, notes: list[str]) -> Iterator[Path]:
    """The seeds' results that the backtests and studies would reuse, with the recipes and the data of now."""
    workspace = Workspace.open(home)
    for key, seeds in _runs(home):
        try:
            for plan in FoldPlan.of_members(workspace, key):
                for seed in seeds.of(plan.recipe):
                    yield from (path for stage in SEED_STAGES for path in stage.results(plan, seed))
        except ChromantisError as error:
            notes.append(f"{key} cannot be run again as it is, so its fits count as unused. {error}")


def _runs(home: Home) -> Iterator[tuple[FoldKey, Seeds]]:
    yield from ((backtest.key, remembered_seeds(home, backtest.key)) for backtest in Backtest.all(home))
    for study in saved_studies(home):
        for view in (None, *study.diagnostic_views):
            yield from ((key, study.seed_range) for key in study.fold_keys(view))


def _add_releases(found: Survey, home: Home) -> None:
    """A release is in use if a rollback can reach it, or a submission was made with it."""
    releases = Releases(home)
    kept = set(releases.names)
    if found.everything:
        submitted = (Submission(folder).record.release for folder in version_folders(home))
        kept &= {*releases.promoted, *submitted}
        found.add("releases that are not in use", map(releases.file_of, sorted(set(releases.names) - kept)), set())
    # A promoted release whose record is lost may yet be restored, so its absence is an error and frees nothing.
    needed = {folder for name in {*kept, *releases.promoted} for folder in releases.pinned_folders(name)}
    found.add("pinned files of no release in use", _entries(releases.pinned), needed)
