"""Materializing assets in this process, into the instance that the web UI shows."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import dagster as dg
from filelock import FileLock

from chromantis_assets.definitions import data, defs, models, partitions, results
from chromantis_assets.definitions.abandoned_runs import close_abandoned_runs
from chromantis_assets.definitions.lanes import RESEARCH
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.tags import LANE_TAG, PROCESS_TAG
from chromantis_assets.stages.ensembles import Seeds
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.recipes import RecipeBook
from chromantis_assets.storage.files import write_text
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.processes import this_process
from chromantis_assets.studies.definition import ResolvedStudy
from chromantis_assets.studies.results import save_study
from chromantis_models.core.exceptions import ChromantisError

FITTING = (models.histories, models.correction_models, models.forecasters)


def dagster_home(home: Home) -> Path:
    folder = home.paths.dagster
    if not (folder / "dagster.yaml").exists():
        write_text(folder / "dagster.yaml", Path(__file__).with_name("dagster.yaml").read_text(encoding="utf-8"))
    return folder


def open_instance(home: Home) -> dg.DagsterInstance:
    folder = dagster_home(home)
    # The terminal shows this process's output, and capturing it too would start helper processes for each step.
    no_capture = {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
    with FileLock(folder / "setup.lock"):  # two first commands at once would both create the tables
        instance = dg.DagsterInstance.local_temp(str(folder), overrides={"compute_logs": no_capture})
        partitions.register(instance, [])
        close_abandoned_runs(instance, commands_only=True)
    return instance


class Runner:
    def __init__(self, home: Home, instance: dg.DagsterInstance) -> None:
        self.home, self.instance = home, instance

    def materialize(
        self,
        assets: Sequence[dg.AssetsDefinition],
        keys: tuple[str, str] | None = None,
        **configs: dict[str, Any],
    ) -> dg.ExecuteInProcessResult:
        """`keys` are the first and last partition of a range. `configs` are by asset name."""
        ends = ("dagster/asset_partition_range_start", "dagster/asset_partition_range_end")
        try:
            return dg.materialize(
                [*(defs.assets or []), *(defs.asset_checks or [])],  # type: ignore[list-item]
                selection=assets,
                instance=self.instance,
                resources={"home": HomeResource(path=str(self.home.path))},
                tags={PROCESS_TAG: this_process(), LANE_TAG: RESEARCH}
                | (dict(zip(ends, keys, strict=True)) if keys else {}),
                run_config={
                    "ops": {name: {"config": config} for name, config in configs.items()},
                    "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
                },
            )
        except dg.DagsterExecutionInterruptedError:
            raise ChromantisError("Interrupted. What was finished is kept: run the command again to go on.") from None

    def ingest(self, mirror: Path | None) -> None:
        self.materialize(
            [data.source_releases], source_releases={"mirror": str(mirror)} if mirror else {"public": True}
        )
        seasons = partitions.seasons.get_partition_keys()
        self.materialize([data.archive, data.final_panel, data.hub_scores], (seasons[0], seasons[-1]))

    def forecast_seeds(self, keys: Sequence[FoldKey], seeds: Seeds) -> None:
        """Fit what is missing, unless a key is a replay, and forecast. Neighbouring keys share a step."""
        book = RecipeBook(self.home)
        work = {
            key.for_recipe(name): seeds.of(recipe) for key in keys for name, recipe in book.members(key.recipe).items()
        }
        partitions.register(self.instance, [*work, *keys], max((own.stop for own in work.values()), default=0))
        for own, is_replay in dict.fromkeys((own, key.is_replay) for key, own in work.items()):
            alike = [key for key in work if (work[key], key.is_replay) == (own, is_replay)]
            assets = [*(() if is_replay else FITTING), models.backtest_forecasts]
            for first, last in self._ranges(alike):
                self.materialize(assets, (f"{first}|{own[0]}", f"{last}|{own[-1]}"))

    def pool_and_score(self, keys: Sequence[FoldKey], seeds: Seeds, out: Path | None = None) -> None:
        assets = [results.ensemble_forecasts, results.scores]
        configs: dict[str, dict[str, Any]] = {"ensemble_forecasts": {"seeds": seeds.count, "first_seed": seeds.first}}
        if out:
            assets.append(results.hub_files)
            configs["hub_files"] = {"folder": str(out)}
        for ends in self._ranges(keys):
            self.materialize(assets, ends, **configs)

    def register_study(self, study: ResolvedStudy) -> None:
        """After this, the study's partitions can be backfilled from the web UI."""
        save_study(self.home, study)
        partitions.register(self.instance, study.member_keys(RecipeBook(self.home)), study.first_seed + study.seeds)
        partitions.add(self.instance, "study", [study.name])

    def run_study(self, study: ResolvedStudy) -> None:
        for view in (None, *study.diagnostic_views):
            self.forecast_seeds(study.fold_keys(view), study.seed_range)
        self.materialize([results.study_rankings], (study.name, study.name))

    def _ranges(self, keys: Sequence[FoldKey]) -> list[tuple[str, str]]:
        """The keys as runs of consecutive partitions."""
        wanted = set(map(str, keys))
        runs = [
            list(run)
            for selected, run in groupby(self.instance.get_dynamic_partitions("fold"), wanted.__contains__)
            if selected
        ]
        return [(run[0], run[-1]) for run in runs]
