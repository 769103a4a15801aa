"""Describing a hub that we have never seen, from its configuration, its target data and its teams' files."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from statistics import mode
from typing import Any
from zoneinfo import available_timezones

from chromantis_assets.formats.dialects import (
    Dialect,
    is_in_percent,
    largest_value,
    nearest_saturday,
    targets_of,
    weekly_tasks,
)
from chromantis_assets.formats.series import drafted_division
from chromantis_assets.hubs.config import HubConfig, ModelTask
from chromantis_assets.hubs.hub import Hub
from chromantis_assets.hubs.joining import target_data, timing
from chromantis_assets.hubs.joining.description import SHIPPED, AskedTarget, Description
from chromantis_assets.hubs.joining.target_data import Series
from chromantis_assets.hubs.strata import further_columns
from chromantis_assets.hubs.team import DEFAULTS, ON_DEMAND
from chromantis_assets.hubs.validation.submission import OUTPUT_FOLDER
from chromantis_assets.sources.forecasts import SUFFIXES
from chromantis_assets.sources.git import FileVersion, Folder, Repository
from chromantis_assets.sources.hub_history import ADMIN_FILE, POPULATIONS, SCHEMA_FILE, TASKS_FILE
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import HUB_LEVELS
from chromantis_models.core.weeks import WEEK

TARGET_DATA_FILE = "hub-config/target-data.json"
CALENDAR_FOLDERS = ("supporting-files", "auxiliary-data")
LAST_OPTIONAL_HORIZON = 4
LONGEST_LAG = 3  # data that looks later than this was committed long after it came out
VERSIONS_FOR_LAG = 4
FILLED_IN = ("team_name", "team_abbr", "model_abbr", "model_contributors", "data_inputs", "data_sources")


def survey(name: str, url: str, repository: Repository | Folder) -> Description:
    """The description of the hub in a repository. Raises, with the cause, if it has no target that can be forecast."""
    try:
        return _Survey(name, repository).description(url)
    except (KeyError, TypeError, AttributeError) as error:
        raise ChromantisError(f"The {name} hub's configuration is not the hubverse's ({error!r}).") from None


class _Survey:
    def __init__(self, name: str, repository: Repository | Folder) -> None:
        self.name, self.repository, self.unknown = name, repository, list[str]()
        self.history = repository.versions(["hub-config", target_data.FOLDER, *CALENDAR_FOLDERS])
        self.submissions = [own for own in repository.versions([OUTPUT_FOLDER]) if own.path.endswith(SUFFIXES)]
        self.newest = {version.path: version for version in self.history}
        self.present = repository.paths()
        if TASKS_FILE not in self.present:
            raise ChromantisError(f"The {name} hub has no {TASKS_FILE}. For a plain table, use `chromantis init`.")
        self.text = self._content(TASKS_FILE).decode("utf-8-sig", errors="replace")
        self.horizon_zero_days, self.dialect = self._dialect()
        self.config = HubConfig.parse(self.text, self.dialect)

    def description(self, url: str) -> Description:
        habits, configured = self._habits()
        hub = Hub.from_fields({"name": self.name, "closes_days_before": configured} | habits, ADMIN_FILE)
        tasks = self._newest_tasks()
        series = self._series(list(tasks))
        targets = [self._target(name, tasks[name], own, hub) for name, own in series.items()]
        asked = [task for name in series for task in tasks[name]]
        self.unknown += self._doubts(targets)
        schema, strata = self._document(SCHEMA_FILE), dict(self._strata(asked, [*series.values()]))
        fields = {
            "name": self.name,
            "url": url,
            "targets": targets,
            "target_files": _merged(
                [series[t.name].layout(t.name, percent=t.in_percent, strata=[*strata]) for t in targets]
            ),
            "strata": strata,
            "horizons": _horizons(asked),
            "quantile_levels": _levels(asked),
            "ensemble": self._model("ensemble"),
            "baseline": self._model("baseline"),
            "round_column": self.dialect.round_column,
            "round_shift_days": self.dialect.round_shift.days,
            "end_shift_days": self.dialect.end_shift.days,
            "horizon_shift": self.dialect.horizon_shift,
            "horizon_zero_days": self.horizon_zero_days,
            "habits": habits,
            "configured_days_before": configured,
            "team_fields": [
                own for own in schema.get("required", []) if own not in (*DEFAULTS, *ON_DEMAND, *FILLED_IN)
            ],
            "unknown": self.unknown,
        }
        return Description.from_fields(fields, f"The {self.name} hub")

    def _read(self, versions: Sequence[FileVersion]) -> list[tuple[str, bytes]]:
        self.repository.prefetch(versions)
        return list(zip((version.path for version in versions), self.repository.read(versions), strict=True))

    def _content(self, path: str) -> bytes:
        return self._read([self.newest[path]])[0][1]

    def _document(self, path: str) -> dict[str, Any]:
        try:
            return dict(json.loads(self._content(path))) if path in self.present else {}
        except ValueError:
            raise ChromantisError(f"The {self.name} hub's {path} is not JSON. Ask the hub to mend it.") from None

    def _dialect(self) -> tuple[int | None, Dialect]:
        """A calendar file or a team's forecast shows for certain which week a horizon is."""
        calendars = [own for path, own in self.newest.items() if re.search(r"(week|calendar|round)\w*\.csv$", path)]
        try:
            column = self._document(TASKS_FILE)["rounds"][-1].get("round_id", "")
            days = timing.horizon_zero_days(self._read([*calendars, *self.submissions[-3:]]), column)
            days = self._horizon_zero_of_a_like_hub() if days is None else days
            return days or None, Dialect.of(self.text, days or None)
        except (ValueError, IndexError) as error:
            cause = str(error).partition(" (`")[0]
            raise ChromantisError(
                f"The {self.name} hub's configuration {cause}. `chromantis init` reads its data as a table of your own."
            ) from None

    def _horizon_zero_of_a_like_hub(self) -> int | None:
        """Where tasks.json does not show it either, that of a shipped hub whose rounds and weeks end on its days."""
        with suppress(ValueError):
            Dialect.of(self.text)
            return None
        for like in (own for own in map(Description.shipped, SHIPPED) if own.horizon_zero_days):
            dialect = Dialect.of(self.text, like.horizon_zero_days)
            if (dialect.round_shift.days, dialect.end_shift.days) == (like.round_shift_days, like.end_shift_days):
                self.unknown.append(
                    f"Which week a horizon is: they are counted as in {like.name}, whose weekdays it shares. "
                    "Check `horizon_zero_days` in problem.toml."
                )
                return like.horizon_zero_days
        return None

    def _habits(self) -> tuple[dict[str, Any], int]:
        """The fields of its `Hub`, and the days before our Saturday on which its last rounds close as configured."""
        zone, usual = self._document(ADMIN_FILE).get("timezone"), Hub(name=self.name)
        if zone not in available_timezones():
            zone = usual.zone.key
            self.unknown.append(f"Its time zone: {zone} is assumed. Set `zone` in hubs.toml.")
        self.unknown.append(
            f"The hour of its deadline: {usual.closing_time:%H:%M} is assumed. Set `closing_time` in hubs.toml."
        )
        closing = sorted(self.config.closing_days().items())[-8:]
        configured = mode((day - closes).days for day, closes in closing)
        hub = Hub.from_fields({"name": self.name, "zone": zone}, ADMIN_FILE)
        arrivals = timing.days_before_saturday(self.submissions, hub, self.dialect)
        if (days := timing.true_days_before(configured, arrivals, self.dialect)) is None:
            return {"zone": zone}, configured
        source = "taken from when the teams' files arrived" if len(arrivals) >= timing.FEWEST_FILES else "assumed"
        self.unknown.append(
            f"The day of its deadline: `submissions_due` ends too late to be it, so the day is {source}. "
            "Check `closes_days_before` in hubs.toml against the hub's README."
        )
        return {"zone": zone, "closes_days_before": days, "window_outlasts_deadline": True}, configured

    def _newest_tasks(self) -> dict[str, list[ModelTask]]:
        """By target, the weekly tasks that ask for it in our terms: the newest block of rounds first."""
        tasks: dict[str, list[ModelTask]] = {}
        for task in sorted(self.config.model_tasks, key=lambda task: task.allowed("reference_date")[-1:], reverse=True):
            is_weekly = weekly_tasks({"model_tasks": [task.spec]})
            for name in task.allowed("target") if is_weekly else ():
                tasks.setdefault(name, []).append(task)
        return tasks

    def _series(self, names: list[str]) -> dict[str, Series]:
        paths = target_data.candidate_paths([p for p in self.present if p.startswith(f"{target_data.FOLDER}/")])
        files = dict(self._read([self.newest[path] for path in paths]))
        series = target_data.find_series(files, names, self._document(TARGET_DATA_FILE).get("date_col"))
        if not series:
            raise ChromantisError(
                f"The {self.name} hub asks for {', '.join(map(repr, names))}, and no CSV or Parquet file in its "
                f"{target_data.FOLDER}/ holds any of them by week, location and value. Declare the hub and your own "
                "table of its data in sources.toml, as the manual's page on joining a hub shows."
            )
        listed_names = dict.fromkeys(name for task in self.config.model_tasks for name in task.allowed("target"))
        if left_out := [name for name in listed_names if name not in series]:
            self.unknown.append(f"Weekly data for {', '.join(map(repr, left_out))}: left out of the problem.")
        return series

    def _target(self, name: str, tasks: list[ModelTask], series: Series, hub: Hub) -> AskedTarget:
        spec, values = (tasks[0].as_listed or tasks[0]).spec, series.values
        units = f"{targets_of(spec).get(name, {}).get('target_units', '')} {name}"
        is_share = largest_value(spec) == 1 or bool(re.search(r"\b(prop|share|fraction)", units, re.IGNORECASE))
        is_share &= bool(values.max() <= 1)
        in_percent = not is_share and name in targets_of(spec) and is_in_percent(spec, name)
        is_count = (values % 1 == 0).all() and not re.search(r"\b(per|rate)\b", units, re.IGNORECASE)
        # A location of earlier seasons stays for their backtests, if it still has data.
        newest = [task for task in tasks if task.round_spec is tasks[0].round_spec]
        with_data = set(series.rows["location"].astype(str))
        locations = (p for task in tasks for p in task.allowed("location") if task in newest or p in with_data)
        return AskedTarget(
            name=name,
            unit="proportion" if is_share or in_percent else "count" if is_count else "rate",
            in_percent=in_percent,
            lag=self._lag(name, series, hub),
            locations=tuple(dict.fromkeys(locations)),
        )

    def _lag(self, name: str, series: Series, hub: Hub) -> int:
        """The fewest weeks by which one of the last releases fell short of the next round's origin."""
        versions = [version for version in self.history if version.path == series.path][-VERSIONS_FOR_LAG:]
        lags = []
        for version, (path, content) in zip(versions, self._read(versions), strict=True):
            if own := target_data.find_series({path: content}, [name], series.headers["week"]).get(name):
                released_at = version.committed_at
                if "as_of" in own.headers:
                    day = date.fromisoformat(str(own.rows["as_of"].dropna().max())[:10])
                    released_at = min(released_at, hub.closing_on(day))
                lags.append((hub.open_round(released_at) - WEEK - nearest_saturday(own.last_day)) // WEEK)
        return max(lag, 0) if (lag := min(lags, default=0)) <= LONGEST_LAG else 0

    def _model(self, role: str) -> str | None:
        """Of the models whose names have the role's word, the one with the most files."""
        models = [path.split("/")[1] for path in sorted({own.path for own in self.submissions}) if path.count("/") > 1]
        return mode(own) if (own := [model for model in models if role in model.casefold()]) else None

    def _doubts(self, targets: list[AskedTarget]) -> Iterator[str]:
        if POPULATIONS not in self.present and any(target.unit == "count" for target in targets):
            yield "Its populations: all locations count as one size. [populations] in problem.toml can give them."

    def _strata(self, tasks: list[ModelTask], series: Sequence[Series]) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each further column with those of its values that have data. Data without the column is of the total."""
        for column, allowed in further_columns(tasks).items():
            with_data = {value for own in series for value in own.strata(column)}
            required = [value for task in tasks for value in task.required(column)]
            total = drafted_division(allowed).get("total")
            values = [value for value in allowed if value in with_data or value in required]
            if not values and not total and len(allowed) > 1:
                raise ChromantisError(
                    f"The {self.name} hub asks for forecasts by {column}, and its target data has none of "
                    f"{', '.join(allowed)} in such a column. `chromantis init` reads the data as a table of your own."
                )
            values = values or [total or next(iter(allowed), "all")]
            if lacking := [value for value in allowed if value not in with_data and [value] != values]:
                self.unknown.append(
                    f"The {column} {', '.join(lacking)}: its target data has none, so none is forecast."
                )
            if not total and len(values) > 1:
                self.unknown.append(f"Whether one {column} is the total: if so, set `total` in problem.toml.")
            yield column, drafted_division(values) | ({"total": total} if total in values else {})


def _horizons(tasks: list[ModelTask]) -> list[int]:
    """The newest rounds' horizons up to the last that is required; or else their first few."""
    allowed = [
        int(text) for task in tasks for text in task.allowed("horizon") if task.round_spec is tasks[0].round_spec
    ]
    required = [int(text) for task in tasks for text in task.required("horizon") if int(text) >= 0]
    last = max(required, default=0) if len(set(required)) > 1 else max([LAST_OPTIONAL_HORIZON, *required])
    return sorted({horizon for horizon in allowed if 0 <= horizon <= last} | set(required))


def _levels(tasks: list[ModelTask]) -> list[float]:
    """The hub's levels, with the median and the mirror of each, which scores need."""
    taken = {float(level) for task in tasks for level in task.output_ids("quantile") if 0 < float(level) < 1}
    return sorted(taken | {round(1 - level, 6) for level in taken} | {0.5}) if taken - {0.5} else list(HUB_LEVELS)


def _merged(layouts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """One entry for the targets that share a file and a unit."""
    entries: dict[object, dict[str, Any]] = {}
    for layout in layouts:
        first = entries.setdefault((layout["path"], layout["percent"]), layout)
        if "long" in layout:
            first["long"]["signals"] |= layout["long"]["signals"]
    return list(entries.values())
