"""Scores by month, by phase and for the nation, on tasks whose answers are known."""

from datetime import date

import duckdb
import numpy as np
import pandas as pd
import pytest

from chromantis_assets.scoring.comparison import SCORES, Comparison, Reference
from chromantis_assets.scoring.steadiness import Steadiness
from chromantis_assets.warehouse.store import sql
from chromantis_models.core.problem import Problem
from chromantis_models.core.weeks import WEEK

DAYS = [date(2025, 11, 22) + number * WEEK for number in range(19)]  # two rounds in November, the last in March
TWO_WAVES = [10, 10, 10, 20, 40, 80, 160, 80, 40, 20, 10, 10, 10, 10, 10, 20, 40, 60, 80]


def steadiness(wis, national="all"):
    """Against a reference that scores 1 everywhere. A task is covered if its WIS is 1 or less."""
    targets = [{"name": "cases", "unit": "count"}, {"name": "visits", "unit": "count", "weight": 3}]
    problem = Problem(targets=targets, locations=("all", "a", "b"), national=national)
    rows = [
        ("2025-26", target.name, day, 0, place, observed, 1.0, 1.0)
        for target in problem.targets
        for day, observed in zip(DAYS, TWO_WAVES, strict=True)
        for place in problem.locations
    ]
    columns = ["season", "target", "reference_date", "horizon", "location", "observed", "wis", "log_wis"]
    with duckdb.connect() as db:
        db.register("reference", pd.DataFrame(rows, columns=columns).astype({"horizon": "int32"}))
        asked = db.execute(sql("reference_tasks")).df()
    asked["month"] = asked["reference_date"].dt.strftime("%Y-%m")
    scores = wis(asked).astype(float)
    tasks = asked.assign(**dict.fromkeys(SCORES, scores), in_50=scores <= 1, in_95=scores <= 1)
    return Steadiness(Comparison(tasks, Reference(problem, "ensemble", asked)))


def test_a_second_wave_rises_too_and_only_the_highest_is_the_peak():
    tasks = steadiness(lambda tasks: tasks["reference_wis"]).matched.query("target == 'cases' and location == 'a'")
    phases = ["level", *["rising"] * 3, *["peak"] * 5, *["falling"] * 3, "level", *["rising"] * 6]
    assert tasks["phase"].tolist() == phases


def test_the_worst_month_is_found_but_not_among_those_with_two_rounds():
    found = steadiness(lambda tasks: tasks["month"].map({"2025-11": 9, "2026-02": 2}).fillna(0.5))
    months = found.table.sort_index().loc["2025-26", "cases", "month"]
    assert months["rounds"].to_dict() == {"2025-11": 2, "2025-12": 4, "2026-01": 5, "2026-02": 4, "2026-03": 4}
    assert months["log_relative"].tolist() == [9, 0.5, 0.5, 2, 0.5]
    assert found.worst_months.loc["2025-26", "cases"].to_dict() == {
        "month": "2026-02",
        "log_relative": 2,
        "coverage_95": 0,
    }


def test_the_nation_is_scored_apart_and_has_its_share_of_a_parts_relative_score():
    table = steadiness(lambda tasks: 1 + 5 * (tasks["location"] == "all")).table.reset_index()
    nation, others = table[table["cut"] == "nation"], table[table["cut"] != "nation"]
    measures = ["relative", "log_relative", "coverage_95"]
    np.testing.assert_allclose(nation[measures], [[6, 6, 0]] * 2)
    np.testing.assert_allclose(others[measures], [[0.8 + 0.2 * 6, 1, 1]] * len(others))
    assert set(others.groupby(["target", "cut"])["tasks"].sum()) == {2 * len(DAYS)}


def test_without_a_nation_every_place_counts_and_targets_count_by_their_weights():
    found = steadiness(lambda tasks: 1 + 4 * (tasks["target"] == "visits"), national=None)
    assert found.table.sort_index().loc["2025-26", "cases", "phase"]["tasks"].sum() == 3 * len(DAYS)
    assert set(found.composites.index.get_level_values("cut")) == {"month", "phase"}
    assert found.composites["relative"].tolist() == pytest.approx([(1 + 3 * 5) / 4] * 9)
