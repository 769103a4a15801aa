"""Where the median moved most since the forecast before."""

from collections.abc import Iterator, Sequence

import numpy as np

from chromantis_assets.reports.briefings import Notice
from chromantis_assets.reports.names import amount, short_day
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.weeks import WEEK

LARGEST_CHANGES = 4
CHANGE_FLOOR_STEPS = 50  # added to both medians, so that 2 admissions becoming 6 does not head the list


def largest_changes(now: Forecast, earlier: Sequence[Forecast]) -> list[Notice] | None:
    """The largest changes of the median for the same week. None if no earlier round forecast any of these weeks.

    Each target is compared with its newest forecast among the `earlier` ones, which are oldest first.
    """
    changes = [change for index in range(len(now.problem.targets)) for change in _changes(now, earlier, index)]
    if not changes:
        return None
    return [notice for size, notice in sorted(changes, key=lambda change: -change[0])[:LARGEST_CHANGES] if size > 0]


def _changes(now: Forecast, earlier: Sequence[Forecast], index: int) -> Iterator[tuple[float, Notice]]:
    """The size and the notice of the target's largest changes, each for the nearest week whose median changed."""
    problem, target = now.problem, now.problem.targets[index]
    if not (before := next((one for one in reversed(earlier) if one.is_given[index].any()), None)):
        return
    gap = (now.reference_date - before.reference_date) // WEEK
    if not (shared := [horizon for horizon in problem.horizons if horizon + gap in problem.horizons]):
        return
    new, old = (
        forecast.median[index][:, [problem.horizons.index(horizon + step) for horizon in shared]]
        for forecast, step in ((now, 0), (before, gap))
    )
    floor = CHANGE_FLOOR_STEPS * target.resolution
    sizes = abs(np.log((new + floor) / (old + floor)))
    cells = [(place, (own > 0).argmax()) for place, own in enumerate(sizes) if not np.isnan(own).any()]
    since = "" if gap == 1 else f", since the round of {short_day(before.reference_date)}"
    for cell in sorted(cells, key=lambda cell: -sizes[cell])[:LARGEST_CHANGES]:
        move = "\N{NO-BREAK SPACE}→\N{NO-BREAK SPACE}".join(amount(values[cell], target) for values in (old, new))
        text = f"{move} for {short_day(now.reference_date + shared[cell[1]] * WEEK)}{since}"
        kind = "Up" if new[cell] > old[cell] else "Down"
        yield sizes[cell], Notice(kind, text, target.name, ((problem.locations[cell[0]], ""),))
