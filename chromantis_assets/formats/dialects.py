"""How a hub names its rounds and weeks, where that differs from our way.

Chromantis names a round by the Saturday that ends the week of its deadline, and counts horizons from that week.
"""

import json
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Literal

from chromantis_models.core.weeks import SATURDAY, saturday_of

END_COLUMNS = ("target_end_date", "target_date")


def listed(task: dict[str, Any], column: str, kinds: tuple[str, ...] = ("required", "optional")) -> list[Any]:
    """The values that a model task permits in a column."""
    lists = task["task_ids"].get(column) or {}
    return [value for kind in kinds for value in lists.get(kind) or [] if value not in (None, "NA")]


@dataclass(frozen=True)
class Dialect:
    """A hub's names and shifts for rounds, horizons and weeks. Each shift is its value less ours."""

    round_column: str = "reference_date"
    round_shift: timedelta = timedelta()
    horizon_shift: int = 0
    end_column: str | None = "target_end_date"
    end_shift: timedelta = timedelta()
    only_target: str | None = None  # of a hub whose files have no target column

    @property
    def is_plain(self) -> bool:
        """Whether the hub names everything as we do, so that nothing needs translating."""
        return self == Dialect()

    @classmethod
    def of(cls, configuration: str) -> "Dialect":
        """The dialect that a `tasks.json` shows. A ValueError's message continues "its configuration ..."."""
        try:
            round_ = json.loads(configuration)["rounds"][-1]
            weekly = [t for t in round_["model_tasks"] if "quantile" in t["output_type"] and listed(t, "horizon")]
            if not weekly:
                raise ValueError("has no quantile target with horizons")
            return _inferred(round_, weekly[0])
        except (json.JSONDecodeError, KeyError, IndexError, TypeError, AttributeError) as error:
            raise ValueError(f"is not a hubverse tasks.json ({error!r})") from None


def _inferred(round_: dict[str, Any], task: dict[str, Any]) -> Dialect:
    column = round_["round_id"] if round_.get("round_id_from_variable") else "reference_date"
    end_column = next((name for name in END_COLUMNS if name in task["task_ids"]), None)
    days, ends = (sorted(map(date.fromisoformat, listed(task, name or ""))) for name in (column, end_column))
    about = (task.get("target_metadata") or [{}])[0]
    if not days or len({day.weekday() for day in days}) > 1 or about.get("time_unit", "week") != "week":
        raise ValueError("does not name its rounds by one day of the week, with horizons in weeks")
    day, due = days[-1], round_["submissions_due"]
    if column == "reference_date" and day.weekday() == SATURDAY:
        ours = first_week = day
    else:
        ours = saturday_of(window_day(due, "end", day))
        first_week = _week_of_horizon_zero(days, ends, sorted(map(int, listed(task, "horizon"))))
    return Dialect(
        round_column=column,
        round_shift=day - ours,
        horizon_shift=(ours - first_week).days // 7,
        end_column=end_column,
        end_shift=ends[0] - _nearest_saturday(ends[0]) if ends else timedelta(),
        only_target=None if "target" in task["task_ids"] else about["target_id"],
    )


def window_day(due: dict[str, Any], end: Literal["start", "end"], round_day: date) -> date:
    """The first or last day of a `submissions_due` block."""
    return round_day + timedelta(days=due[end]) if "relative_to" in due else date.fromisoformat(due[end])


def _nearest_saturday(day: date) -> date:
    return saturday_of(day - timedelta(days=3))


def _week_of_horizon_zero(days: list[date], ends: list[date], horizons: list[int]) -> date:
    """Of the last round. The listed end dates tell, if the first and the last agree."""
    gaps = {ends[i] - days[i] - timedelta(weeks=horizons[i]) for i in (0, -1) if ends}
    if len(gaps) == 1 and abs(min(gaps).days) < 7:
        return _nearest_saturday(days[-1] + min(gaps))
    if abs((_nearest_saturday(days[-1]) - days[-1]).days) > 2:
        raise ValueError("does not show on which day a horizon's week ends")
    return _nearest_saturday(days[-1])
