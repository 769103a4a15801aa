import logging

import dagster as dg
import pytest
from dagster._core.definitions.partitions.subset.default import DefaultPartitionsSubset
from dagster._core.remote_origin import (
    InProcessCodeLocationOrigin,
)
from dagster._core.test_utils import (
    InProcessTestWorkspaceLoadTarget,
    create_test_daemon_workspace_context,
)
from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
from dagster._daemon.backfill import execute_backfill_iteration
from hypothesis import given
from hypothesis import strategies as st

from chromantis_assets.definitions import defs, sensors
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.run_queue import stacked_ranges
from chromantis_assets.definitions.runner import open_instance
from chromantis_assets.stages.recipes import RecipeBook
from chromantis_assets.studies.definition import resolve_study
from chromantis_assets.studies.results import save_study
from tests import worlds

FOLDS, SEEDS = list("abcdef"), list("0123")


@pytest.fixture(autouse=True)
def restore_dagsters_grouping(monkeypatch):
    name = "get_partition_key_ranges"
    monkeypatch.setattr(DefaultPartitionsSubset, name, getattr(DefaultPartitionsSubset, name))


def daemon_workspace(instance):
    code = InProcessCodeLocationOrigin(LoadableTargetOrigin(module_name="chromantis_assets.definitions"))
    return create_test_daemon_workspace_context(InProcessTestWorkspaceLoadTarget(code), instance)


def covered(key_range):
    (first_fold, first_seed), (last_fold, last_seed) = key_range.start.split("|"), key_range.end.split("|")
    return [(f, s) for f in FOLDS for s in SEEDS if first_fold <= f <= last_fold and first_seed <= s <= last_seed]


@given(st.sets(st.tuples(st.sampled_from(FOLDS), st.sampled_from(SEEDS))), st.integers(0, 30))
def test_runs_cover_any_selection_once_and_never_part_neighbouring_seeds(selected, fits_per_run):
    runs = list(map(covered, stacked_ranges(map("|".join, selected), FOLDS, SEEDS, fits_per_run)))
    assert sorted(key for run in runs for key in run) == sorted(selected)
    for run in runs:
        assert len(run) <= fits_per_run or len({fold for fold, _ in run}) == 1
        assert {(fold, str(int(seed) + 1)) for fold, seed in run} & selected <= set(run)


def test_a_study_of_more_folds_than_seeds_is_cut_between_folds(home, tmp_path):
    file = tmp_path / "widths.toml"
    file.write_text(
        f"seasons = ['{worlds.SEASON}']\nseeds = 10\nrecipes.one = {{}}\ngrid.width = {list(range(8, 96, 8))}"
    )
    book = RecipeBook(home)
    study = resolve_study(book, str(file), [])
    book.save()
    save_study(home, study)
    resources = {"home": HomeResource(path=str(home.path))}
    with open_instance(home) as instance:
        sensors.recipe_partitions(dg.build_sensor_context(instance=instance, resources=resources))
        assert instance.get_dynamic_partitions("study") == ["widths"]
        job = defs.resolve_job_def("backfill_study")
        job.execute_in_process(instance=instance, partition_key="widths", resources=resources)
        with daemon_workspace(instance) as workspace:
            assert not any(execute_backfill_iteration(workspace, logging.getLogger("backfill")))
        runs = instance.get_runs(ascending=True)[1:]

    folds = study.fold_keys()
    ends = [tuple(run.tags[f"dagster/asset_partition_range_{end}"] for end in ("start", "end")) for run in runs]
    assert set(ends) == {(f"{folds[first]}|0", f"{folds[last]}|9") for first, last in [(0, 2), (3, 5), (6, 8), (9, 10)]}
    assert [len(run.asset_selection) for run in runs] == [4] * 4
