"""Scores of the rate-change and peak targets, against the hub's ensemble on the tasks that both forecast."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from chromantis_assets.hubs.rounds import Calendar, Round
from chromantis_assets.hubs.rules import Peaks, RateChange
from chromantis_assets.hubs.targets import peak_weeks
from chromantis_assets.scoring.folder_scores import hub_files_in
from chromantis_assets.scoring.relative_wis import ratio
from chromantis_assets.scoring.scorer import truth_file
from chromantis_models.combining.categories import CATEGORIES
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.panel import Array
from chromantis_models.core.weeks import WEEK, season_of

WORST_LOG_SCORE = 10
TASK = ["season", "target", "metric", "reference_date", "horizon", "location"]
Scored = Iterator[tuple[str, str, int, "pd.Series[float]"]]  # target, metric, horizon, and scores by location


def rows_in_folder(calendar: Calendar, folder: Path) -> pd.DataFrame:
    """The rows of all the hub files in a folder, of every output type."""
    return pd.concat(rows.astype({"reference_date": object}) for _, rows in hub_files_in(calendar, folder))


def compare_with_ensemble(calendar: Calendar, rows: pd.DataFrame) -> pd.DataFrame:
    """The states' mean scores beside the ensemble's, by season, target and metric. Lower is better."""
    statement = """from hub_forecasts where role = 'ensemble' and (output_type = 'pmf' or horizon is null)
        and list_contains(?, reference_date)"""
    days = sorted(set(rows["reference_date"]))
    ensemble = calendar.archive.db.execute(statement, [days]).df(date_as_object=True)
    both = task_scores(calendar, rows).merge(task_scores(calendar, ensemble), on=TASK, suffixes=("", "_of_ensemble"))
    means = both.groupby(TASK[:3], as_index=False).agg(
        tasks=("score", "size"), score=("score", "mean"), ensemble=("score_of_ensemble", "mean")
    )
    return means.assign(relative=ratio(means["score"].to_numpy(), means["ensemble"].to_numpy()))


def task_scores(calendar: Calendar, rows: pd.DataFrame) -> pd.DataFrame:
    """One model's score for each rate-change and peak task whose outcome is known, by each metric that applies."""
    problem, parts = calendar.problem, [pd.DataFrame(columns=[*TASK, "score"]).astype({"score": float})]
    rows = rows[(rows["output_type"] == "pmf") | rows["horizon"].isna()]
    rows = rows.astype(dict.fromkeys(("target", "location", "output_type_id"), str))
    if rows.duplicated(["reference_date", "target", "horizon", "location", "output_type_id"]).any():
        raise ChromantisError("Some categories or peaks are forecast twice. Score one model's files at a time.")
    for day in sorted(filter(problem.is_scored, set(rows["reference_date"]))):
        for found in calendar.listed(day):
            for target, metric, horizon, scores in _round_scores(calendar, found, rows[rows["reference_date"] == day]):
                states = scores.dropna().drop(
                    [*problem.scored_apart, *problem.scoring.unscored_locations], errors="ignore"
                )
                keys = dict(zip(TASK, (season_of(day), target, metric, day, horizon, states.index), strict=True))
                parts.append(pd.DataFrame(keys | {"score": states.to_numpy()}))
    return pd.concat(parts, ignore_index=True)


def _round_scores(calendar: Calendar, round_: Round, rows: pd.DataFrame) -> Scored:
    def truth(target: str) -> pd.DataFrame:
        final = pd.read_parquet(truth_file(calendar.archive, season_of(round_.reference_date)))
        return _wide(final[final["target"] == target], "target_end_date", "observed")

    rules = round_.host
    if rules.rate_change and round_.reference_date >= rules.rate_change.first_round:
        yield from _rate_change_scores(rules.rate_change, round_, rows, truth(rules.rate_change.of))
    if rules.peaks:
        yield from _peak_scores(rules.peaks, round_, rows, truth(rules.peaks.of))


def _wide(rows: pd.DataFrame, columns: str = "output_type_id", values: str = "value") -> pd.DataFrame:
    return rows.set_index(["location", columns])[values].unstack()


def _log_score(chance: Array) -> Array:
    return -np.log(np.maximum(chance, np.exp(-WORST_LOG_SCORE)))


def _rate_change_scores(rule: RateChange, round_: Round, rows: pd.DataFrame, truth: pd.DataFrame) -> Scored:
    for horizon in range(len(rule.stable_below)):
        chances = _wide(rows[(rows["target"] == rule.target) & (rows["horizon"] == horizon)]).reindex(
            columns=CATEGORIES
        )
        ends = truth.reindex(index=chances.index, columns=[round_.origin, round_.reference_date + horizon * WEEK])
        change = np.diff(ends.to_numpy(float))[:, 0]
        population = np.array([round_.populations.get(location, np.nan) for location in chances.index])
        happened = rule.category(change, population, np.array(horizon))[:, None] == np.arange(len(CATEGORIES))
        given = np.where(np.isnan(change + population)[:, None], np.nan, chances.to_numpy(float))
        ranked = ((given.cumsum(axis=1) - happened.cumsum(axis=1)) ** 2).sum(axis=1)
        yield rule.target, "ranked probability", horizon, pd.Series(ranked, chances.index)
        yield rule.target, "log score", horizon, pd.Series(_log_score((given * happened).sum(axis=1)), chances.index)


def _peak_scores(rule: Peaks, round_: Round, rows: pd.DataFrame, truth: pd.DataFrame) -> Scored:
    """The peak's scores, once the last of the season's weeks is published. Tied peak weeks are not scored."""
    weeks: list[date] = [week for week in peak_weeks(round_) if season_of(week) == season_of(round_.reference_date)]
    if not weeks or weeks[-1] not in truth.columns:
        return
    season = truth.reindex(columns=weeks)
    quantiles = _wide(rows[rows["target"] == rule.size_target]).reindex(season.index)
    if quantiles.size:
        levels = quantiles.columns.astype(float).to_numpy()
        shortfall = np.log1p(season.max(axis=1).to_numpy())[:, None] - np.log1p(quantiles.to_numpy(float))
        yield (
            rule.size_target,
            "log WIS",
            0,
            pd.Series(2 * (shortfall * (levels - (shortfall < 0))).mean(1), season.index),
        )
    chances = _wide(rows[rows["target"] == rule.week_target]).reindex(index=season.index, columns=list(map(str, weeks)))
    is_peak = season.eq(season.max(axis=1), axis=0).to_numpy()
    chance = np.where(is_peak.sum(axis=1) == 1, (chances.to_numpy(float) * is_peak).sum(axis=1), np.nan)
    yield rule.week_target, "log score", 0, pd.Series(_log_score(chance), season.index)
