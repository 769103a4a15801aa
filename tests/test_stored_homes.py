"""What earlier releases stored opens whole, and what a later one stored is refused."""

import json
import tarfile

import pandas as pd
import pytest
from dagster import AssetKey

from chromantis_assets.api import Project
from chromantis_assets.backtests.results import Backtest
from chromantis_assets.definitions.runner import open_instance
from chromantis_assets.production.releases import Releases
from chromantis_assets.production.submissions import Submission
from chromantis_assets.production.verification import verify
from chromantis_assets.reports.report import write_report
from chromantis_assets.stages.migration import code_version_of
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_assets.studies.results import StudyResult
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.families.protocol import stored_facts
from chromantis_models.families.registry import Families
from chromantis_models.revisions.corrector import Corrector
from tests import commands, production_worlds, store_home, worlds

KEYS = ["target", "horizon", "location", "output_type", "output_type_id"]


@pytest.fixture(params=sorted(store_home.FOLDER.glob("*.tar.xz")), ids=lambda path: path.name)
def stored(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return Home(tmp_path / "home")


def test_everything_in_it_is_read(stored, tmp_path):
    assert [fault for check in verify(stored) for fault in check.faults] == []
    families = {Families().load(folder).recipe.family for folder in stored.path.glob("models/fits/*")}
    assert families >= {"network", "boosting"}
    assert all(Corrector.load(folder).weeks for folder in stored.path.glob("models/corrections/*"))
    (backtest,), (study,) = Backtest.all(stored), StudyResult.all(stored)
    assert [forecast.reference_date for forecast in backtest.forecasts.forecasts()] == store_home.ROUNDS
    assert study.ranking["seeds"].tolist() == [1]
    write_report(Workspace.open(stored), tmp_path / "report")
    assert backtest.model in (tmp_path / "report" / "backtests.html").read_text()


def test_its_dagster_instance_keeps_its_runs_and_takes_new_ones(stored):
    if not (stored.path / "dagster").exists():
        pytest.skip("it was stored without its Dagster instance")
    with open_instance(stored) as instance:
        assert [run.is_success for run in instance.get_runs()] == [True] * 6
        limits = instance.run_coordinator.get_run_queue_config().tag_concurrency_limits
        assert {limit["value"]: limit["limit"] for limit in limits} == {"forecast": 1, "ingest": 1, "research": 1}
        assert instance.get_materialized_partitions(AssetKey("production_forecast")) == {str(store_home.ROUNDS[0])}
    commands.run(stored, "forecast", "--round", store_home.ROUNDS[1], "--out", stored.path / "out")
    with open_instance(stored) as instance:
        assert instance.get_materialized_partitions(AssetKey("production_forecast")) == set(map(str, store_home.ROUNDS))


def test_its_release_still_gives_the_submitted_forecast(stored):
    day = store_home.ROUNDS[0]
    then = Submission.of(stored, day).rows().query("output_type == 'quantile'")
    again = production_worlds.forecast(stored, day, production_worlds.wednesday(day, 18))
    assert again.record.release == Releases(stored).current
    both = then.merge(again.rows(), "left", KEYS)
    one_step = both["target"].map(lambda target: 1 if "hosp" in target else 1e-5)  # another processor rounds otherwise
    change, rounding = both["value_y"] - both["value_x"], one_step + 0.001 * both["value_x"]
    # Horizon -1 and the upper tails are shaped at forecast time, which an old release gains from.
    is_ahead, is_upper = both["horizon"] >= 0, both["output_type_id"].astype(float) > 0.5
    assert change.notna().all()
    assert (change.abs() <= rounding)[is_ahead & ~is_upper].all()
    assert (change <= rounding)[is_ahead].all()


def test_its_fits_are_renamed_and_reused_and_a_new_fit_agrees(stored):
    def stored_files():
        files = (file for stage in ("fits", "corrections") for file in stored.path.glob(f"models/{stage}/*/*"))
        return sorted(file.read_bytes() for file in files)

    if not code_version_of(stored_facts(next(stored.paths.fits.iterdir()))["provenance"]):
        pytest.skip("its fits are of a method that no version reproduces")
    before = stored_files()
    reused = Project(stored.path).backtest(worlds.SEASON, "mixed").forecasts
    assert stored_files() == before
    assert [fault for check in verify(stored) for fault in check.faults] == []
    for folder in ("models", "forecasts"):
        (stored.path / folder).rename(stored.path / f"old {folder}")
    refitted = Project(stored.path).backtest(worlds.SEASON, "mixed").forecasts
    pd.testing.assert_series_equal(refitted["value"], reused["value"], rtol=0.03)


def test_a_release_that_a_forecast_fitted_serves_on_until_its_recipe_changes(stored):
    (stored.paths.releases / "promoted.txt").unlink()
    (name,), day = Releases(stored).names, store_home.ROUNDS[1]
    assert production_worlds.forecast(stored, day).record.release == name
    (stored.paths.recipes / "mixed.toml").write_text("members = { quantiles = 1, sampled = 1, boosted = 1 }")
    assert production_worlds.forecast(stored, day, production_worlds.wednesday(day, 18)).record.release != name


@pytest.mark.parametrize("command", [["status"], ["ingest"], ["as-of", "x", "--round", "2025-12-06"], ["ui"]])
def test_a_newer_home_is_refused_and_left_alone(chromantis, tmp_path, command):
    (tmp_path / "chromantis.toml").write_text("format_version = 2\nnovelty = true")
    (tmp_path / "problem.toml").write_text("novelty = true")
    done = chromantis(Home(tmp_path), *command)
    assert done.returncode == 1
    assert "has format version 2, and this Chromantis reads up to 1. Upgrade" in done.stderr
    assert len(list(tmp_path.iterdir())) == 2


def test_a_newer_fit_is_refused(stored):
    file = next(stored.path.glob("models/fits/*/fit.json"))
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 2}))
    with pytest.raises(ChromantisError, match="newer Chromantis"):
        Families().load(file.parent)
