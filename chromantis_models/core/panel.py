"""Everything that was known at one instant. Models receive a panel, never the archive."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, wraps
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import safetensors.numpy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from chromantis_models.core.nesting import Nesting
from chromantis_models.core.problem import Problem
from chromantis_models.core.weeks import WEEK, season_of

Array = NDArray[Any]
FALLS_TO_ZERO_OF_A_SMALL_PLACE = 3


@dataclass(frozen=True)
class Mask:
    """A published value that a panel hides, and why."""

    signal: str
    location: str
    week: date
    value: float
    reason: str


@dataclass(frozen=True, eq=False)
class Panel:
    """Weekly values in their published units, in the problem's order of signals and locations.

    NaN means unreported or masked, never zero. The *origin* of a round is the week before its
    reference date, and a value's *age* is the number of weeks that it lies before the origin.
    """

    problem: Problem
    last_week: date
    population: Array  # (location,)
    values: Array  # (week, signal, location): the newest value known
    reports: Array  # (origin week, signal, location, age): the value known at that round's deadline
    masks: tuple[Mask, ...] = ()  # of the recent weeks

    def __post_init__(self) -> None:
        cells = (len(self.values), len(self.problem.signals), len(self.problem.locations))
        if self.values.shape != cells or self.reports.shape[:3] != cells:
            raise ValueError(f"values {self.values.shape} and reports {self.reports.shape} must fit {cells}")
        if self.population.shape != cells[2:] or not (self.population > 0).all():
            raise ValueError("every location needs a positive population")
        if (self.values < 0).any() or np.isinf(self.values).any():
            raise ValueError("values must be NaN, or finite and not negative")

    @cached_property
    def weeks(self) -> list[date]:
        """The Saturdays of the first axis, oldest first."""
        return [self.last_week - age * WEEK for age in reversed(range(len(self.values)))]

    @property
    def observed(self) -> Array:
        """Whether each (week, signal, location) has a value."""
        return ~np.isnan(self.values)

    @property
    def has_targets(self) -> Array:
        """(week,): whether any target has a value anywhere."""
        return np.asarray(self.observed[:, : len(self.problem.targets)].any(axis=(1, 2)))

    @property
    def resolution(self) -> Array:
        """The smallest step of each signal, as (signal, 1) so that it broadcasts over locations."""
        return np.array([[signal.resolution] for signal in self.problem.signals], np.float32)

    @property
    def target_values(self) -> Array:
        """(week, target, location): `values` without the auxiliary signals."""
        return self.values[:, : len(self.problem.targets)]

    @property
    def target_resolution(self) -> Array:
        """(target, 1): the smallest step of each target, which keeps the log of a zero finite."""
        return self.resolution[: len(self.problem.targets)]

    @cached_property
    def nesting(self) -> Nesting:
        """Which of the series lie within which."""
        return Nesting.of(self.problem)

    @cached_property
    def one_case(self) -> Array:
        """(signal, location): the value of one case, which is a larger share or rate in a small place."""
        positive = np.sort(np.where(self.values > 0, self.values, np.inf), axis=0)
        low = np.take_along_axis(positive, (self.values > 0).sum(axis=0, keepdims=True) // 10, 0)[0]
        # A rate that falls to zero again and again is of a place so small that its low values are single cases.
        is_grainy = ((self.values[1:] == 0) & (self.values[:-1] > 0)).sum(axis=0) >= FALLS_TO_ZERO_OF_A_SMALL_PLACE
        units = np.array([[signal.unit] for signal in self.problem.signals])
        # A local area may see so few visits in a week that one of them is a share of a percent or more.
        largest_share = np.where(self.nesting.is_local, np.float32(1), 5 * self.resolution)
        return np.select(
            [(units == "proportion") & np.isfinite(positive[0]), (units == "rate") & is_grainy],
            [np.clip(positive[0], self.resolution, largest_share), np.maximum(low, self.resolution)],
            self.resolution,
        )

    def cells(self, week: date | None, signal: str | None, location: str | None) -> Array:
        """(week, signal, location): true for the cells so named. None stands for all."""
        weeks = np.array([week in (None, own) for own in self.weeks])
        signals = np.array([signal in (None, own.name) for own in self.problem.signals])
        locations = np.array([location in (None, own) for own in self.problem.locations])
        return weeks[:, None, None] & signals[:, None] & locations

    @cached_property
    def seasons(self) -> Array:
        """The name of each week's season."""
        return np.array([season_of(week) for week in self.weeks])

    @cached_property
    def first_reported_origin(self) -> int:
        """The first week with an archived report.

        Archives are much shorter than histories, so work on reports can start here.
        """
        has_reports = np.isfinite(self.reports).reshape(len(self.reports), -1).any(axis=1)
        return int(np.argmax(has_reports)) if has_reports.any() else len(self.reports) - 1

    def without(self, hidden_weeks: Array) -> "Panel":
        """The panel with no trace of some weeks: neither their values, nor any report of or from them."""
        values = np.where(hidden_weeks[:, None, None], np.nan, self.values)
        of_hidden = trailing(hidden_weeks.astype(float), self.reports.shape[-1]) == 1
        hidden = of_hidden | hidden_weeks[:, None]
        return replace(self, values=values, reports=np.where(hidden[:, None, None], np.nan, self.reports))

    def between(self, first_week: date, last_week: date) -> "Panel":
        """The same data on another range of weeks, blank where it has none."""
        if (first_week, last_week) == (self.weeks[0], self.last_week):
            return self
        rows = np.arange((first_week - self.weeks[0]) // WEEK, (last_week - self.weeks[0]) // WEEK + 1)
        held = (rows >= 0) & (rows < len(self.values))
        values, reports = (np.full((len(rows), *a.shape[1:]), np.nan, a.dtype) for a in (self.values, self.reports))
        values[held], reports[held] = self.values[rows[held]], self.reports[rows[held]]
        return replace(self, last_week=last_week, values=values, reports=reports)

    def with_gaps_filled(self) -> "Panel":
        """The panel with each missing value replaced by the last one before it, if there is any."""
        weeks = np.arange(len(self.values))[:, None, None]
        last_seen = np.maximum.accumulate(np.where(self.observed, weeks, 0))
        return replace(self, values=np.take_along_axis(self.values, last_seen, 0))

    def with_newest_weeks(self, window: Array) -> "Panel":
        """The panel with other values for its last weeks. `window` is (signal, location, age)."""
        values = self.values.copy()
        values[-window.shape[-1] :] = np.moveaxis(window[..., ::-1], -1, 0)
        return replace(self, values=values)

    def save(self, path: Path) -> None:
        """Write the panel to a file, for fitting on a machine that has the models and no warehouse."""
        arrays = {name: np.ascontiguousarray(getattr(self, name)) for name in ("population", "values", "reports")}
        about = {"problem": self.problem.model_dump_json(), "last_week": str(self.last_week)}
        safetensors.numpy.save_file(arrays, path, about)

    @classmethod
    def load(cls, path: Path) -> "Panel":
        """The panel that `save` wrote."""
        with safetensors.safe_open(path, "numpy") as file:
            about = file.metadata()
        problem, last_week = Problem.model_validate_json(about["problem"]), date.fromisoformat(about["last_week"])
        arrays = safetensors.numpy.load_file(path)
        return cls(problem, last_week, arrays["population"], arrays["values"], arrays["reports"])

    def narrowed_to(self, problem: Problem, history_weeks: int) -> "Panel":
        """The panel with only the signals and ages that a recipe reads."""
        kept = [self.problem.signals.index(signal) for signal in problem.signals]
        return replace(
            self, problem=problem, values=self.values[:, kept], reports=self.reports[:, kept, :, :history_weeks]
        )

    @cached_property
    def digest(self) -> str:
        """A name for the panel's content. It leaves out the problem's defaults, so a new field changes no name."""
        unread = {"scoring", "evaluation", "location_names", "focus"}
        fields = self.problem.model_dump(mode="json", exclude=unread, exclude_defaults=True)
        return self.digest_with(json.dumps(fields, sort_keys=True))

    def digest_with(self, problem: str) -> str:
        """The hash of the panel's arrays and of a description of its problem."""
        content = hashlib.sha256(f"{problem}{self.last_week}".encode())
        for array in (self.population, self.values, self.reports):
            content.update(np.ascontiguousarray(np.where(np.isnan(array), -1, array), np.float32).data)
        return content.hexdigest()


def once_per_panel(derive: Callable[[Panel], Array]) -> Callable[[Panel], Array]:
    """Every seed and recipe of a study is shown the same panels. The result is kept for as long as the panel is."""
    results = WeakKeyDictionary[Panel, Array]()

    @wraps(derive)
    def remembered(panel: Panel) -> Array:
        if panel not in results:
            results[panel] = derive(panel)
        return results[panel]

    return remembered


def trailing(values: Array, weeks: int) -> Array:
    """Each week's history on a new last axis, by age: the week itself comes first."""
    before = np.full((weeks - 1, *values.shape[1:]), np.nan, values.dtype)
    return sliding_window_view(np.concatenate([before, values]), weeks, axis=0)[..., ::-1]


def leading(values: Array, horizons: tuple[int, ...]) -> Array:
    """Each origin's labels on a new last axis. Horizon 0 is the week after the origin."""
    weeks = np.arange(len(values))[:, None] + np.array(horizons) + 1
    with_blank = np.concatenate([values, np.full_like(values[:1], np.nan)])
    return np.moveaxis(with_blank[np.where((weeks >= 0) & (weeks < len(values)), weeks, -1)], 1, -1)


def mean_observed(values: Array, axis: int | tuple[int, ...]) -> Array:
    """The mean of what is not NaN, and NaN without a warning where nothing is."""
    count = (~np.isnan(values)).sum(axis)
    return np.where(count > 0, np.nansum(values, axis) / np.maximum(count, 1), np.nan).astype(values.dtype)
