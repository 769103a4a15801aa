"""The faults that a drill rehearses. Each spoils a stage and says what must follow, if it applies to the home."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import tomlkit

from chromantis_assets.formats.places import location_name
from chromantis_assets.production import data_state
from chromantis_assets.production.drill.stage import Feed, Stage
from chromantis_assets.production.last_good import last_good_files
from chromantis_assets.production.releases import Releases
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.files import write_text
from chromantis_assets.storage.overrides import Acceptance, Override, Overrides
from chromantis_assets.storage.paths import OVERRIDES_FILE
from chromantis_models.core.problem import Target
from chromantis_models.core.weeks import WEEK


@dataclass(frozen=True)
class Fault:
    """What went wrong. Unless a field says otherwise, each hub must get the model's file, near the clean one."""

    title: str
    alert_kind: str | None = None  # of an alert that must go out
    may_lose_file: str | None = None  # a hub, which an alert must then name
    needs_baseline: bool = False
    is_true: tuple[Target, ...] = ()  # their new data is right, so it must be believed
    keeps_newest_week: tuple[Target, ...] = ()
    run_failure: str | None = None  # the run ends with this, and leaves the round to the deadline watch


def _first(stage: Stage) -> tuple[Target, Feed]:
    return next(iter(stage.feeds.items()))


def _largest_place(stage: Stage, feed: Feed) -> tuple["pd.Series[bool]", str]:
    """Its row of the newest week, and its name. The nation counts only where it is alone."""
    problem = stage.home.problem
    places = [code for code in problem.locations if code not in problem.scored_apart] or problem.locations
    newest = feed.rows[feed.is_newest & feed.rows["location"].isin(places)]
    code = str(newest.sort_values("value")["location"].iloc[-1])
    return feed.is_newest & (feed.rows["location"] == code), location_name(problem, code)


def _add_overrides(stage: Stage, *, exclude: tuple[Override, ...] = (), accept: tuple[Acceptance, ...] = ()) -> None:
    own = Overrides.of(stage.home)
    both = Overrides(exclude=own.exclude + exclude, accept=own.accept + accept)
    write_text(stage.home.paths.own(OVERRIDES_FILE), tomlkit.dumps(both.model_dump(exclude_defaults=True)))


def _zeros_everywhere(stage: Stage) -> Fault:
    target, feed = _first(stage)
    feed.rows.loc[feed.is_newest, "value"] = 0
    return Fault(f"The newest week of {target.name} is zero everywhere")


def _one_place_multiplied(stage: Stage, factor: int) -> Fault:
    target, feed = _first(stage)
    row, name = _largest_place(stage, feed)
    feed.rows.loc[row, "value"] *= factor
    return Fault(f"The newest week of {target.name} is {factor} times too high in {name}")


def _history_rescaled(stage: Stage) -> Fault:
    target, feed = _first(stage)
    factor = 0.1 if target.unit == "proportion" else 10
    feed.rows["value"] *= factor
    return Fault(f"The whole history of {target.name} is multiplied by {factor}", "data", may_lose_file=target.hub)


def _rescaled_history_accepted(stage: Stage) -> Fault:
    target, _ = _first(stage)
    _history_rescaled(stage)
    stage.deliver()
    workspace = Workspace.open(stage.home)
    rounds = workspace.calendar.listed(stage.reference_date)
    found = (one for own in rounds for one in data_state.set_aside(workspace.archive, own) if one.can_be_accepted)
    _add_overrides(stage, accept=tuple(Acceptance(release=one.release) for one in found))
    return Fault(f"That history of {target.name} is accepted in {OVERRIDES_FILE}", is_true=(target,))


def _shares_in_percent(stage: Stage) -> Fault | None:
    shares = {target: feed for target, feed in stage.feeds.items() if target.unit == "proportion"}
    if not shares:
        return None
    target = min(shares, key=lambda target: shares[target].rows["value"][shares[target].is_newest].max())
    shares[target].rows.loc[shares[target].is_newest, "value"] *= 100
    return Fault(f"The newest week of {target.name} is in percent", "data", may_lose_file=target.hub)


def _old_rows_repeated(stage: Stage) -> Fault:
    target, feed = _first(stage)
    repeats = feed.rows.head(2)
    feed.rows = pd.concat([feed.rows, repeats.assign(value=repeats["value"] + target.resolution)])
    return Fault(f"Two old rows of {target.name} are repeated with other values", keeps_newest_week=(target,))


def _one_place_stops(stage: Stage) -> Fault | None:
    target, feed = _first(stage)
    if feed.is_newest.sum() < 2:
        return None
    row, name = _largest_place(stage, feed)
    feed.rows = feed.rows[~row]
    return Fault(f"{name} stops reporting {target.name}", "data")


def _release_is_late(stage: Stage) -> Fault:
    hub = _first(stage)[0].hub
    for target in [target for target in stage.feeds if target.hub == hub]:
        del stage.feeds[target]
    return Fault(f"The week's data for {hub} does not come", "stale", may_lose_file=hub)


def _bad_week_excluded(stage: Stage) -> Fault:
    target, feed = _first(stage)
    excluded = Override(target=target.name, week=feed.newest_week.date(), reason="A drill.")
    feed.rows.loc[feed.is_newest, "value"] /= 100
    _add_overrides(stage, exclude=(excluded,))
    return Fault(f"A bad week of {target.name} is excluded in {OVERRIDES_FILE}")


def _true_surge(stage: Stage) -> Fault:
    pathogen = _first(stage)[0].pathogen
    surging = {target: feed for target, feed in stage.feeds.items() if target.pathogen == pathogen}
    for target, feed in surging.items():
        feed.rows.loc[feed.rows["target_end_date"] == feed.newest_week - WEEK, "value"] *= 2
        feed.rows.loc[feed.is_newest, "value"] *= 5
        feed.rows["value"] = feed.rows["value"].clip(upper=1 if target.unit == "proportion" else None)
    return Fault(f"A true surge of {pathogen} brings five times the cases in two weeks", is_true=tuple(surging))


def _tasks_changed(stage: Stage, change: Callable[[list[dict[str, Any]]], None], how: str) -> Fault | None:
    """`change` edits the model tasks of one entry of the hub's `rounds`."""
    if not (found := _hub_and_tasks(stage)):
        return None
    hub, document = found[0], json.loads(found[1])
    for entry in document["rounds"]:
        change(entry["model_tasks"])
    stage.configure(hub, json.dumps(document))
    return Fault(f"The {hub} hub {how}", "hub", may_lose_file=hub)


def _hub_and_tasks(stage: Stage) -> tuple[str, str] | None:
    """The first hub that has a tasks.json, with the one in force."""
    histories = Workspace.open(stage.home).calendar.histories
    for hub in (target.hub for target in stage.feeds if histories[target.hub].hub.has_configuration):
        return hub, json.dumps(histories[hub].document("tasks", stage.now))
    return None


def _add_quantile_level(tasks: list[dict[str, Any]]) -> None:
    for task in tasks:
        if quantile := task["output_type"].get("quantile"):
            quantile["output_type_id"]["required"] = [0.0001, *(quantile["output_type_id"].get("required") or [])]


def _add_required_target(tasks: list[dict[str, Any]]) -> None:
    target = {"required": ["a new target"], "optional": None}
    tasks.append(tasks[0] | {"task_ids": tasks[0]["task_ids"] | {"target": target}})


def _tasks_unreadable(stage: Stage) -> Fault | None:
    if not (found := _hub_and_tasks(stage)):
        return None
    hub, text = found
    stage.configure(hub, text[: len(text) // 2])
    return Fault(f"The {hub} hub commits half of its tasks.json", "hub")


def _settings_typo(stage: Stage) -> Fault:
    file = stage.home.settings_file
    with last_good_files(stage.home):  # as the watch's last look did
        write_text(file, f"{file.read_text(encoding='utf-8')}\nfalback_hours = 3\n")
    return Fault(f"{file.name} has a typo", "settings")


def _release_damaged(stage: Stage) -> Fault | None:
    pinned = [file for file in Releases(stage.home).folder.glob("pinned/*/*") if file.is_file()]
    for file in pinned:
        write_text(file, "")
    return Fault("The release's files are damaged", "fallback", needs_baseline=True) if pinned else None


def _run_dies(stage: Stage) -> Fault:
    return Fault("The run loses its worker", "failure", needs_baseline=True, run_failure="The run lost its worker.")


FAULTS: tuple[Callable[[Stage], Fault | None], ...] = (
    _zeros_everywhere,
    partial(_one_place_multiplied, factor=10),
    partial(_one_place_multiplied, factor=100),
    _history_rescaled,
    _rescaled_history_accepted,
    _shares_in_percent,
    _old_rows_repeated,
    _one_place_stops,
    _release_is_late,
    _bad_week_excluded,
    _true_surge,
    partial(_tasks_changed, change=_add_quantile_level, how="asks for a new quantile level"),
    partial(_tasks_changed, change=_add_required_target, how="requires a new target"),
    _tasks_unreadable,
    _settings_typo,
    _release_damaged,
    _run_dies,
)
