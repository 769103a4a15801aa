"""`overrides.toml` in the home: the values that the user takes out of production, and those that they vouch for."""

import logging
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from chromantis_assets.storage.home import Home
from chromantis_assets.storage.paths import OVERRIDES_FILE
from chromantis_models.core.config import Config
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import SATURDAY, saturday_of

log = logging.getLogger(__name__)


def _saturday(day: date) -> date:
    if day.weekday() != SATURDAY:
        raise ValueError(f"weeks and rounds are named by a Saturday, such as {saturday_of(day)}")
    return day


Saturday = Annotated[date, AfterValidator(_saturday)]
Location = Annotated[str, BeforeValidator(str)]


class Override(Config):
    """A value, a whole week or a whole location that production is not to use."""

    location: Location | None = None  # by default, every location
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    strata: dict[str, str] = Field(default_factory=dict)  # column -> value; by default, every stratum
    target: str | None = None  # by default, every signal
    week: Saturday | None = None  # without one, the location is also left out of the files
    rounds: tuple[Saturday, ...] = ()  # by default, every round

    @model_validator(mode="after")
    def _leaves_something(self) -> Self:
        if self.location is None and self.week is None and not self.strata:
            raise ValueError("give a `location`, `strata`, a `week`, or several")
        return self

    @property
    def stated_reason(self) -> str:
        """The reason as records and messages give it, beside those of the screen."""
        return f"override: {self.reason}"

    def covers(self, signal: str, location: str, week: date | None = None) -> bool:
        """Whether it excludes that value or, without a week, that whole series."""
        return self.location in (None, location) and self.target in (None, signal) and self.week in (None, week)


class Acceptance(Config):
    """A release that was set aside, or a week that was masked, which the user says is right."""

    release: str | None = None
    week: Saturday | None = None
    target: str | None = None  # by default, every signal
    location: Location | None = None  # by default, every location
    strata: dict[str, str] = Field(default_factory=dict)  # column -> value; by default, every stratum
    reason: str = ""

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if bool(self.release) == bool(self.week) or (self.release and (self.target or self.location or self.strata)):
            raise ValueError("give either a `release` alone, or a `week` with any `target` and `location`")
        return self


class Overrides(Config):
    """The whole file."""

    accept: tuple[Acceptance, ...] = ()
    exclude: tuple[Override, ...] = ()

    @classmethod
    def of(cls, home: Home) -> "Overrides":
        """The home's, which are none without the file."""
        path = home.paths.to_read(OVERRIDES_FILE)
        return cls.from_file(path) if path.exists() else cls()

    @model_validator(mode="before")
    @classmethod
    def _accept_may_stand_anywhere(cls, fields: Any) -> Any:
        """In TOML, a line that is added at the end of a file belongs to the last `[[exclude]]`."""
        excluded = fields.get("exclude") if isinstance(fields, dict) else None
        if not (isinstance(excluded, list) and all(isinstance(entry, dict) for entry in excluded)):
            return fields
        lists = [table["accept"] for table in (fields, *excluded) if "accept" in table]
        return fields | {
            "accept": [entry for own in lists for entry in (own if isinstance(own, list) else [own])],
            "exclude": [{name: value for name, value in entry.items() if name != "accept"} for entry in excluded],
        }


def acceptances(home: Home) -> tuple[Acceptance, ...]:
    """What the user has accepted. A mistake in the file stops a forecast, which names it, but never an ingest."""
    try:
        return Overrides.of(home).accept
    except ChromantisError as error:
        log.debug("Nothing is accepted: %s", error)
        return ()


def how_to_accept(entries: Iterable[Acceptance], already: Sequence[Acceptance]) -> str:
    """A sentence with the line for the file. TOML allows a key once, so it repeats what is `already` there."""
    import tomlkit

    tables = tomlkit.array()
    for entry in {entry.model_dump_json(): entry for entry in (*already, *entries)}.values():
        tables.append(table := tomlkit.inline_table())
        table.update(entry.model_dump(exclude_defaults=True))
    place = f"in place of the `accept` line of {OVERRIDES_FILE}" if already else f"in {OVERRIDES_FILE}"
    return f"If the data is right, put this {place}: accept = {tables.as_string()}"
