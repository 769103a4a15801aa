"""Reading the user's exclusions for one round."""

from datetime import date

from chromantis_assets.formats.places import Places
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.overrides import Acceptance, Override, Overrides
from chromantis_assets.storage.paths import OVERRIDES_FILE
from chromantis_models.core.exceptions import ChromantisError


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
