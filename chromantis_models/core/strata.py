"""Dividing every place's values by further columns, such as an age group.

Each pair of place and stratum is one *series*, and takes one position on a panel's location axis under a code such as
`06|65+`. Such codes are joined where data is read and split where it is shown, so the models know only series.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, Field, RootModel, model_validator

from chromantis_models.core.config import Config

SEPARATOR = "|"
TAKEN_COLUMNS = (
    "reference_date", "target", "horizon", "target_end_date", "location", "output_type", "output_type_id", "value",
    "model", "season", "observed", "quantile", "reported", "place",
)  # fmt: skip


def _is_plain_label(text: str) -> str:
    if not re.fullmatch(r"[^\s=+@|-][^\r\n|]*", text):
        raise ValueError("it must be one line without a |, and start with neither a space nor =, +, - or @")
    return text


Label = Annotated[str, AfterValidator(_is_plain_label)]


class Division(Config):
    """One further column: its values, and which of them are the sums of others."""

    values: tuple[Label, ...] = Field(min_length=1)
    total: Label | None = None  # the value that stands for all of a place
    subtotals: dict[Label, tuple[Label, ...]] = Field(default_factory=dict)  # a value -> the parts that it spans

    @property
    def parts(self) -> tuple[str, ...]:
        """The values that are neither the total nor a subtotal."""
        return tuple(value for value in self.values if value != self.total and value not in self.subtotals)

    @property
    def whole(self) -> str | None:
        """The value that leaves nothing out: the total, or else the only one."""
        return self.values[0] if len(self.values) == 1 else self.total

    def parts_of(self, value: str) -> tuple[str, ...]:
        """The parts that a value spans. A part spans itself."""
        return (self.parts if value == self.total else self.subtotals.get(value)) or (value,)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len({value.casefold() for value in self.values}) < len(self.values):
            raise ValueError("each value may appear only once, whatever its capitals")
        if unlisted := [value for value in (self.total, *self.subtotals) if value not in (None, *self.values)]:
            raise ValueError(f"the total {unlisted[0]!r} must be one of the values")
        for value, spanned in self.subtotals.items():
            if len(set(spanned)) < max(len(spanned), 1) or not set(spanned) <= set(self.parts):
                raise ValueError(f"the subtotal {value!r} must list some of {', '.join(self.parts)}, each once")
        return self


class Strata(RootModel[dict[Label, Division]]):
    """A problem's further columns by name. With none, a series' code is its place's."""

    model_config = ConfigDict(frozen=True)
    root: dict[Label, Division] = Field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.root)

    def __getitem__(self, column: str) -> Division:
        return self.root[column]

    @property
    def columns(self) -> list[str]:
        """The columns' names, in the order in which a series' code has their values."""
        return sorted(self.root)

    @property
    def totals(self) -> dict[str, str]:
        """For each column that has one, the value that leaves nothing out."""
        return {column: whole for column in self.columns if (whole := self[column].whole)}

    def code(self, place: str, stratum: Sequence[str]) -> str:
        """The code of a place's series that has these values of the columns."""
        return SEPARATOR.join([place, *stratum])

    def split(self, code: str) -> tuple[str, tuple[str, ...]]:
        """A series' place and its values of the columns. A place's own code has no values."""
        place, *stratum = code.rsplit(SEPARATOR, len(self.root))
        return (place, tuple(stratum)) if len(stratum) == len(self.root) else (code, ())

    def place_of(self, code: str) -> str:
        """The place that a series is of."""
        return self.split(code)[0]

    def series_of(self, place: str, chosen: Mapping[str, str] | None = None) -> list[str]:
        """A place's series, or just those with the `chosen` value in each column that it names."""
        chosen = chosen or {}
        values = ([chosen[column]] if column in chosen else self[column].values for column in self.columns)
        return [self.code(place, stratum) for stratum in product(*values)]

    def total_of(self, place: str) -> str:
        """The series for all of a place or, where some column has no total, the place's own code."""
        return self.code(place, [*self.totals.values()]) if len(self.totals) == len(self.root) else place

    def parts_of(self, code: str) -> list[str]:
        """The finest series that add up to a series. One of the finest gives itself."""
        place, stratum = self.split(code)
        spans = (self[column].parts_of(value) for column, value in zip(self.columns, stratum, strict=True))
        return [self.code(place, parts) for parts in product(*spans)]

    def populations(self, series: Sequence[str], known: Mapping[str, float]) -> dict[str, float]:
        """The `known` populations, and for other series their parts' sum or else an even share of their place's."""
        people = dict(known)
        for code in series:
            place, parts = self.place_of(code), self.parts_of(code)
            if code not in known and all(part in known for part in parts):
                people[code] = sum(known[part] for part in parts)
            elif code not in known and (of_place := known.get(place) or known.get(self.total_of(place))):
                people[code] = of_place * self._even_share(code)
        return people

    def _even_share(self, code: str) -> float:
        share = 1.0
        for column, value in zip(self.columns, self.split(code)[1], strict=False):
            share *= len(self[column].parts_of(value)) / max(len(self[column].parts), 1)
        return share

    @model_validator(mode="after")
    def _columns_are_free(self) -> Self:
        if taken := [column for column in self.root if column.casefold() in TAKEN_COLUMNS]:
            raise ValueError(f"forecasts have a column {taken[0]!r} already; name it otherwise")
        return self
