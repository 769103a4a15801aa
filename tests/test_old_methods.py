"""Backtests and studies whose hindsight was stored only as a sentence still say so."""

import json

import pandas as pd
import pytest

from chromantis_assets.backtests.results import Backtest
from chromantis_assets.reports.method_summary import summarize_study
from chromantis_assets.storage.files import write_text
from chromantis_assets.storage.home import Home
from chromantis_assets.studies.results import TABLES, StudyResult

WARNING = "Hindsight: error_reference takes reporting errors from 2025-26, which this fold could not have known."
DESIGN = "forward folds, as_published inputs; the control is a."


def method_with(**member):
    members = [{"filled_cells": 0, "newest_cells": 12} | member]
    return {"folds": "forward", "inputs": "as_published", "members": members}


def stored_study(home, **fields):
    tables = dict.fromkeys(TABLES, pd.DataFrame().to_json(orient="split", index=False))
    write_text(home.paths.studies / "s" / "result.json", json.dumps(tables | fields))
    return StudyResult.load(home, "s")


@pytest.mark.parametrize(
    ("member", "expected"),
    [
        ({"notes": [WARNING]}, True),
        ({"notes": ["Pooled without the seeds 1: diverged or not fitted."]}, False),
        ({"notes": ["Worded in another way."], "has_hindsight": True}, True),
        ({"notes": ["Hindsight is not used."], "has_hindsight": False}, False),
    ],
)
def test_the_field_decides_hindsight_and_an_old_note_stands_in_for_it(tmp_path, member, expected):
    home, method = Home(tmp_path), method_with(**member)
    record = {"model": "m", "method": method, "forecasts": "forecasts/f.safetensors", "tasks": "scores/t.parquet"}
    write_text(home.paths.backtests / "a@2025-26.json", json.dumps(record))
    (backtest,) = Backtest.all(home)
    assert backtest.method["members"][0]["has_hindsight"] is expected
    assert summarize_study(stored_study(home, notes=[DESIGN], method=method))["hindsight"] is expected


@pytest.mark.parametrize(
    ("notes", "expected"),
    [
        ([DESIGN], False),
        ([DESIGN, f"a, 2025-26: {WARNING}"], True),
        (["leave_one_season_out folds, as_published inputs; the control is a."], True),
        (["forward folds, reported inputs; the control is a."], True),
    ],
)
def test_a_study_with_only_notes_shows_its_hindsight_and_claims_no_share_of_cells(tmp_path, notes, expected):
    summary = summarize_study(stored_study(Home(tmp_path), notes=notes))
    assert summary["hindsight"] is expected
    assert "%" not in summary["summary"]
    assert [summary["details"], *summary["warnings"]] == notes
