"""What a hub would accept but nobody means to send. Our own files must pass; for others' these are notes."""

from collections.abc import Iterator, Mapping

import numpy as np

from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.rules import rules_of
from chromantis_assets.hubs.validation.cells import Cells
from chromantis_assets.hubs.validation.contents import misdated
from chromantis_assets.hubs.validation.findings import Finding
from chromantis_models.problem import Target

LastValues = Mapping[Target, Mapping[str, float]]  # by location
SMALL_CHANGE = 10  # steps of a target's resolution, added to both sides of a ratio
WRONG_UNIT_RATIO = 5
FAR_RATIO = 10


def check_written_rules(cells: Cells, round_: Round, targets: tuple[Target, ...]) -> Iterator[Finding]:
    rules = rules_of(round_.hub)
    is_fraction = cells.is_in("target", rules.whole_numbers) & (np.floor(cells.values) < cells.values)
    yield from cells.finding("whole_counts", is_fraction, "The hub's README asks for whole numbers of admissions.")
    is_share = cells.is_in("target", (target.name for target in targets if target.unit == "proportion"))
    yield from cells.finding(
        "share_at_most_1", is_share & (cells.values > 1), "A share is a proportion, not a percent."
    )
    if not rules.horizon_timediff:
        yield from misdated(cells, round_)


def check_distance(cells: Cells, last_values: LastValues) -> tuple[list[Finding], list[Finding]]:
    """Targets that lie far from the last observation in most locations, as a wrong unit does; and single locations."""
    is_median = cells.is_in("output_type", ["quantile"]) & cells.is_in("output_type_id", ["0.5"])
    wrong_units, far = [], []
    for target, by_location in last_values.items():
        own = is_median & cells.is_in("horizon", ["0"]) & cells.is_in("target", [target.name])
        medians = cells[own & cells.is_in("location", by_location) & (cells.values >= 0)]
        if not len(medians):
            continue
        last = medians.mapped("location", (by_location.get(text, np.nan) for text in medians.texts["location"]))
        floor = SMALL_CHANGE * target.resolution
        ratio = np.maximum(medians.values + floor, last + floor) / np.minimum(medians.values + floor, last + floor)
        if np.median(ratio) > WRONG_UNIT_RATIO:
            message = f"In most locations, {target.name} is over {WRONG_UNIT_RATIO} times off the last observation."
            wrong_units += medians.finding("units", ratio > WRONG_UNIT_RATIO, f"{message} It is a {target.unit}.")
        else:
            message = f"The median for horizon 0 is over {FAR_RATIO} times off the last observation."
            far += medians.finding("near_last_observation", ratio > FAR_RATIO, message)
    return wrong_units, far
