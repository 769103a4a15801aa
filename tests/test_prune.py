"""Pruning frees what can be made again, and nothing that is in use."""

import shutil
import threading

import pytest

from chromantis_assets.api import Project
from chromantis_assets.backtests.results import Backtest
from chromantis_assets.production.fitting import Blueprint
from chromantis_assets.production.pruning import free, size_of, survey
from chromantis_assets.production.releases import Releases
from chromantis_assets.production.reproduction import reproduce
from chromantis_assets.production.submissions import Submission
from chromantis_assets.production.verification import verify
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.in_use import in_use
from chromantis_assets.studies.definition import ResolvedStudy
from chromantis_assets.studies.results import rank_study, ranked_forecasts, save_study
from chromantis_models.core.exceptions import ChromantisError
from tests import commands, production_worlds, worlds

pytestmark = pytest.mark.xdist_group("prune")
DAY = worlds.ROUNDS[1]


@pytest.fixture(scope="module")
def used(released_home, tmp_path_factory):
    """A promoted release, one that made a submission, a third that is idle, a backtest and a study."""
    home = Home(shutil.copytree(released_home.path, tmp_path_factory.mktemp("prune") / "home"))
    submitted, idle = (Blueprint(Workspace.open(home)).fit(day).name for day in worlds.ROUNDS[1:3])
    assert not production_worlds.forecast(home, DAY, release=submitted).record.is_fallback
    Project(home.path).backtest(worlds.SEASON, "tiny_quantiles")
    recipes = {"a": "tiny_quantiles"}
    save_study(home, ResolvedStudy(name="s", seasons=[worlds.SEASON], seeds=1, recipes=recipes, control="a"))
    rank_study(Workspace.open(home), "s")
    return home, idle


@pytest.fixture
def home(used, tmp_path):
    return Home(shutil.copytree(used[0].path, tmp_path / "home"))


def files_in(*folders):
    return {file: file.read_bytes() for folder in folders for file in folder.rglob("*") if file.is_file()}


def test_the_command_shows_first_and_frees_only_when_told(home):
    before, releases = files_in(home.paths.models), files_in(home.paths.releases)
    for flags in ([], ["--yes", "--dry-run"]):
        shown = commands.run(home, "prune", *flags)
        assert "fits" in shown and "Nothing was freed" in shown
        assert files_in(home.paths.models) == before
    assert "Freed" in commands.run(home, "prune", "--yes")
    assert files_in(home.paths.models).keys() < before.keys()
    assert files_in(home.paths.releases) == releases
    assert survey(home).spare == []


def test_a_backtest_fits_and_forecasts_nothing_again_after_a_prune_until_its_recipe_changes(home):
    size = size_of(home.path)
    assert free(home, survey(home)) > 0.1 * size
    kept = files_in(home.paths.models, home.paths.forecasts).keys()
    Project(home.path).backtest(worlds.SEASON, "tiny_quantiles")
    made = files_in(home.paths.models, home.paths.forecasts).keys() - kept
    assert all(file.parent.name.startswith("round-") for file in made), "only the nowcasts, which take a moment"
    worlds.save_recipe(home, "tiny_quantiles", epochs=1)
    assert set(home.paths.fits.iterdir()) <= {spare.path for spare in survey(home).spare}


def test_freeing_everything_keeps_the_warehouse_the_submissions_and_the_releases_in_use(home, used):
    protected, names = files_in(home.paths.warehouse, home.paths.submissions), Releases(home).names
    free(home, survey(home, everything=True))
    assert files_in(home.paths.warehouse, home.paths.submissions) == protected
    assert files_in(home.paths.models, home.paths.git_copies) == {}
    assert set(names) - set(Releases(home).names) == {used[1]}
    assert [fault for check in verify(home) for fault in check.faults] == []
    reproduce(home, Submission.of(home, DAY))
    (backtest,) = Backtest.all(home)
    assert len(backtest.tasks) and backtest.forecasts.forecasts()
    assert {file.exists() for file in ranked_forecasts(home, "s")} == {True}


def test_it_waits_for_a_running_command_and_spares_what_that_took_into_use(home, used):
    shown = survey(home, everything=True)
    assert Releases(home).file_of(used[1]) in {spare.path for spare in shown.spare}
    pruning = threading.Thread(target=free, args=(home, shown))
    with in_use(home):
        pruning.start()
        pruning.join(0.5)
        assert all(spare.path.exists() for spare in shown.spare)
        Releases(home).promote(used[1])
    pruning.join()
    Releases(home).verify(used[1])
    assert files_in(home.paths.models) == {}


def test_a_damaged_record_stops_it_before_anything_is_taken_for_unused(home):
    (Submission.of(home, DAY).folder / "record.json").write_text("{")
    with pytest.raises(ChromantisError, match="is damaged"):
        survey(home, everything=True)


def test_a_submission_is_stored_in_a_fraction_of_its_size_and_can_still_be_scored(home):
    submission = Submission.of(home, DAY)
    assert size_of(submission.folder) < sum(map(len, map(submission.content, submission.record.files))) / 3
    assert "simulated-default " in commands.run(home, "score", submission.folder).replace(":", " ")
    submission.file("covid").write_bytes(submission.file("covid").read_bytes()[:-20])
    with pytest.raises(ChromantisError, match="is not as it was written"):
        submission.content("covid")
    assert [fault for check in verify(home) for fault in check.faults] != []
