"""The `Hub`: all that sets one hub apart from another, as data."""

from datetime import date, datetime, time, timedelta
from statistics import mode
from typing import Any, Self

from pydantic import Field, model_validator

from chromantis_assets.hubs.rules import Bound, Peaks, RateChange
from chromantis_assets.storage.clock import DEFAULT_ZONE, TimeOfDay, Zone, spoken
from chromantis_models.core.config import Config
from chromantis_models.core.weeks import WEEK, saturday_of


class Hub(Config):
    """One hub's habits: its table in hubs.toml. The defaults suit a hubverse hub of which nothing else is known."""

    name: str

    # The calendar.
    zone: Zone = DEFAULT_ZONE
    closing_time: TimeOfDay = time(23)
    closes_days_before: int = Field(3, ge=-7, le=13)  # a round's Saturday, in a usual week
    closes_as_configured: bool = True  # its tasks.json gives each closing day; not if `closes_days_before` is given
    window_outlasts_deadline: bool = False  # its `submissions_due` always ends late, so that is not worth a note
    moved_deadlines: dict[date, date] = Field(default_factory=dict)  # reference date -> the day on which it closes
    publishes_on_closing_day: bool = False  # so nobody need look for its data earlier in the week
    forecasts_without_news: bool = True  # its teams also forecast a round that brought no new data

    # What it asks for.
    has_configuration: bool = True  # without one, it asks for all of the problem in every week, and for no metadata
    infers_dialect: bool = True  # its tasks.json shows how it names rounds and weeks; otherwise it does as we do
    refuses_mismatch: bool = True  # a problem that cannot give all that it asks for is refused before any training
    configuration_reaches_back: bool = True  # its first tasks.json also serves the rounds before it
    refit_weeks: int | None = Field(None, ge=1)  # after which a release has fallen behind; by default, a season

    # What it publishes.
    has_other_locations: bool = True  # its files may name places that are neither the problem's nor states
    populations_reach_back: bool = True  # its first table of populations also serves the rounds before it
    lists_all_populations: bool = False  # so a location without one is a mistake, and takes no stand-in
    releases_are_whole: bool = False  # each has all weeks, so the last one alone is the truth
    always_has_baseline: bool = False  # so ours never stands in as the reference of its scores

    # Its rules for files, beyond tasks.json.
    data_inputs: str | None = None  # what a model's metadata says of its data, unless team.toml does
    bounds: tuple[Bound, ...] = ()
    horizon_timediff: bool = False
    counts_lt_popn: tuple[str, ...] = ()
    whole_numbers: tuple[str, ...] = ()  # asked for in writing, and not enforced
    rate_change: RateChange | None = None
    peaks: Peaks | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_declared_day_stands(cls, fields: Any) -> Any:
        is_declared = isinstance(fields, dict) and "closes_days_before" in fields
        return {"closes_as_configured": False} | fields if is_declared else fields

    @property
    def derived_targets(self) -> set[str]:
        """The targets that are worked out from another target's forecast."""
        peaks = {self.peaks.size_target, self.peaks.week_target} if self.peaks else set()
        return peaks | ({self.rate_change.target} if self.rate_change else set())

    def day_of(self, instant: datetime) -> date:
        """The hub's own date at an instant."""
        return instant.astimezone(self.zone).date()

    def spoken(self, instant: datetime) -> str:
        """An instant as a message gives it, in the hub's zone."""
        return spoken(instant, self.zone)

    def closing_on(self, day: date) -> datetime:
        """The instant at which a round closes whose last day this is."""
        return datetime.combine(day, self.closing_time, self.zone)

    def usual_closing_day(self, reference_date: date) -> date:
        """The day on which a round closes unless its deadline is moved."""
        return reference_date - timedelta(days=self.closes_days_before)

    def deadline(self, reference_date: date) -> datetime:
        """The instant at which a round closes, in the hub's zone."""
        return self.closing_on(self.moved_deadlines.get(reference_date, self.usual_closing_day(reference_date)))

    def open_round(self, now: datetime) -> date:
        """The next round to close. In holiday weeks its reference date may have passed."""
        reference_date = saturday_of(self.day_of(now)) - 2 * WEEK
        while self.deadline(reference_date) < now:
            reference_date += WEEK
        return reference_date

    def release_is_due(self, reference_date: date, now: datetime) -> bool:
        """Whether the round's data may have come out by now."""
        return not self.publishes_on_closing_day or self.day_of(now) >= self.usual_closing_day(reference_date)

    def with_closing_days(self, configured: dict[date, date]) -> Self:
        """The hub with the closing days that its configuration gives by reference date. Moved deadlines stand."""
        if not configured:
            return self
        usual = mode((day - closes).days for day, closes in configured.items())
        moved = configured | self.moved_deadlines
        return self.model_copy(update={"closes_days_before": usual, "moved_deadlines": moved})
