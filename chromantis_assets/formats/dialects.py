"""How a hub names its rounds and weeks, where that differs from our way.

Chromantis names a round by the Saturday that ends the week of its deadline, and counts horizons from that week. Where
the hub's horizon 1 is an earlier week, because its data comes late, that week takes the place of the deadline's.
"""

import json
import re
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any, Literal

from chromantis_models.core.problem import Problem
from chromantis_models.core.weeks import SATURDAY, WEEK, saturday_of

END_COLUMNS = ("target_end_date", "target_date")
FORECAST_TYPES = ("quantile", "sample", "mean", "median")  # the outputs that follow from a forecast of a weekly value


def listed(task: dict[str, Any], column: str, kinds: tuple[str, ...] = ("required", "optional")) -> list[Any]:
    """The values that a model task permits in a column."""
    lists = task["task_ids"].get(column) or {}
    return [value for kind in kinds for value in lists.get(kind) or [] if value not in (None, "NA")]


def weekly_tasks(round_: dict[str, Any]) -> list[dict[str, Any]]:
    """The model tasks of one block of `rounds` that ask for a value some weeks ahead."""
    return [t for t in round_["model_tasks"] if set(t["output_type"]) & set(FORECAST_TYPES) and listed(t, "horizon")]


def targets_of(task: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """A model task's targets by name, each with its `target_metadata`, which may be empty."""
    about = {entry.get("target_id"): entry for entry in task.get("target_metadata") or []}
    return {name: about.get(name, {}) for name in listed(task, "target") or about}


def largest_value(task: dict[str, Any]) -> float | None:
    """The most that a model task lets a forecast value be, if it sets a limit."""
    specs = (spec for kind, spec in task["output_type"].items() if kind in FORECAST_TYPES)
    return next((spec["value"]["maximum"] for spec in specs if "maximum" in spec.get("value", {})), None)


def is_in_percent(task: dict[str, Any], target: str) -> bool:
    """Whether a model task takes the target in percent. Some hubs say "percentage" of a value that ends at 1."""
    units, largest = targets_of(task)[target].get("target_units") or "", largest_value(task)
    return largest == 100 or (bool(re.search("percent|pct|%", units, re.IGNORECASE)) and largest != 1)


@dataclass(frozen=True)
class Dialect:
    """A hub's names and shifts for rounds, horizons and weeks. Each shift is its value less ours."""

    round_column: str = "reference_date"
    round_shift: timedelta = timedelta()
    horizon_shift: int = 0
    end_column: str | None = "target_end_date"
    end_shift: timedelta = timedelta()
    only_target: str | None = None  # of a hub whose files have no target column
    percent_targets: tuple[str, ...] = ()  # proportions here, and percents in the hub's files

    @property
    def is_plain(self) -> bool:
        """Whether the hub names everything as we do, so that nothing needs translating."""
        return self == Dialect()

    def scale(self, target: str) -> float:
        """The hub's value of a target over ours."""
        return 100 if target in self.percent_targets else 1

    @classmethod
    def for_problem(cls, configuration: str, problem: Problem, hub: str) -> "Dialect":
        """The dialect of one of a problem's hubs: that of its `tasks.json`, under what the problem declares."""
        shown = cls.of(configuration, problem.horizon_zero_days.get(hub))
        shares = (target for target in problem.targets if target.hub == hub and target.unit == "proportion")
        in_percent = (t for t in shares if t.in_percent or (t.in_percent is None and t.name in shown.percent_targets))
        return replace(shown, percent_targets=tuple(target.name for target in in_percent))

    @classmethod
    def of(cls, configuration: str, horizon_zero_days: int | None = None) -> "Dialect":
        """The dialect that a `tasks.json` shows. A ValueError's message continues "its configuration ..."."""
        try:
            rounds = [round_ for round_ in json.loads(configuration)["rounds"] if weekly_tasks(round_)]
            if not rounds:
                raise ValueError("asks for no quantiles, samples, means or medians of a target with horizons")
            tasks = [task for round_ in rounds for task in weekly_tasks(round_)]
            in_percent = {name for task in tasks for name in targets_of(task) if is_in_percent(task, name)}
            found = _inferred(rounds[-1], weekly_tasks(rounds[-1])[0], horizon_zero_days)
            return replace(found, percent_targets=tuple(sorted(in_percent)))
        except (json.JSONDecodeError, KeyError, IndexError, TypeError, AttributeError) as error:
            raise ValueError(f"is not a hubverse tasks.json ({error!r})") from None


def _inferred(round_: dict[str, Any], task: dict[str, Any], horizon_zero_days: int | None) -> Dialect:
    column = round_["round_id"] if round_.get("round_id_from_variable") else "reference_date"
    end_column = next((name for name in END_COLUMNS if name in task["task_ids"]), None)
    days, ends = (sorted(map(date.fromisoformat, listed(task, name or ""))) for name in (column, end_column))
    about = (task.get("target_metadata") or [{}])[0]
    if not days or len({day.weekday() for day in days}) > 1 or about.get("time_unit", "week") != "week":
        raise ValueError("does not name its rounds by one day of the week, with horizons in weeks")
    day, due = days[-1], round_["submissions_due"]
    if column == "reference_date" and day.weekday() == SATURDAY and not horizon_zero_days:
        ours = first_week = day
    else:
        if horizon_zero_days is None:
            first_week = _week_of_horizon_zero(days, ends, sorted(map(int, listed(task, "horizon"))))
        else:
            first_week = nearest_saturday(day + timedelta(days=horizon_zero_days))
        ours = min(saturday_of(window_day(due, "end", day)), first_week + WEEK)
    return Dialect(
        round_column=column,
        round_shift=day - ours,
        horizon_shift=(ours - first_week).days // 7,
        end_column=end_column,
        end_shift=ends[0] - nearest_saturday(ends[0]) if ends else timedelta(),
        only_target=None if "target" in task["task_ids"] else about["target_id"],
    )


def window_day(due: dict[str, Any], end: Literal["start", "end"], round_day: date) -> date:
    """The first or last day of a `submissions_due` block."""
    return round_day + timedelta(days=due[end]) if "relative_to" in due else date.fromisoformat(due[end])


def nearest_saturday(day: date) -> date:
    """The Saturday that stands for a week which ends on another day."""
    return saturday_of(day - timedelta(days=3))


def _week_of_horizon_zero(days: list[date], ends: list[date], horizons: list[int]) -> date:
    """Of the last round. The listed end dates tell, if the first and the last agree."""
    gaps = {ends[i] - days[i] - timedelta(weeks=horizons[i]) for i in (0, -1) if ends}
    if len(gaps) == 1 and abs(min(gaps).days) < 7:
        return nearest_saturday(days[-1] + min(gaps))
    if abs((nearest_saturday(days[-1]) - days[-1]).days) > 2:
        raise ValueError("does not show on which day a horizon's week ends (`horizon_zero_days` in problem.toml can)")
    return nearest_saturday(days[-1])
