"""A table's entry in sources.toml and its part of problem.toml, with what had to be assumed."""

import re
from calendar import day_name
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from chromantis_assets.formats.places import Places, states
from chromantis_assets.formats.series import drafted_division
from chromantis_assets.formats.tables import UnreadableTable
from chromantis_assets.sources.drafting import columns as words
from chromantis_assets.sources.drafting.columns import Column, column_named
from chromantis_assets.sources.location_tables import tidy_codes
from chromantis_assets.sources.table_rows import TOTALS, names_a_week
from chromantis_assets.sources.wording import listed
from chromantis_models.core.problem import Unit
from chromantis_models.core.weeks import SATURDAY

ALL = re.compile(r"(grand )?total|all( \w+)?|overall|statewide|national|US|USA|United States", re.IGNORECASE)
NOWHERE = re.compile(r"unknown|unassigned|missing|other|out of .*", re.IGNORECASE)
SIGNAL = r"target|signal|pathogen|disease|virus|indicator|measure|metric|variable|condition|diagnosis|syndrome"
ONE_LOCATION = "all"  # the code of a single series
MOST_TARGETS, SUNDAY, NEARLY_ALL = 12, 6, 0.9


@dataclass(frozen=True)
class Choices:
    """What the user has said of the table, which is then not guessed. Columns go by their headers."""

    week: str | None = None
    location: str | None = None
    values: tuple[str, ...] = ()
    unit: Unit | None = None
    by: tuple[str, ...] = ()  # the columns of strata


def _usual_spellings(column: Column, entries: Collection[str]) -> list[str]:
    """Of those that differ only in capitals or a closing mark, the commonest. Reading then names any other."""
    rarest_first = [str(text) for text in column.texts.value_counts(ascending=True).index if text in entries]
    return sorted({text.casefold().rstrip(".,;:*"): text for text in rarest_first}.values())


def _are_two_letters(codes: list[str]) -> bool:
    """Among such codes NA is Namibia, and not a missing one."""
    return all(re.fullmatch("[A-Z]{2}", code) for code in codes)


@dataclass
class Guess:
    """The fields for a table, worked out from its columns. `unknowns` has a sentence for each assumption."""

    columns: list[Column]
    choices: Choices
    places: Places | None  # those of the user's table of locations
    layout: dict[str, Any] = field(default_factory=dict)
    problem: dict[str, Any] = field(default_factory=dict)
    units: dict[str, Unit] = field(default_factory=dict)  # by target
    in_percent: set[str] = field(default_factory=set)
    unknowns: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._chosen_values = [column_named(self.columns, header) for header in self.choices.values]
        self._left = [column for column in self.columns if column not in self._chosen_values]
        self._keys: list[Column] = []
        self._days = pd.Series(dtype="datetime64[s]")
        self._has_week: Any = slice(None)  # the rows that have one
        self._week_columns = [column for column in self._left if names_a_week(column.header)]
        self._place = self.choices.location and self._take(column_named(self.columns, self.choices.location))
        self._strata = [self._take(column_named(self.columns, header)) for header in self.choices.by]
        self._declare_strata()
        if self.choices.week or len(self._week_columns) < 3 or any(column.has_dates for column in self._left):
            self._week_columns = []
            self._find_weeks()
        self._left = [column for column in self._left if column not in self._week_columns]
        self._find_locations()
        self._find_values()
        self._fit_days()
        if self._left:
            self.unknowns.append(f"These columns are not read: {listed([repr(c.header) for c in self._left])}.")

    def _take(self, column: Column, *, is_key: bool = True) -> Column:
        self._left = [other for other in self._left if other is not column]
        self._keys += [column] if is_key else []
        return column

    def _first(self, pattern: str, *, numbers: bool = True) -> Column | None:
        return next((c for c in self._left if c.says(pattern) and c.has_numbers == numbers), None)

    def _declare_strata(self) -> None:
        for column in self._strata:
            spelled = {text.casefold(): text for text in map(str, reversed(column.texts.dropna().unique()))}
            division = drafted_division([*reversed(spelled.values())])
            self.problem.setdefault("strata", {})[column.header] = division
            total = f"{division['total']!r} is" if "total" in division else "None is"
            self.unknowns.append(f"{total} taken to be the total of {column.header!r}. See `total` in problem.toml.")

    def _of_whole_place(self, people: "pd.Series[float]", place: Column) -> "pd.Series[float]":
        """Each row's population, or that of its whole place where the strata have their own."""
        keys = [column.texts for column in (place, *self._strata)]
        own = people.groupby(keys, observed=True).last().groupby(level=0, observed=True)
        has_totals = all("total" in division for division in self.problem["strata"].values())
        whole = own.max().where(has_totals | (own.nunique() == 1), own.sum())
        return place.texts.astype(object).map(whole)

    def _find_weeks(self) -> None:
        dated = [column for column in self._left if column.has_dates]
        if self.choices.week:
            week = column_named(self.columns, self.choices.week)
        elif dated:  # Saturdays before other days, and both before a day of release
            week = min(dated, key=lambda c: (c.says(words.RELEASE) and not c.says("week"), not c.has_saturdays))
        else:
            self._find_year_and_week()
            return
        self.layout["week"], self._days = self._take(week).header, week.days.dropna()
        self._has_week = week.texts.isin([text for text in week.entries if names_a_week(text)])
        releases = [
            other
            for other in dated
            if other is not week
            and other.says(words.RELEASE)
            and not other.says("week")
            and other.texts[self._has_week].notna().all()
            and (other.days < week.days).mean() < 1 - NEARLY_ALL
        ]
        if releases:
            self.layout["release_day"] = self._take(releases[0]).header
        elif delay := self._first(r"delay|lag\b|\w+ late\b"):
            unit = (
                "days"
                if delay.says("day") or (self._days.dt.day_of_week.nunique() > 1 and not delay.says("week"))
                else "weeks"
            )
            self.layout |= {"release_day": self._take(delay).header, "delay_in": unit}
            self.unknowns.append(f"{delay.header!r} is taken to say how many {unit} late each report came.")
        else:
            self.unknowns.append("No column gives a day of release, so past revisions are unknown.")

    def _find_year_and_week(self) -> None:
        year, week = self._first(r"\w*year\b"), self._first(r"\w*week\b")
        if not (year and week):
            raise UnreadableTable("has no column of dates or weeks; name it with --week")
        self.layout["mmwr"] = {"year": self._take(year).header, "week": self._take(week).header}
        if year.says("iso") or week.says("iso"):
            self.layout["week_numbering"] = "iso"
        elif not week.says("mmwr|epi"):
            self.unknowns.append("Weeks are taken to be numbered as MMWR's. For ISO's, set `week_numbering = \"iso\"`.")

    def _find_locations(self) -> None:
        place = self._place or self._likeliest_place()
        if population := self._first(words.POPULATION):
            self._take(population, is_key=False)
        if place:
            self._with_location_column(self._take(place), population)
        else:
            self._without_location_column(population)

    def _with_location_column(self, place: Column, population: Column | None) -> None:
        self.layout["location"] = place.header
        entries = place.entries + (["NA"] if "NA" in set(place.texts) and _are_two_letters(place.entries) else [])
        dated = set(place.texts[self._has_week])  # and not those in a row of totals or units
        entries = [text for text in entries if text in dated and not text.startswith("#")]  # nor Excel's errors
        if others := [text for text in entries if NOWHERE.fullmatch(text)]:
            self.layout["other_places"] = "|".join(map(re.escape, others))
        tidy = tidy_codes(entries, place.header)
        codes = {text: tidy.get(text, text) for text in _usual_spellings(place, set(entries) - set(others))}
        self._declare_places(list(dict.fromkeys(codes.values())))
        by_place = {"populations": population.numbers} if population else {}
        if population and self._strata:
            by_place["populations"] = self._of_whole_place(population.numbers, place)
        for names in [c for c in self._left if c.says(f"name|{words.PLACE}") and not c.has_numbers]:
            if "location_names" not in by_place and names.goes_with(place) and place.goes_with(names):
                by_place["location_names"] = self._take(names, is_key=False).texts
        for name, cells in () if self.places else by_place.items():
            last = cells.groupby(place.texts, observed=True).last().dropna().to_dict()
            self.problem[name] = {code: last[text] for text, code in codes.items() if text in last}

    def _likeliest_place(self) -> Column | None:
        """Of several, such as a state and a county, the finest; and a code before a name."""
        free = [c for c in self._left if not c.has_dates and not c.says(f"{words.POPULATION}|{SIGNAL}")]
        named = [c for c in free if c.says(words.PLACE) and (not c.has_numbers or self._has_codes(c))]
        if not named:
            plain = [
                c for c in free if c.says("code|name") or not (c.has_numbers or c.says(f"{words.PERSON}|note|comment"))
            ]
            named = [c for c in plain if self._repeats_itself(c) and len(c.entries) > 1][:1]
            self.unknowns += [f"{c.header!r} is taken to hold the locations. If not, use --location." for c in named]
        return max(named, key=lambda c: (len(c.entries), c.says(words.CODE)), default=None)

    def _repeats_itself(self, column: Column) -> bool:
        """As locations do from week to week, unless the weeks go across."""
        return bool(self._week_columns) or 2 * len(column.entries) <= len(column.texts)

    def _has_codes(self, column: Column) -> bool:
        """Unlike the numbers in a column that is headed "Lake County" or "State cases"."""
        is_named = column.says(words.CODE) or not (" " in column.header or column.says(words.MEASURE))
        return is_named and self._repeats_itself(column)

    def _without_location_column(self, population: Column | None) -> None:
        numeric = self._numeric()
        parts = [column for column in numeric if not TOTALS.match(column.header)]
        known = self.places or states()
        are_known = len(parts) > 1 and all(known.knows(column.header) for column in parts)
        are_unmeasured = len(parts) > 1 and 2 * sum(column.says(words.MEASURE) for column in parts) < len(parts)
        if self._chosen_values or not (are_known or are_unmeasured):
            self.layout["is_national"] = True
            self._declare_places([ONE_LOCATION])
            if population and not self.places:
                self.problem["populations"] = {ONE_LOCATION: population.numbers.max()}
            self.unknowns.append(
                "The table is taken to be about one location. If not, use --location; or, if each column is one, "
                "--locations."
            )
            return
        if not are_known:
            self.unknowns.append("Each column is taken to be a location. If they are targets, name them with --value.")
        self.layout["location_columns"] = self._declare_target("value", parts)
        self._declare_places([column.header for column in parts])
        self._left = [column for column in self._left if column not in parts]

    def _declare_places(self, codes: list[str]) -> None:
        if self.places:
            return
        self.problem["locations"] = codes
        if len(codes) > 1 and len(wholes := [code for code in codes if ALL.fullmatch(code)]) == 1:
            self.problem["national"] = wholes[0]

    def _numeric(self) -> list[Column]:
        numeric = [column for column in self._left if column.has_numbers and not column.has_dates]
        unwanted = rf"{words.NOT_A_VALUE}|\w*week\b"
        return [column for column in numeric if column.says(words.MEASURE) or not column.says(unwanted)]

    def _find_values(self) -> None:
        if self._week_columns:
            self.layout["week_columns"] = self._declare_target("value", self._week_columns)
        if self.units:
            self._choose_totals()
            return
        values = self._chosen_values or self._numeric()
        self._left = [column for column in self._left if column not in values]
        if self._is_line_list(values):
            self._declare_line_list(values)
            return
        if not values:
            raise UnreadableTable("has no column of numbers; name it with --value")
        self._choose_totals()
        key = self._kinds_of_row(values)
        if key:
            rows = key.texts.astype(str).str.casefold()
            signals = {
                text: self._declare_target(text, values[:1], rows == text.casefold())
                for text in _usual_spellings(key, key.entries)
            }
            self.layout["long"] = {"key": key.header, "value": values[0].header, "signals": signals}
            self.unknowns.append(
                f"Each entry of {key.header!r} is taken to be a target. Check that none is misspelled."
            )
            self._left += values[1:]
        else:
            self.layout["values"] = {column.header: self._declare_target(column.header, [column]) for column in values}

    def _repeats(self, *more: Column) -> int:
        """The number of rows with the keys of an earlier one, among those that `where` keeps."""
        keys = pd.DataFrame({column.header: column.texts for column in (*self._keys, *more)})
        for header, entry in self.layout.get("where", {}).items():
            keys = keys[column_named(self.columns, header).texts[keys.index] == entry]
        return int(keys.dropna(how="all").duplicated().sum())

    def _is_line_list(self, values: list[Column]) -> bool:
        has_ids = any(c.says(r"(case|patient|record|person|specimen) ?(id|no|number)\b") for c in self.columns)
        return has_ids or (self._repeats() > 0 and all(set(column.entries) <= {"0", "1"} for column in values))

    def _declare_line_list(self, values: list[Column]) -> None:
        flags = [c for c in values if set(c.entries) <= {"0", "1"} or c in self._chosen_values]
        self._left += [column for column in values if column not in flags]
        self.layout["line_list"] = True
        key = self._first(SIGNAL, numbers=False)
        if key and 1 < len(key.entries) <= MOST_TARGETS:
            signals = {text: self._named(text, "count") for text in _usual_spellings(self._take(key), key.entries)}
            value = {"value": flags[0].header} if flags else {}
            self.layout["long"] = {"key": key.header, **value, "signals": signals}
        elif flags:
            self.layout["values"] = {column.header: self._named(column.header, "count") for column in flags}
        else:
            self.layout["count_rows"] = self._named("cases", "count")
        self.unknowns.append("Each row is taken to be a case, and a week without one to be zero.")

    def _choose_totals(self) -> None:
        """A column that divides the rows, and has an entry for their total."""
        for column in [column for column in self._left if not column.says(SIGNAL)]:
            totals = [text for text in column.entries if ALL.fullmatch(text)]
            if len(totals) == 1 and (len(column.entries) == 1 or self._repeats(column) < self._repeats()):
                self.layout.setdefault("where", {})[self._take(column, is_key=False).header] = totals[0]

    def _kinds_of_row(self, values: list[Column]) -> Column | None:
        """The column whose entries are targets, if there is one. Other columns that divide counts are added up."""
        dividing = [column for column in self._left if not column.has_dates and self._repeats(column) < self._repeats()]
        are_counts = all(self._unit(column.header, [column])[0] == "count" for column in values)
        keys = [c for c in self._left if c.says(SIGNAL) and not c.has_numbers and (c in dividing or len(values) == 1)]
        keys += [c for c in dividing if not (are_counts and c.says(f"{words.PERSON}|{words.PLACE}|{words.CODE}"))]
        key = next((column for column in keys if len(column.entries) <= MOST_TARGETS and not column.has_numbers), None)
        if key:
            self._take(key)
        parts = [c for c in dividing if c is not key and c.says(f"{words.PERSON}|{words.PLACE}|{words.CODE}")]
        if parts and are_counts and self._repeats() and not self._repeats(*parts):
            self.layout["sum_rows"] = True
            self.unknowns.append(
                f"Rows of each {' and '.join(repr(column.header) for column in parts)} are added up, which is right "
                "unless they overlap. To forecast each, use --by."
            )
        return key

    def _unit(self, name: str, cells: list[Column], rows: Any = slice(None)) -> tuple[Unit, bool]:
        """The unit, and whether it is in percent."""
        numbers = pd.concat(column.numbers[rows] for column in cells).dropna()
        labels = [Column(name, cells[0].table), *cells[:1]]
        has_sign = any(text.endswith("%") for column in cells for text in column.texts[rows].dropna().unique())
        says_percent = has_sign or any("%" in label.header or label.says("percent|pct") for label in labels)
        if self.choices.unit:
            return self.choices.unit, self.choices.unit == "proportion" and (says_percent or numbers.max() > 1)
        if says_percent and not numbers.max() > 100:
            return "proportion", True
        if any(label.says("prop|share|fraction|positivity") for label in labels) and numbers.max() <= 1:
            return "proportion", False
        is_rate = any(label.says(r"rate|per\b|per ?\d|incidence") for label in labels) or (numbers % 1 > 0).any()
        return "rate" if is_rate else "count", False

    def _declare_target(self, name: str, cells: list[Column], rows: Any = slice(None)) -> str:
        unit, is_percent = self._unit(name, cells, rows)
        name = self._named(name, unit)
        if is_percent:
            self.in_percent.add(name)
            if not any(column.numbers[rows].max() > 1 for column in cells):
                self.unknowns.append(f"{name} is taken to be in percent, though never above 1. See `percent`.")
        withheld = {text for column in cells for text in column.suppressed} - set(self.layout.get("missing", ()))
        if withheld:
            self.layout["missing"] = sorted({*self.layout.get("missing", ()), *withheld})
            self.unknowns.append(
                f"{listed([repr(text) for text in sorted(withheld)])} is taken to be missing, not zero."
            )
        return name

    def _named(self, header: str, unit: Unit) -> str:
        name = header.lstrip("=+@- ") or "value"  # a spreadsheet would take it for a formula
        self.units[name] = unit
        return name

    def _fit_days(self) -> None:
        if self._week_columns:
            self._days = pd.Series(pd.to_datetime([c.header for c in self._week_columns], errors="coerce")).dropna()
        weekdays = self._days.dt.day_of_week.value_counts(normalize=True)
        if weekdays.empty:
            return
        if weekdays.iloc[0] < NEARLY_ALL:
            if not self.layout.get("line_list"):
                self.layout["daily"] = "sum" if set(self.units.values()) == {"count"} else "mean"
                self.unknowns.append(
                    f"Each row is taken to be one day, and a week to be its days' {self.layout['daily']}."
                )
                if never := [name for number, name in enumerate(day_name) if number not in weekdays.index]:
                    self.layout["days_left_out"] = never
        elif (weekday := int(weekdays.index[0])) != SATURDAY:
            ends = weekday == SUNDAY and bool(re.search("end", self.layout.get("week", ""), re.IGNORECASE))
            self.layout["days_to_saturday"] = days = -1 if ends else (SATURDAY - weekday) % 7
            self.unknowns.append(
                f"Weeks go by a {day_name[weekday]}, and each is taken to be that of the Saturday "
                f"{'before' if days < 0 else 'after'} it. If not, change `days_to_saturday`."
            )
