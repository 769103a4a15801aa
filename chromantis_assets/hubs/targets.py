"""Everything that a hub asks for in one round, from one outlook."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chromantis_assets.hubs.export import asked_rows, ceilings
from chromantis_assets.hubs.outputs import sample_rows, summary_rows
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.rows import axes_of, summing_to_one
from chromantis_models.combining.categories import CATEGORIES, category_chances
from chromantis_models.combining.peaks import peak_forecast
from chromantis_models.core.forecast import Forecast, midpoints
from chromantis_models.core.panel import Array, Panel
from chromantis_models.core.weeks import season_of

CATEGORY_DRAWS = 1000


@dataclass(frozen=True)
class Outlook:
    """What is known and expected in one round. The panel and the forecasts have the same targets and locations."""

    observed: Panel
    forecast: Forecast
    newest: Forecast  # horizon -1
    season: Forecast | None = None  # sample paths to the season's end
    is_flat: bool = False  # the baseline's, which starts from the newest report and not from its correction

    def position(self, target: str) -> int | None:
        """A target's index in the forecast's arrays, or None if it is forecast nowhere."""
        names = axes_of(self.forecast)[0]
        return names.index(target) if target in names and self.forecast.is_given[names.index(target)].any() else None


def all_rows(round_: Round, outlook: Outlook) -> pa.Table:
    """The rows of the round's file: quantiles and, where the hub takes them, categories, peaks and samples."""
    newest = pa.concat_tables(summary_rows(round_, outlook.newest))
    for task in round_.tasks:
        if task.is_required("sample"):  # and paths begin at horizon 0
            newest = newest.filter(pc.invert(pc.is_in(newest["target"], pa.array(task.allowed("target")))))
    further = [*_rate_change_rows(round_, outlook), *_peak_rows(round_, outlook)]
    further += sample_rows(round_, outlook.forecast, outlook.observed)
    return pa.concat_tables([newest, *summary_rows(round_, outlook.forecast), *further])


def _rate_change_rows(round_: Round, outlook: Outlook) -> Iterator[pa.Table]:
    rule, forecast = round_.host.rate_change, outlook.forecast
    if not rule or round_.reference_date < rule.first_round or (target := outlook.position(rule.of)) is None:
        return
    problem = forecast.problem
    horizons = [horizon for horizon in problem.horizons if horizon < len(rule.stable_below)]
    draws = forecast.at_levels(midpoints(CATEGORY_DRAWS))[target, :, : len(horizons)]
    change = draws.round() - _origin_level(outlook, target).round()[:, None, None]
    known = zip(problem.locations, outlook.observed.population, strict=True)
    population = np.array([round_.populations.get(location, people) for location, people in known])
    chances = category_chances(rule.category(change, population[:, None, None], np.array(horizons)[:, None]))
    values = np.where(np.isnan(change[..., :1]), np.nan, summing_to_one(chances))
    yield asked_rows(round_, values[None], ([rule.target], problem.locations, horizons), "pmf", CATEGORIES)


def _origin_level(outlook: Outlook, target: int) -> Array:
    """(location,): the newest week's level or, where it is missing, the way from the last report to the forecast."""
    values, first = outlook.observed.values[::-1, target], outlook.forecast.median[target, :, 0]
    age = (~np.isnan(values)).argmax(axis=0)
    last = values[age, np.arange(len(age))]
    newest = values[0] if outlook.is_flat else outlook.newest.median[target, :, 0]
    return np.where(np.isnan(newest), last + (first - last) * age / (age + 1), newest)


def _peak_rows(round_: Round, outlook: Outlook) -> Iterator[pa.Table]:
    rule, season, forecast = round_.host.peaks, outlook.season, outlook.forecast
    if not rule or season is None or season.paths is None or (target := outlook.position(rule.of)) is None:
        return
    listed = peak_weeks(round_)
    weeks = [week for week in listed if season_of(week) == season_of(round_.reference_date)]
    if not weeks:
        return
    history = outlook.observed.values[:, target].copy()
    history[-1] = _origin_level(outlook, target)
    peaks = peak_forecast(history, forecast, season, target, weeks)
    size = np.minimum(peaks.size.round(), ceilings(round_, forecast)[target, :, None])
    chances = np.zeros((len(size), len(listed)))
    chances[:, [listed.index(week) for week in weeks]] = peaks.week
    for name, values, output_type, ids in (
        (rule.size_target, size, "quantile", forecast.problem.quantile_levels),
        (rule.week_target, summing_to_one(chances), "pmf", listed),
    ):
        given = np.where(np.isnan(size[:, :1]), np.nan, values)[None, :, None]
        axes = ([name], forecast.problem.locations, [None])
        yield asked_rows(round_, given, axes, output_type, [str(one) for one in ids])


def peak_weeks(round_: Round) -> list[date]:
    """The weeks among which the hub lets a peak fall, in order. Empty if it asks for no peak."""
    rule = round_.host.peaks
    tasks = [task for task in round_.tasks if rule and rule.week_target in task.allowed("target")]
    return sorted(date.fromisoformat(week) for task in tasks for week in task.output_ids("pmf"))


def without_series(outlook: Outlook, left_out: Array) -> Outlook:
    """The outlook with no forecast for the series that `left_out`, (target, location), marks."""

    def blanked(forecast: Forecast) -> Forecast:
        return replace(forecast, quantiles=np.where(left_out[..., None, None], np.nan, forecast.quantiles))

    return replace(outlook, forecast=blanked(outlook.forecast), newest=blanked(outlook.newest))
