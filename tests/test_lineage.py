"""What the web UI shows as materialized and as stale is what was computed, however it was launched."""

from itertools import product

import dagster as dg
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from chromantis_assets.api import Project
from chromantis_assets.backtests.results import Backtest
from chromantis_assets.backtests.stages import SEED_STAGES
from chromantis_assets.definitions import defs, partitions, release_fits, sensors
from chromantis_assets.definitions.lanes import FITS, lane_of
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.runner import Runner
from chromantis_assets.definitions.tags import AWAITED_BY_TAG, BACKFILL_TAG, partition_range
from chromantis_assets.production.releases import Releases
from chromantis_assets.production.submissions import Submission
from chromantis_assets.simulation.mirror import write_mirror
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.stages.ensembles import Seeds
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.recipes import RecipeBook
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import WEEK
from tests import worlds
from tests.production_worlds import set_up_production

BY_SEED = [stage.name for stage in SEED_STAGES]
QUICK = {"corrector_model": "chain_ladder"}
ONE, TWO, BOTH, FLAT = (f"{name}@{worlds.SEASON}" for name in ("one", "two", "both", "baseline"))


class Shown(Runner):
    """A runner that also sees its instance as the web UI does."""

    def status(self, asset, partition=None):
        loading = LoadingContextForTest(self.instance)
        resolver = CachingStaleStatusResolver(self.instance, defs.resolve_asset_graph(), loading)
        return resolver.get_status(dg.AssetKey(asset), partition).name

    def statuses(self, key, seed=0):
        """From histories to scores."""
        by_seed = [self.status(asset, f"{key}|{seed}") for asset in BY_SEED]
        return [*by_seed, self.status("ensemble_forecasts", key), self.status("scores", key)]

    def green(self, asset):
        return self.instance.get_materialized_partitions(dg.AssetKey(asset))

    def metadata(self, asset, partition):
        (record,) = self.instance.fetch_materializations(
            dg.AssetRecordsFilter(dg.AssetKey(asset), [partition]), 1
        ).records
        return {name: entry.value for name, entry in record.asset_materialization.metadata.items()}

    def tick(self, sensor=sensors.home_changes):
        resources = {"home": HomeResource(path=str(self.home.path))}
        return sensor(dg.build_sensor_context(instance=self.instance, resources=resources)).skip_message

    def launch(self, assets, first, last=None, backfill=None, **configs):
        tags = {BACKFILL_TAG: backfill} if backfill else {}
        return self.materialize(assets, partition_range(first, last) | tags, **configs)

    def scored_seeds(self, key, backfill=None):
        self.launch(["ensemble_forecasts", "scores"], key, backfill=backfill)
        return [member["seeds"] for member in Backtest.load(self.home, FoldKey.parse(key)).method["members"]]


@pytest.fixture
def ui(home):
    worlds.save_recipe(home, "one", seeds=1, **QUICK)
    worlds.save_recipe(home, "two", seeds=2, width=8, **QUICK)
    (home.paths.recipes / "both.toml").write_text("members = { one = 1, two = 1, baseline = 1 }")
    with dg.DagsterInstance.ephemeral() as instance:
        partitions.register(instance, map(FoldKey.parse, [ONE, TWO, BOTH]))
        yield Shown(home, instance)


def test_a_mixture_is_green_upstream_names_each_member_and_is_stale_once_one_is_edited(ui):
    ui.backtest(FoldKey.parse(BOTH), Seeds())
    computed = {f"{ONE}|0", *(f"{key}|{seed}" for key, seed in product([TWO, BOTH, FLAT], [0, 1]))}
    assert [ui.green(asset) for asset in BY_SEED] == [computed] * 4
    assert ui.statuses(BOTH) == ui.statuses(BOTH, seed=1) == ["FRESH"] * 6
    assert ui.status("hub_scores", worlds.SEASON) == "FRESH"
    shown = ui.metadata("forecasters", f"{BOTH}|0")
    assert shown["one: final_loss"] == ui.metadata("forecasters", f"{ONE}|0")["final_loss"] != shown["two: final_loss"]
    assert ui.metadata("forecasters", f"{BOTH}|1")["members"] == [f"{TWO}|1", f"{FLAT}|1"]
    assert ui.scored_seeds(BOTH) == [[0], [0, 1], [0]]

    worlds.save_recipe(ui.home, "one", seeds=1, learning_rate=0.001, **QUICK)
    ui.tick()
    assert ui.statuses(BOTH)[2:5] == ["STALE"] * 3
    assert ui.statuses(TWO)[:4] == ["FRESH"] * 4
    ui.launch(["forecasters"], f"{BOTH}|0")
    assert ui.statuses(BOTH)[:4] == ["FRESH", "FRESH", "FRESH", "STALE"]


def test_the_same_result_again_makes_nothing_stale_and_new_data_only_what_reads_it(ui, world, tmp_path):
    ui.backtest(FoldKey.parse(TWO), Seeds())
    ui.launch(BY_SEED, f"{TWO}|1")
    assert ui.statuses(TWO) == ui.statuses(TWO, seed=1) == ["FRESH"] * 6

    write_mirror(tmp_path / "earlier", world, [worlds.ORIGINS[0] - WEEK], worlds.ROUNDS)
    ingest(plan_ingest(ui.home, tmp_path / "earlier"))
    ui.materialize(["source_releases"], source_releases={"mirror": str(tmp_path / "earlier")})
    assert ui.status("archive", "2024-25") == "STALE"
    ui.launch(["archive"], "2022-23", worlds.SEASON)
    assert ui.statuses(TWO)[:2] == ["STALE", "FRESH"]
    ui.launch(["histories"], f"{TWO}|0")
    assert ui.statuses(TWO)[:2] == ["FRESH", "STALE"]


def test_the_seeds_of_a_backfill_are_the_ones_scored(ui):
    ui.launch(BY_SEED, f"{TWO}|4", f"{TWO}|5", backfill="late")
    assert ui.scored_seeds(TWO, backfill="late") == [[4, 5]]
    for seed in (0, 2):
        ui.launch(BY_SEED, f"{TWO}|{seed}", backfill="gaps")
    assert ui.scored_seeds(TWO, backfill="gaps") == [[0, 2]]
    assert Backtest.load(ui.home, FoldKey.parse(TWO)).method["members"][0]["notes"] == []
    assert ui.scored_seeds(TWO) == [[0, 2, 4, 5]]


def test_checks_stop_a_run_that_lacks_a_chosen_seed_or_has_only_diverged_fits(ui):
    ui.launch(BY_SEED, f"{TWO}|0")
    with pytest.raises(ChromantisError, match=r"no forecasts of two@2025-26\|1"):
        ui.launch(["ensemble_forecasts", "scores"], TWO, ensemble_forecasts={"seeds": 2})
    assert ui.green("scores") == set()

    worlds.save_recipe(ui.home, "one", learning_rate=1e30, **QUICK)
    with pytest.raises(ChromantisError, match="Every fit of one diverged"):
        ui.launch(BY_SEED, f"{ONE}|0")
    assert ui.green("backtest_forecasts") == {f"{TWO}|0"}


def test_what_the_python_api_computes_is_shown_once_and_nothing_else(ui):
    project, day = Project(ui.home.path), worlds.ROUNDS[0]
    ui.home.remember(production={"peak_recipe": worlds.save_recipe(ui.home, "peaks", head="sampled", **QUICK).stem})
    project.backtest(worlds.SEASON, "both", seeds=1)
    project.fit("one", as_of=day)
    ui.tick()
    assert ui.statuses(BOTH) == ["FRESH"] * 6
    assert ui.statuses(BOTH, seed=1)[:4] == ["MISSING"] * 4
    assert ui.statuses(f"one@{day}")[:4] == ["FRESH", "FRESH", "FRESH", "MISSING"]
    assert ui.status("release") == ui.status("source_releases") == "FRESH"
    recorded = ui.instance.event_log_storage.get_maximum_record_id()
    ui.tick()
    assert ui.instance.event_log_storage.get_maximum_record_id() == recorded


def test_a_recipe_that_was_given_as_a_file_goes_by_its_name_and_mistyped_keys_go(ui, tmp_path):
    (tmp_path / "mine.toml").write_text("base = 'one'")
    book = RecipeBook(ui.home)
    book.resolve(str(tmp_path / "mine.toml"))
    book.save()
    (ui.home.paths.recipes / "typo.toml").write_text("width = ")
    sound = {"fold": ["mine@2025-26", "typo@2025-26", "one@2025-12-06"], "seed": ["12"]}
    mistyped = {
        "fold": ["nine@2025-26", "one@1999-00", "one@2025-13-45", "one 2025-26", "one@2025-26~view=odd"],
        "seed": ["10-12", "07"],
        "round": ["12/06/2025"],
        "study": ["none"],
    }
    for picker, keys in [*sound.items(), *mistyped.items()]:
        ui.instance.add_dynamic_partitions(picker, keys)
    ui.launch(["forecasters"], "mine@2025-26|0")
    assert "Removed the fold 'nine@2025-26': There is no recipe" in ui.tick(sensors.recipe_partitions)
    for picker, keys in mistyped.items():
        offered = set(ui.instance.get_dynamic_partitions(picker))
        assert (offered & set(keys), set(sound.get(picker, ())) - offered) == (set(), set())


def fitting_runs(instance, parent):
    return instance.get_runs(dg.RunsFilter(tags={AWAITED_BY_TAG: parent.run_id}))


def test_a_release_and_a_forecasts_own_fit_are_trained_by_forecasters_and_only_there(ui, caplog):
    first, second = map(str, worlds.ROUNDS[:2])
    partitions.register_rounds(ui.instance, set_up_production(ui.home))
    caplog.set_level("INFO", "chromantis_assets")
    forecast = ui.launch(["production_forecast"], first)
    created = ui.materialize(["release"], release={"reference_date": second, "promote": True})
    for parent, day in [(forecast, first), (created, second)]:
        (run,) = fitting_runs(ui.instance, parent)
        assert run.is_success
        assert lane_of(run) == FITS
        assert ui.metadata("forecasters", f"mixed@{day}|0")["tiny_paths: reused"] is False
    assert [line for line in caplog.messages if line.startswith("Training")] == ["Training 3 fits"] * 2
    assert (ui.status("release"), ui.status("production_forecast", first)) == ("FRESH", "STALE")
    ui.launch(["forecasters"], f"{ONE}|0")
    assert ui.status("release") == "FRESH"

    releases = Releases(ui.home)
    for action in ("rollback", "roll_back"):
        current = releases.current
        releases.promote(releases.all()[0].name)
        ui.materialize(["release"], release={"action": action})
        assert releases.current == current


def test_a_forecast_that_gets_no_training_pod_in_time_trains_by_itself(ui, monkeypatch):
    """The queued run is never started, as when research holds every training pod."""
    queued = ui.instance.add_run(dg.DagsterRun("release_fits"))
    cancelled = []
    monkeypatch.setattr(release_fits.ReleaseFits, "_queue", lambda *_: queued.run_id)
    monkeypatch.setattr(release_fits, "LONGEST_WAIT_FOR_A_POD", -1)
    monkeypatch.setattr(ui.instance.run_coordinator, "cancel_run", cancelled.append)
    partitions.register_rounds(ui.instance, set_up_production(ui.home))
    ui.launch(["production_forecast"], str(worlds.ROUNDS[0]))
    assert not Submission.of(ui.home, worlds.ROUNDS[0]).record.is_fallback
    assert cancelled == [queued.run_id]


def test_every_asset_job_check_sensor_and_config_field_has_a_description():
    repository, graph = defs.get_repository_def(), defs.resolve_asset_graph()
    jobs = [job for job in repository.get_all_jobs() if not job.name.startswith("__")]
    checks = map(graph.get_check_spec, graph.asset_check_keys)
    parts = [*graph.asset_nodes, *jobs, *checks, *repository.sensor_defs, *repository.schedule_defs]
    ops = [asset.op for asset in graph.assets_defs if asset.is_executable and asset.op.has_config_field]
    fields = [field for op in ops for field in getattr(op.config_field.config_type, "fields", {}).values()]
    assert len(fields) > 20
    assert [part for part in (*parts, *fields) if not part.description] == []
    assert [node.key for node in graph.asset_nodes if node.is_executable and not node.code_version] == []
