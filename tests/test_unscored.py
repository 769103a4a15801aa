"""No forecast is left out of a score, or scored against another week, without a word."""

import pandas as pd
import pytest

from chromantis_assets.scoring.folder_scores import score_folder
from chromantis_assets.warehouse.archive import Archive
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import HUB_LEVELS
from tests import feeds
from tests.clinics import WAVE, export, home_with, series, week


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    home = home_with(tmp_path_factory.mktemp("clinic"), names={"A": "Añasco"})
    export(home, series(WAVE * 2), feeds.LATER)
    return Archive(home)


def forecast():
    keys = {"reference_date": week(49), "target": "cases", "location": "A", "output_type": "quantile"}
    return pd.DataFrame(
        keys | {"horizon": ahead, "target_end_date": week(49 + ahead), "output_type_id": level, "value": 20 * level}
        for ahead in range(4)
        for level in HUB_LEVELS
    )


def score(archive, rows, folder):
    rows.to_csv(folder / f"{week(49)}-our-model.csv", index=False, na_rep="NA")
    return score_folder(archive, folder)


def test_end_dates_that_disagree_with_the_horizons_are_named(clinic, tmp_path):
    rows = forecast()
    with pytest.raises(
        ChromantisError, match=rf"92 rows .* horizon 1 .* ends on {week(50)}, and the row says {week(49)}"
    ):
        score(clinic, rows.assign(horizon=rows["horizon"] + 1), tmp_path)


def test_a_quantile_without_a_value_is_named(clinic, tmp_path):
    rows = forecast()
    with pytest.raises(ChromantisError, match=rf"level 0.01 of cases for A, round {week(49)}, horizon 1"):
        score(clinic, rows.assign(value=rows["value"].drop(23)), tmp_path)


def test_each_task_that_is_not_scored_is_counted_with_its_reason(clinic, tmp_path, caplog):
    rows = forecast()
    assert len(score(clinic, pd.concat([rows.drop(23), rows.assign(target="case")]), tmp_path).tasks) == 2
    for said in (
        "1 task (22 rows) without the quantile level 0.01",
        "1 task (23 rows) whose week has no observation",
        "4 tasks (92 rows) of 'case'",
    ):
        assert said in caplog.text
