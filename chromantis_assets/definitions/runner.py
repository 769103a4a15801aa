"""Materializing assets in this process, into the instance that the web UI shows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

import dagster as dg
from filelock import FileLock

from chromantis_assets.backtests.runner import FoldStage, StageRunner
from chromantis_assets.backtests.stages import SeedStage
from chromantis_assets.definitions import partitions, tags
from chromantis_assets.definitions.abandoned_runs import close_abandoned_runs
from chromantis_assets.definitions.lanes import RESEARCH
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.stages.ensembles import Seeds
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.recipes import RecipeBook
from chromantis_assets.storage.files import write_text
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.in_use import in_use
from chromantis_assets.storage.processes import this_process
from chromantis_assets.studies.definition import ResolvedStudy
from chromantis_assets.studies.results import save_study
from chromantis_models.core.exceptions import ChromantisError


def dagster_home(home: Home) -> Path:
    """The folder of the home's Dagster instance, which gets its dagster.yaml the first time."""
    folder = home.paths.dagster
    if not (folder / "dagster.yaml").exists():
        write_text(folder / "dagster.yaml", Path(__file__).with_name("dagster.yaml").read_text(encoding="utf-8"))
    return folder


def open_instance(home: Home) -> dg.DagsterInstance:
    """The home's Dagster instance, with the runs of killed commands closed. Use it as a context manager."""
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


class Runner(StageRunner):
    """Runs the stages as assets, so that the web UI shows each as a step of a run. Every run gets `run_tags`."""

    def __init__(self, home: Home, instance: dg.DagsterInstance, run_tags: Mapping[str, str] | None = None) -> None:
        super().__init__(home)
        self.instance, self.run_tags = instance, dict(run_tags or {})

    def materialize(
        self, assets: Sequence[str], run_tags: Mapping[str, str] | None = None, **configs: dict[str, Any]
    ) -> dg.ExecuteInProcessResult:
        """Run the named assets. `run_tags` choose their partitions, and `configs` are by asset name."""
        from chromantis_assets.definitions import defs  # which imports this module

        own_tags = {tags.PROCESS_TAG: this_process(), tags.LANE_TAG: RESEARCH}
        return dg.materialize(
            [*(defs.assets or []), *(defs.asset_checks or [])],  # type: ignore[list-item]
            selection=[str(name) for name in assets],
            instance=self.instance,
            resources={"home": HomeResource(path=str(self.home.path))},
            tags=own_tags | self.run_tags | dict(run_tags or {}),
            run_config={
                "ops": {name: {"config": config} for name, config in configs.items()},
                "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
            },
        )

    def run_by_seed(self, stages: Sequence[SeedStage], keys: Sequence[FoldKey], seeds: Seeds) -> None:
        """Materialize the stages' assets. Neighbouring keys share a run."""
        for run_tags in self.runs_for(keys, seeds):
            self.materialize([stage.name for stage in stages], run_tags)

    def runs_for(self, keys: Sequence[FoldKey], seeds: Seeds) -> list[dict[str, str]]:
        """Register the keys and seeds, and give the tags of the fewest runs that cover them."""
        book = RecipeBook(self.home)
        recipes = [recipe for key in keys for recipe in book.members(key.recipe).values()]
        last_seed = max((seeds.of(recipe)[-1] for recipe in recipes), default=0)
        partitions.register(self.instance, keys, last_seed + 1)
        own_seeds = {} if seeds.count else {tags.OWN_SEEDS_TAG: str(seeds.first)}
        return [
            own_seeds | tags.partition_range(f"{first}|{seeds.first}", f"{last}|{last_seed}")
            for first, last in self._ranges(keys)
        ]

    def run_by_fold(self, stages: Sequence[FoldStage], keys: Sequence[FoldKey], seeds: Seeds, out: Path | None) -> None:
        """Materialize the stages' assets. Neighbouring keys share a run."""
        configs: dict[FoldStage, dict[str, Any]] = {
            FoldStage.ENSEMBLE: {"seeds": seeds.count, "first_seed": seeds.first},
            FoldStage.HUB_FILES: {"folder": out and str(out)},
        }
        chosen = {stage.value: config for stage, config in configs.items() if stage in stages}
        partitions.register(self.instance, keys)
        for first, last in self._ranges(keys):
            self.materialize(stages, tags.partition_range(first, last), **chosen)

    def ingest(self, mirror: Path | None) -> None:
        """Read the mirror, or the public sources, and materialize each season that then has rows."""
        self.materialize(["source_releases"], source_releases={"mirror": str(mirror)} if mirror else {"public": True})
        for asset in partitions.SEASONS:
            if seasons := partitions.offered_seasons(self.instance, asset):
                self.materialize([asset], tags.partition_range(seasons[0], seasons[-1]))

    def register_study(self, study: ResolvedStudy) -> None:
        """Store the study and add its partitions, so that it can be backfilled from the web UI."""
        save_study(self.home, study)
        partitions.register(self.instance, study.member_keys(RecipeBook(self.home)), study.first_seed + study.seeds)
        partitions.add(self.instance, "study", [study.name])

    def run_study(self, study: ResolvedStudy) -> None:
        """Forecast with each of the study's recipes and views, and rank them."""
        runner = Runner(self.home, self.instance, self.run_tags | {tags.STUDY_TAG: study.name})
        for view in (None, *study.diagnostic_views):
            runner.forecast_seeds(study.fold_keys(view), study.seed_range)
        runner.materialize(["study_rankings"], tags.partition_range(study.name))

    def _ranges(self, keys: Sequence[FoldKey]) -> list[tuple[str, str]]:
        """The first and last of each run of keys that are consecutive partitions."""
        wanted, offered = set(map(str, keys)), self.instance.get_dynamic_partitions("fold")
        runs = [list(run) for is_wanted, run in groupby(offered, wanted.__contains__) if is_wanted]
        return [(run[0], run[-1]) for run in runs]


@contextmanager
def command_runner(home: Home) -> Iterator[Runner]:
    """A runner on the home's instance, for a command. Ctrl-C during a run becomes a message."""
    try:
        with open_instance(home) as instance, in_use(home):
            yield Runner(home, instance)
    except dg.DagsterExecutionInterruptedError:
        raise ChromantisError("Interrupted. What was finished is kept: run the command again to go on.") from None
