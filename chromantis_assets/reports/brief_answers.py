"""The brief's answers to its reader, as data for the page: what is happening now, and how earlier forecasts did."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from chromantis_assets.production.track_record import TrackRecord
from chromantis_assets.reports.answer_text import describe_track_record, describe_trend
from chromantis_assets.reports.briefings import Briefing, Notice
from chromantis_assets.reports.tracks import BAND_LEVELS
from chromantis_assets.stages.nowcasts import COLUMNS, nowcast_rows
from chromantis_assets.stages.workspace import Workspace
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.forecast import Forecast, interpolate_quantiles
from chromantis_models.core.problem import Problem

UNCHECKED = "The nowcast, the track record and some masks cannot be shown."


class Phrases:
    """Numbers each distinct sentence, since a season's thousands of answers are made of few of them."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def numbers_of(self, text: str) -> list[int]:
        """The positions of the text's sentences in `all`."""
        return [self._numbers.setdefault(one, len(self._numbers)) for one in re.split(r"(?<=\.) ", text)]

    @property
    def all(self) -> list[str]:
        """The sentences so far."""
        return list(self._numbers)


def answers(
    workspace: Workspace, briefings: Sequence[Briefing], older: Sequence[Forecast]
) -> dict[str, dict[str, Any]]:
    """By target, each round's `nowcasts` and `records`, and the `phrases` that they refer to.

    The track records also count the `older` forecasts, which are from before the first briefing. A briefing whose
    round cannot be read gets a notice.
    """
    problem, track = workspace.problem, TrackRecord(workspace, [*older, *(one.forecast for one in briefings)])
    phrases = {target.name: Phrases() for target in problem.targets}
    found: dict[str, dict[str, Any]] = {name: {"nowcasts": [], "records": []} for name in phrases}
    for briefing in briefings:
        day = briefing.forecast.reference_date
        try:
            nowcasts, records = nowcast_rows(workspace, day, briefing.overrides), track.at(day)
        except ChromantisError as error:  # such as a location without a population; the forecasts still stand
            briefing.notices.append(Notice("Unchecked", f"{UNCHECKED} {error}"))
            nowcasts = records = pd.DataFrame(columns=COLUMNS)
        for name, own in found.items():
            own["nowcasts"].append(_nowcast(nowcasts[nowcasts["target"] == name], problem, phrases[name]))
            own["records"].append(_records(records[records["target"] == name], phrases[name]))
    return {name: own | {"phrases": phrases[name].all} for name, own in found.items()}


def _nowcast(rows: pd.DataFrame, problem: Problem, phrases: Phrases) -> dict[str, Any]:
    """The `weeks`, and by location their `bands`, the chance that the series is `rising`, and that `trend` in words."""
    levels = problem.quantile_levels
    cells = rows.iloc[:: len(levels)]
    weeks: list[date] = sorted(set(cells["target_end_date"]))
    places, steps = (
        pd.Index(axis).get_indexer(pd.Index(cells[name]))
        for name, axis in (("location", list(problem.locations)), ("target_end_date", weeks))
    )
    bands = np.full((len(problem.locations), len(weeks), len(BAND_LEVELS)), np.nan)
    quantiles = rows["value"].to_numpy(float).reshape(-1, len(levels))
    bands[places, steps] = interpolate_quantiles(quantiles, levels, np.array(BAND_LEVELS))
    rising = np.full(len(problem.locations), np.nan)
    rising[places] = cells["chance_rising"]
    trend = [phrases.numbers_of(describe_trend(chance)) for chance in rising]
    return {"weeks": weeks, "bands": bands, "rising": rising.round(3), "trend": trend}


def _records(rows: pd.DataFrame, phrases: Phrases) -> dict[str, dict[int, list[int]]]:
    """By location and horizon, the track record in words."""
    records: dict[str, dict[int, list[int]]] = {}
    row: Any
    for row in rows.itertuples():
        records.setdefault(row.location, {})[row.horizon] = phrases.numbers_of(describe_track_record(row))
    return records
