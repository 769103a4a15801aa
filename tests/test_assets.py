"""The Dagster assets, run in process."""

from pathlib import Path

import dagster as dg
import pytest
import yaml

from chromantis_assets.backtests.results import Backtest
from chromantis_assets.backtests.stages import FITTING
from chromantis_assets.definitions import defs, partitions
from chromantis_assets.definitions.runner import Runner, open_instance
from chromantis_assets.definitions.tags import partition_range
from chromantis_assets.simulation.mirror import write_mirror
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.stages.ensembles import Seeds
from chromantis_assets.stages.keys import FoldKey
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import WEEK
from tests import worlds

KEY = FoldKey(recipe="tiny", period=worlds.SEASON)


@pytest.fixture
def runner(home):
    with dg.DagsterInstance.ephemeral() as instance:
        partitions.register(instance, [KEY])
        yield Runner(home, instance)


def fits(home):
    return {path: path.stat().st_mtime_ns for path in (home.path / "models" / "fits").glob("*/fit.safetensors")}


def test_the_workspace_loads_and_telemetry_is_off(home):
    workspace = yaml.safe_load((Path(__file__).parents[1] / "workspace.yaml").read_text())
    assert workspace["load_from"] == [{"python_module": "chromantis_assets.definitions"}]
    dg.Definitions.validate_loadable(defs)
    with open_instance(home) as instance:
        assert not instance.telemetry_enabled


def test_ingest_records_row_counts_and_offers_the_built_in_recipes(runner, mirror):
    runner.ingest(mirror)
    assert {"default@2025-26", "C1@2025-26", "tiny@2025-26"} <= set(runner.instance.get_dynamic_partitions("fold"))
    records = runner.instance.fetch_materializations(dg.AssetKey("archive"), limit=100).records
    rows = {r.partition_key: r.asset_materialization.metadata["dagster/partition_row_count"].value for r in records}
    assert (
        sorted(rows) == ["2022-23", "2023-24", "2024-25", "2025-26"] == runner.instance.get_dynamic_partitions("season")
    )
    assert runner.instance.get_dynamic_partitions("scored_season") == [worlds.SEASON]
    assert runner.instance.get_materialized_partitions(dg.AssetKey("hub_scores")) == {worlds.SEASON}
    assert rows["2024-25"] > rows["2023-24"] > 2000


def test_ten_seeds_are_one_step_and_a_rerun_reuses_them(runner):
    run = runner.materialize([stage.name for stage in FITTING], partition_range(f"{KEY}|0", f"{KEY}|9"))
    assert [event.step_key for event in run.get_step_success_events()] == [
        "histories",
        "correction_models",
        "forecasters",
    ]
    made = run.asset_materializations_for_node("forecasters")
    assert sorted(m.partition for m in made) == [f"{KEY}|{seed}" for seed in range(10)]
    assert len({m.metadata["final_loss"].value for m in made}) == 10
    assert "image/png" in made[0].metadata["loss_curves"].value
    assert all(check.passed for check in run.get_asset_check_evaluations())

    before = fits(runner.home)
    again = runner.materialize(["forecasters"], partition_range(f"{KEY}|0", f"{KEY}|9"))
    assert all(m.metadata["reused"].value for m in again.asset_materializations_for_node("forecasters"))
    assert fits(runner.home) == before


def test_a_changed_recipe_or_earlier_release_is_never_served_an_old_fit(runner, world, tmp_path):
    def fit_count():
        runner.materialize(["forecasters"], partition_range(f"{KEY}|0", f"{KEY}|0"))
        return len(fits(runner.home))

    assert fit_count() == 1
    worlds.save_recipe(runner.home, "tiny", forecast_view="half")
    assert fit_count() == 1
    worlds.save_recipe(runner.home, "tiny", learning_rate=0.001)
    assert fit_count() == 2
    write_mirror(tmp_path / "earlier", world, [worlds.ORIGINS[0] - WEEK], worlds.ROUNDS)
    ingest(plan_ingest(runner.home, tmp_path / "earlier"))
    assert fit_count() == 3


def test_a_replay_scores_saved_fits_on_other_inputs_and_refuses_without_them(runner):
    replays = [KEY.model_copy(update={"replay": inputs}) for inputs in ("finalized", "reported", "prescribed")]
    with pytest.raises(ChromantisError, match="has no fit"):
        runner.forecast_seeds(replays, Seeds(1))
    runner.forecast_seeds([KEY], Seeds(1))
    before = fits(runner.home)
    runner.forecast_seeds(replays, Seeds(1))
    runner.pool_and_score([KEY, *replays], Seeds(1))
    assert fits(runner.home) == before
    published, finalized, reported, prescribed = (Backtest.load(runner.home, key) for key in (KEY, *replays))
    assert published.method["members"][0]["filled_cells"] == 0 < finalized.method["members"][0]["filled_cells"]
    assert reported.tasks["wis"].sum() == published.tasks["wis"].sum() != finalized.tasks["wis"].sum()
    assert (prescribed.forecasts.about["draws"], len(prescribed.tasks)) == (3, len(published.tasks))


def test_the_check_warns_of_missing_tasks(runner):
    worlds.save_recipe(runner.home, "tiny", pathogens=["flu"])
    runner.forecast_seeds([KEY], Seeds(1))
    run = runner.materialize(["ensemble_forecasts", "scores"], partition_range(str(KEY)))
    passed = {check.check_name: check.passed for check in run.get_asset_check_evaluations()}
    assert passed == {"no_seed_is_missing": True, "no_task_is_missing": False}
