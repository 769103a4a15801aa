"""`overrides.toml` in the home: data points and locations that the user takes out of production, and why."""

from dataclasses import replace
from datetime import date
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, BeforeValidator, StringConstraints

from chromantis_assets.home import Home
from chromantis_assets.sources.locations import Places
from chromantis_models.config import Config
from chromantis_models.exceptions import ChromantisError
from chromantis_models.panel import Panel, trailing
from chromantis_models.weeks import SATURDAY, saturday_of

OVERRIDES_FILE = "overrides.toml"


def _saturday(day: date) -> date:
    if day.weekday() != SATURDAY:
        raise ValueError(f"weeks and rounds are named by a Saturday, such as {saturday_of(day)}")
    return day


Saturday = Annotated[date, AfterValidator(_saturday)]


class Override(Config):
    location: Annotated[str, BeforeValidator(str)]
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    target: str | None = None  # by default, every signal
    week: Saturday | None = None  # without one, the location is also left out of the files
    rounds: tuple[Saturday, ...] = ()  # by default, every round

    def covers(self, signal: str, location: str, week: date | None = None) -> bool:
        return location == self.location and self.target in (None, signal) and self.week in (None, week)


class Overrides(Config):
    exclude: tuple[Override, ...] = ()


def overrides_for(home: Home, reference_date: date) -> tuple[Override, ...]:
    path = home.path / OVERRIDES_FILE
    given = Overrides.from_file(path).exclude if path.exists() else ()
    signals, places, entries = [signal.name for signal in home.problem.signals], Places(home.problem), []
    for entry in given:
        try:
            entries.append(entry.model_copy(update={"location": places.code(entry.location)}))
        except ValueError as error:
            raise ChromantisError(f"{path} names the location {entry.location!r}, which {error}. Correct it.") from None
    for entry in entries:
        if entry.target not in (None, *signals):
            raise ChromantisError(f"{path} names the target {entry.target!r}. Choose one of: {', '.join(signals)}.")
        if entry.location not in home.problem.locations:
            raise ChromantisError(f"{path} names the location {entry.location}, which is not forecast. Remove it.")
    return tuple(entry for entry in entries if not entry.rounds or reference_date in entry.rounds)


def with_overrides(panel: Panel, overrides: tuple[Override, ...]) -> Panel:
    """The panel without the excluded values, nor any earlier report of them."""
    problem, hidden = panel.problem, np.zeros(panel.values.shape, np.float32)
    for entry in overrides:
        weeks = [entry.week in (None, week) for week in panel.weeks]
        signals = [entry.target in (None, signal.name) for signal in problem.signals]
        hidden[np.ix_(weeks, signals, [location == entry.location for location in problem.locations])] = 1
    reports = np.where(trailing(hidden, panel.reports.shape[-1]) == 1, np.nan, panel.reports)
    return replace(panel, values=np.where(hidden == 1, np.nan, panel.values), reports=reports)
