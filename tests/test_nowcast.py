"""The nowcast: what the newest reported weeks will become, and whether they are rising."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from chromantis_assets.api import Project
from chromantis_assets.backtests.nowcast_scores import nowcast_scores, nowcast_tasks_file
from chromantis_assets.scoring.array_scores import array_scores
from chromantis_assets.scoring.scorer import Scorer
from chromantis_assets.stages.nowcasts import nowcast_rows
from chromantis_assets.stages.workspace import Workspace
from chromantis_models.combining.nowcast import nowcast
from chromantis_models.core.masks import without_cells
from chromantis_models.core.panel import trailing
from chromantis_models.core.weeks import WEEK
from tests import worlds

FLU, FLU_ED = 0, 3
LEVELS = worlds.small_world().problem.quantile_levels
MEDIAN = LEVELS.index(0.5)


def reported_as(final, factors, lag=0):
    """A panel of ED shares alone. A week's report at each age is its `final` value times the next of the `factors`."""
    whole = worlds.panel()
    target = whole.problem.targets[FLU_ED].model_copy(update={"lag": lag})
    reports = trailing(final, 12).copy()
    reports[..., :lag] = np.nan
    for age, factor in enumerate(factors, lag):
        reports[..., age] *= factor
    panel = replace(
        whole,
        problem=whole.problem.model_copy(update={"targets": (target,)}),
        values=final[:, None].astype(np.float32),
        reports=reports[:, None].astype(np.float32),
    )
    return panel.with_newest_weeks(panel.reports[-1])


def level(growth=0.0):
    return np.tile(0.05 * np.exp(growth * np.arange(-39, 1))[:, None], len(worlds.LOCATIONS))


@pytest.mark.parametrize("lag", [0, 2])
def test_a_steady_shortfall_is_made_up_in_each_week_that_has_one(lag):
    own = nowcast(reported_as(level(), [0.85, 0.95], lag))
    assert own.weeks(0)[0] == own.reference_date - (1 + lag) * WEEK
    np.testing.assert_allclose(own.reported[0, 1], [0.0425, 0.0475, 0.05, 0.05], rtol=1e-6)
    np.testing.assert_allclose(own.quantiles[..., MEDIAN], 0.05, rtol=2e-3)
    assert own.of_origin().is_given.all() == (lag == 0)


@pytest.mark.parametrize("sd", [0.02, 0.2])
def test_the_spread_covers_revisions_like_the_recent_ones(sd):
    generator, final = np.random.default_rng(0), level()
    quantiles = [nowcast(reported_as(final, [generator.lognormal(-sd, sd, final.shape)])).quantiles for _ in range(40)]
    scores = array_scores(np.array(quantiles)[:, 0, :, 0], LEVELS, final[-1])
    assert 0.45 < scores["in_50"].mean() < 0.7
    assert scores["in_95"].mean() > 0.95


def test_a_rise_that_late_reporting_hides_is_seen():
    own = nowcast(reported_as(level(growth=0.04), [0.85]))
    assert (own.reported[..., 0] < own.reported[..., 2]).all()
    assert (own.chance_rising > 0.95).all()


def test_revisions_that_the_weeks_share_leave_the_trend_surer_than_separate_ones():
    final = level(growth=0.02)
    errors = np.random.default_rng(1).lognormal(0, 0.05, (4, *final.shape))
    errors[:, -1] = 1
    shared, separate = (nowcast(reported_as(final, factors)).chance_rising for factors in ([errors[0]] * 4, errors))
    assert shared.mean() > 0.95 > 0.85 > separate.mean()


def test_noise_about_a_level_is_no_sure_trend():
    generator = np.random.default_rng(2)
    noisy = (level() * generator.lognormal(0, 0.1, level().shape) for _ in range(20))
    chances = np.array([nowcast(reported_as(final, [])).chance_rising for final in noisy])
    assert 0.7 < (abs(chances - 0.5) < 0.4).mean() < 0.9  # a true chance would be uniform


def test_a_new_target_takes_its_spread_from_the_others_of_its_kind():
    reports = worlds.panel().reports.copy()
    reports[:, FLU_ED] = np.nan
    quantiles = nowcast(replace(worlds.panel(), reports=reports)).quantiles[FLU_ED, :, 0]
    assert (quantiles[..., -1] > quantiles[..., 0]).all()


def test_what_is_never_revised_stays_as_reported_and_a_missing_week_is_omitted():
    final = level(growth=0.01)
    final[-1, 1] = np.nan
    own = nowcast(reported_as(final, []))
    np.testing.assert_array_equal(own.quantiles, np.repeat(own.reported[..., None], len(LEVELS), -1))
    assert np.isnan(own.quantiles[0, 1, 0]).all()


def test_a_masked_report_is_shown_and_estimated_but_kept_out_of_hub_files():
    panel = replace(worlds.panel(), values=worlds.panel().values.copy())
    sound = nowcast(panel).quantiles[FLU, 2, 0, MEDIAN]
    panel.values[-1, FLU, 2] = 0
    own = nowcast(without_cells(panel, panel.cells(panel.last_week, panel.problem.targets[FLU].name, "06"), "zero"))
    assert (own.reported[FLU, 2, 0], own.is_masked.sum(), own.quantiles[FLU, 2, 0, 0]) == (0, 1, 0)
    assert own.quantiles[FLU, 2, 0, MEDIAN] == pytest.approx(sound, rel=0.5)
    assert not own.of_origin().is_given[FLU, 2]


def test_a_stored_nowcast_outlasts_a_later_release_but_not_an_earlier_one(tmp_path):
    def releases(*days):
        weeks = [date(2025, 1, 4) + number * WEEK for number in range(40)]
        rows = [
            (week, "A", day, 100 + day.day * (day - week < 2 * WEEK)) for day in days for week in weeks if week < day
        ]
        frame = pd.DataFrame(rows, columns=["week", "location", "out", "cases"]).assign(population=1e6)
        return Project.from_frame(frame, targets={"cases": "count"}, released="out", home=tmp_path)

    day, first, between, later = date(2025, 10, 4), date(2025, 9, 30), date(2025, 10, 1), date(2025, 10, 7)
    before = releases(first).nowcast(reference_date=day)
    pd.testing.assert_frame_equal(releases(later).nowcast(reference_date=day), before)
    assert len(list(tmp_path.glob("forecasts/round-*"))) == 1
    assert releases(between).nowcast(reference_date=day)["reported"].iloc[-1] == 101 != before["reported"].iloc[-1]


def test_a_seasons_nowcasts_are_stored_and_beat_the_reports(home):
    workspace = Workspace.open(home)
    newest = nowcast_scores(workspace, worlds.SEASON).query("age == 0")
    assert list(newest["target"]) == [target.name for target in workspace.problem.targets]
    assert newest["relative_error"].mean() < 0.8
    tasks = pd.read_parquet(nowcast_tasks_file(workspace, worlds.SEASON))
    row = tasks.query("age == 1 and location == '06'").iloc[0]
    assert row["target_end_date"].date() == row["reference_date"] - 2 * WEEK
    rows = nowcast_rows(workspace, row["reference_date"]).set_index(["target", "location", "target_end_date"])
    own = rows.sort_index().loc[row["target"], "06", row["target_end_date"].date()]
    # The scorer gives the same, if it takes the week for a later round's horizon 0.
    hub_rows = pd.DataFrame({"output_type_id": own["quantile"].to_numpy(), "value": own["value"].to_numpy()}).assign(
        model="m", target=row["target"], reference_date=row["target_end_date"], horizon=0, location="06"
    )
    scored = Scorer(workspace.archive).task_scores(hub_rows.assign(output_type="quantile"), [worlds.SEASON])
    for name in ("wis", "in_50", "in_95", "observed"):
        assert scored[name].item() == pytest.approx(row[name])
