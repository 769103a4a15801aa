"""What a hub would accept but nobody means to send. Our own files must pass; for others' these are notes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from chromantis_assets.formats.dialects import Dialect
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.validation.cells import Cells
from chromantis_assets.hubs.validation.contents import misdated
from chromantis_assets.hubs.validation.findings import Finding
from chromantis_models.core.panel import Array
from chromantis_models.core.problem import Target
from chromantis_models.core.strata import Strata

# By location: the lowest and the highest that the recent weeks lead one to expect at horizon 0.
Expectations = Mapping[Target, Mapping[str, tuple[float, float]]]
RECENT_WEEKS = 4
SMALL_CHANGE = 10  # steps of a target's resolution, added to both sides of a ratio
WRONG_UNIT_RATIO = 5
FAR_RATIO = 10


def check_written_rules(cells: Cells, round_: Round, targets: tuple[Target, ...]) -> Iterator[Finding]:
    """The breaches of what the hub asks for in writing, or of plain sense, and does not check itself."""
    rules, dialect = round_.host, round_.dialect
    is_fraction = _is_of(cells, rules.whole_numbers, dialect) & (np.floor(cells.values) < cells.values)
    yield from cells.finding("whole_counts", is_fraction, "The hub's README asks for whole numbers of admissions.")
    shares = {target.name for target in targets if target.unit == "proportion"} - set(dialect.percent_targets)
    is_share = _is_of(cells, shares, dialect)
    yield from cells.finding(
        "share_at_most_1", is_share & (cells.values > 1), "A share is a proportion, not a percent."
    )
    if not rules.horizon_timediff and replace(dialect, percent_targets=()).is_plain:
        yield from misdated(cells, round_)


def _is_of(cells: Cells, targets: Collection[str], dialect: Dialect) -> Array:
    return (
        np.full(len(cells), dialect.only_target in targets) if dialect.only_target else cells.is_in("target", targets)
    )


def expected_ranges(target: Target, locations: Sequence[str], values: Array) -> dict[str, tuple[float, float]]:
    """By location, the span of its recent values and of where their last change leads by horizon 0.

    `values` is (week, location) up to the round's origin, with NaN for what is unknown or not believed.
    """
    floor, ranges = SMALL_CHANGE * target.resolution, {}
    for location, series in zip(locations, values[-RECENT_WEEKS - target.lag :].T, strict=True):
        weeks = np.flatnonzero(~np.isnan(series))
        levels = list(series[weeks])
        if len(weeks) > 1:
            weekly_growth = ((levels[-1] + floor) / (levels[-2] + floor)) ** (1 / (weeks[-1] - weeks[-2]))
            levels.append(max((levels[-1] + floor) * weekly_growth ** (len(series) - weeks[-1]) - floor, 0))
        if levels:
            ranges[location] = float(min(levels)), float(max(levels))
    return ranges


def _by_series(cells: Cells, strata: Strata) -> Cells:
    """The cells with each row's series as its location, which is how expectations name it."""
    if not strata or not set(strata.columns) <= set(cells.codes):
        return cells
    columns = ["location", *strata.columns]
    keys, codes = np.unique([cells.codes[column] for column in columns], axis=1, return_inverse=True)
    places, *values = ([cells.texts[column][code] for code in own] for column, own in zip(columns, keys, strict=True))
    series = [strata.code(place, stratum) for place, *stratum in zip(places, *values, strict=True)]
    return replace(cells, codes=cells.codes | {"location": codes.ravel()}, texts=cells.texts | {"location": series})


def check_distance(cells: Cells, expectations: Expectations, round_: Round) -> tuple[list[Finding], list[Finding]]:
    """Targets that lie far from the recent weeks in most locations, as a wrong unit does; and single locations."""
    cells, dialect = _by_series(cells, round_.strata), round_.dialect
    is_median = cells.is_in("output_type", ["quantile"]) & cells.is_in("output_type_id", ["0.5"])
    is_median |= cells.is_in("output_type", ["median", "mean"])
    wrong_units, far = [], []
    for target, ranges in expectations.items():
        own = is_median & cells.is_in("horizon", [str(dialect.horizon_shift)]) & _is_of(cells, [target.name], dialect)
        medians = cells[own & cells.is_in("location", ranges) & (cells.values >= 0)]
        if not len(medians):
            continue
        ends = [ranges.get(text, (np.nan, np.nan)) for text in medians.texts["location"]]
        low, high = (medians.mapped("location", own_ends) for own_ends in zip(*ends, strict=True))
        floor = SMALL_CHANGE * target.resolution
        values = medians.values / dialect.scale(target.name)
        ratio = np.maximum((values + floor) / (high + floor), (low + floor) / (values + floor))
        if np.median(ratio) > WRONG_UNIT_RATIO:
            message = f"In most locations, {target.name} is over {WRONG_UNIT_RATIO} times off the recent weeks."
            unit = "percent" if target.name in dialect.percent_targets else target.unit
            wrong_units += medians.finding("units", ratio > WRONG_UNIT_RATIO, f"{message} It is a {unit}.")
        else:
            message = f"The median for horizon 0 is over {FAR_RATIO} times off the recent weeks."
            far += medians.finding("near_last_observation", ratio > FAR_RATIO, message)
    return wrong_units, far
