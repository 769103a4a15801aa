import shutil
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from chromantis_assets.backtests.results import answered_rounds, observed_for_paths, path_scores
from chromantis_assets.backtests.runner import StageRunner
from chromantis_assets.hubs.outputs import sample_rows, summary_rows
from chromantis_assets.reports.score_text import describe_scores
from chromantis_assets.scoring.folder_scores import score_folder, score_frame
from chromantis_assets.scoring.scorer import Scorer, truth_file
from chromantis_assets.stages.ensembles import Seeds
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.warehouse.archive import Archive
from chromantis_models.core.exceptions import ChromantisError
from tests import worlds

FLU = "wk inc flu hosp"


@pytest.fixture(scope="module")
def archive(ingested_home):
    return Archive(ingested_home)


@pytest.fixture(scope="module")
def ensemble_rows(archive):
    columns = "reference_date, target, horizon, location, output_type, output_type_id, value"
    return archive.db.execute(f"select {columns} from hub_forecasts where role = 'ensemble' order by all").df()


def write(rows, folder, model="team-model"):
    folder.mkdir(exist_ok=True)
    for day, own in rows.groupby("reference_date"):
        own.to_csv(folder / f"{day:%Y-%m-%d}-{model}.csv", index=False)
    return folder


def test_scores_that_were_read_from_their_file_can_be_compared(archive):
    scorer = Scorer(archive)
    tasks = pd.read_parquet(scorer.hub_scores_file(worlds.SEASON)).query("role == 'ensemble'")
    assert scorer.compare(tasks, as_one_model="all").composites["composite"].item() == pytest.approx(1)


def test_wis_and_its_parts_follow_the_interval_formula(archive, ensemble_rows):
    tasks = Scorer(archive).task_scores(ensemble_rows.assign(model="m"), [worlds.SEASON])
    quantiles = ensemble_rows.assign(level=ensemble_rows["output_type_id"].astype(float))
    keys = ["target", "reference_date", "horizon", "location"]
    wide = quantiles.pivot(index=keys, columns="level", values="value").loc[pd.MultiIndex.from_frame(tasks[keys])]
    alpha = 2 * wide.columns.to_numpy()[:11]
    for prefix, scale in (("", np.asarray), ("log_", np.log1p)):
        values, y = scale(wide.to_numpy()), scale(tasks["observed"].to_numpy())[:, None]
        low, median, high = values[:, :11], values[:, 11:12], values[:, :11:-1]
        parts = {
            "dispersion": (alpha / 2 * (high - low)).sum(1),
            "overprediction": (low - y).clip(0).sum(1) + (median - y).clip(0)[:, 0] / 2,
            "underprediction": (y - high).clip(0).sum(1) + (y - median).clip(0)[:, 0] / 2,
        }
        for name, expected in (parts | {"wis": sum(parts.values())}).items():
            np.testing.assert_allclose(tasks[prefix + name], expected / 11.5, atol=1e-9)
    np.testing.assert_array_equal(
        tasks["in_50"], tasks["observed"].between(wide[0.25].to_numpy(), wide[0.75].to_numpy())
    )


def test_relative_score_and_composite_weigh_locations_and_targets(archive, ensemble_rows, tmp_path):
    """A perfect forecast scores 0 and the ensemble's own 1, so the weights can be read off."""
    truth = pd.read_parquet(truth_file(archive, worlds.SEASON)).astype({"target_end_date": "datetime64[us]"})
    rows = ensemble_rows.assign(
        target_end_date=ensemble_rows["reference_date"] + pd.to_timedelta(7 * ensemble_rows["horizon"], "D")
    )
    rows = rows.merge(truth, "left", ["target", "location", "target_end_date"])
    perfect = (rows["target"] == FLU) & (rows["location"] == "US") | (rows["target"] == "wk inc rsv prop ed visits")
    rows["value"] = rows["observed"].where(perfect).fillna(rows["value"])
    scores = score_folder(archive, write(rows, tmp_path))
    relative = scores.targets.set_index("target")["relative"]
    assert relative[[FLU, "wk inc rsv prop ed visits", "wk inc covid hosp"]].tolist() == pytest.approx([0.8, 0, 1])
    assert scores.composites["composite"].item() == pytest.approx((0.8 + 1 + 1 + 0.5 + 0.5) / 4.5)


def test_unlike_sets_are_compared_on_shared_tasks_with_the_counts_shown(archive, ensemble_rows, tmp_path):
    scores = score_folder(archive, write(ensemble_rows[ensemble_rows["horizon"] == 0], tmp_path))
    assert scores.targets["relative"].tolist() == pytest.approx([1] * 6)
    assert (scores.targets["missing"] / scores.targets["tasks"]).tolist() == pytest.approx([0.75] * 6, abs=0.02)
    assert scores.composites["composite"].isna().all()


def test_pairwise_skill_of_complete_models_is_their_ratio_to_the_baseline(archive, ensemble_rows, tmp_path):
    scores = score_folder(archive, write(ensemble_rows.assign(value=ensemble_rows["value"] * 1.3), tmp_path))
    everyone = pd.concat([scores.tasks, pd.read_parquet(Scorer(archive).hub_scores_file(worlds.SEASON))])
    totals = everyone[(everyone["target"] == FLU) & (everyone["location"] != "US")].groupby("model")["log_wis"].sum()
    pairwise = scores.pairwise[scores.pairwise["target"] == FLU].set_index("model")["log_pairwise"]
    assert pairwise.to_dict() == pytest.approx((totals / totals["FluSight-baseline"]).to_dict())


def test_models_are_scored_apart_only_where_their_tasks_overlap(archive, ensemble_rows, tmp_path):
    is_flu = ensemble_rows["target"] == FLU
    write(ensemble_rows[is_flu], tmp_path, "a-flu")
    write(ensemble_rows[~is_flu], tmp_path, "a-rest")
    assert score_folder(archive, tmp_path).composites[["model", "composite"]].values.tolist() == [
        ["a-flu + a-rest", pytest.approx(1)]
    ]
    write(ensemble_rows, tmp_path, "b-all")
    assert score_folder(archive, tmp_path).composites["model"].tolist() == ["a-flu", "a-rest", "b-all"]


def test_no_overlap_and_repeated_forecasts_are_refused(archive, ensemble_rows, tmp_path):
    with pytest.raises(ChromantisError, match="Not comparable"):
        score_folder(
            archive,
            write(ensemble_rows.assign(reference_date=pd.Timestamp(date(2019, 1, 5))).head(23), tmp_path / "old"),
        )
    shutil.copytree(write(ensemble_rows, tmp_path / "twice"), tmp_path / "twice" / "again")
    with pytest.raises(ChromantisError, match="both forecast"):
        score_folder(archive, tmp_path / "twice")


def test_the_breakdown_finds_the_horizon_that_is_off(archive, ensemble_rows, tmp_path):
    value = ensemble_rows["value"].where(ensemble_rows["horizon"] != 2, ensemble_rows["value"] * 10)
    parts = score_folder(archive, write(ensemble_rows.assign(value=value), tmp_path)).breakdown.set_index("target")
    assert parts.loc[FLU, ["horizon 0", "horizon 1", "horizon 3"]].tolist() == pytest.approx([1, 1, 1])
    assert parts.loc[FLU, "horizon 2"] > parts.loc[FLU, "near peak"] > 1


def test_a_model_without_the_nation_has_only_the_states_mean(archive, ensemble_rows, tmp_path):
    targets = score_folder(archive, write(ensemble_rows[ensemble_rows["location"] != "US"], tmp_path)).targets
    assert targets["relative"].isna().all()
    assert targets["states_relative"].tolist() == pytest.approx([1] * 6)


def test_a_resample_of_rounds_scores_as_those_rounds_alone_do(archive, ensemble_rows):
    scorer, rows = Scorer(archive), ensemble_rows.assign(model="m", value=ensemble_rows["value"] * 1.3)
    tasks = scorer.task_scores(rows, [worlds.SEASON])
    days = sorted(tasks["reference_date"].unique())
    resampled = scorer.compare(tasks).comparisons["m"].totals.relative((worlds.SEASON, FLU), np.eye(len(days)))
    alone = [scorer.compare(tasks[tasks["reference_date"] == day], detailed=False).targets for day in days]
    assert resampled.tolist() == pytest.approx([own.set_index("target").loc[FLU, "relative"] for own in alone])
    assert len(set(resampled)) == len(days) > 1


def test_tasks_that_the_reference_lacks_are_not_compared(archive, ensemble_rows):
    scorer = Scorer(archive)
    tasks = scorer.task_scores(ensemble_rows.assign(model="m"), [worlds.SEASON])
    scores = scorer.compare(tasks.assign(horizon=tasks["horizon"] + 10))
    assert scores.targets["missing"].tolist() == scores.targets["tasks"].tolist()
    assert scores.targets["relative"].isna().all()
    assert scores.breakdown.empty
    assert scores.steadiness.empty
    assert "incomplete" in describe_scores(scores)


def test_without_a_reference_nothing_is_comparable(archive, monkeypatch, tmp_path):
    scorer = Scorer(archive)
    tasks = pd.read_parquet(scorer.hub_scores_file(worlds.SEASON)).assign(role="model")
    tasks.to_parquet(tmp_path / "models.parquet")
    monkeypatch.setattr(scorer, "reference_scores_files", lambda season: [tmp_path / "models.parquet"])
    scores = scorer.compare(tasks)
    assert scores.composites["composite"].empty
    assert scores.breakdown.empty
    assert describe_scores(scores).startswith("Not comparable")


def test_a_backtests_paths_score_as_the_sample_rows_that_a_hub_would_get(home):
    workspace, key = Workspace.open(home), FoldKey(recipe="baseline", period=worlds.SEASON)
    stored = StageRunner(home).backtest(key, Seeds()).forecasts
    tables = []
    for found, number in answered_rounds(workspace.rounds(key), stored):
        forecast = stored.forecast(number)
        tables += [*summary_rows(found, forecast), *sample_rows(found, forecast, observed_for_paths(workspace, found))]
    scores = score_frame(workspace.archive, pa.concat_tables(tables).to_pandas())
    given, own = scores.paths.drop(columns="model"), path_scores(workspace, key, stored)
    assert len(given) == len(own) == 6
    of_100_samples = own["target"].str.contains("flu")
    pd.testing.assert_frame_equal(given[of_100_samples], own[of_100_samples], rtol=1e-4)
    assert all(title in describe_scores(scores) for title in ("by month", "by epidemic phase", "nation alone", "paths"))
