"""Applying the user's exclusions to one round."""

from dataclasses import replace
from datetime import date

import numpy as np

from chromantis_assets.formats.places import Places
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.overrides import Acceptance, Override, Overrides
from chromantis_assets.storage.paths import OVERRIDES_FILE
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.masks import without_cells
from chromantis_models.core.panel import Panel, trailing


def overrides_for(home: Home, reference_date: date) -> tuple[Override, ...]:
    """The round's exclusions, one for each series that they name. Checks the whole file."""
    given = Overrides.of(home)
    for acceptance in given.accept:
        _checked_series(home, acceptance)
    entries = [
        entry.model_copy(update={"location": code, "strata": {}})
        for entry in given.exclude
        for code in _checked_series(home, entry)
    ]
    return tuple(entry for entry in entries if not entry.rounds or reference_date in entry.rounds)


def _checked_series(home: Home, entry: Override | Acceptance) -> list[str | None]:
    path, signals = home.paths.own(OVERRIDES_FILE), [signal.name for signal in home.problem.signals]
    if entry.target not in (None, *signals):
        raise ChromantisError(f"{path} names the target {entry.target!r}. Choose one of: {', '.join(signals)}.")
    try:
        series = Places(home.problem).series(entry.location, entry.strata)
    except ValueError as error:
        raise ChromantisError(f"{path} names {error}. Correct it.") from None
    if not (forecast := [code for code in series if code in (None, *home.problem.locations)]):
        raise ChromantisError(f"{path} names the location {entry.location}, which is not forecast. Remove it.")
    return forecast


def with_overrides(panel: Panel, overrides: tuple[Override, ...]) -> Panel:
    """The panel without the excluded values, nor any earlier report of them."""
    for entry in overrides:
        hidden = panel.cells(entry.week, entry.target, entry.location)
        # The user's reason takes the place of the screen's.
        others = tuple(mask for mask in panel.masks if not entry.covers(mask.signal, mask.location, mask.week))
        reason = entry.stated_reason
        masks = (*others, *(replace(mask, reason=reason) for mask in panel.masks if mask not in others))
        reports = np.where(trailing(hidden.astype(np.float32), panel.reports.shape[-1]) == 1, np.nan, panel.reports)
        panel = without_cells(replace(panel, reports=reports, masks=masks), hidden, reason)
    return panel
