"""Following a hub whose locations change between seasons."""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress

from chromantis_assets.formats.dialects import listed, targets_of, weekly_tasks
from chromantis_assets.formats.places import location_names
from chromantis_assets.sources.declared import HubSource
from chromantis_assets.sources.hub_history import TASKS_FILE
from chromantis_assets.storage.files import read_json, write_text
from chromantis_assets.warehouse.store import Store
from chromantis_models.core.problem import Problem

log = logging.getLogger(__name__)


def add_listed_locations(store: Store, hubs: Sequence[HubSource]) -> None:
    """Give the home's problem the locations that it lacks of the hubs' newest rounds. None is ever taken away."""
    problem, path = store.home.problem, store.home.paths.added_locations
    for hub in (hub for hub in hubs if hub.adds_locations):
        with store.connect() as db:
            statement = "select content from hub_documents where hub = ? and path = ? order by committed_at desc"
            newest = db.execute(statement, [hub.name, TASKS_FILE]).fetchone()
        added = read_json(path, "Delete it, and ingest again")["locations"] if path.exists() else []
        asked = _asked_locations(newest[0], problem) if newest else []
        if new := [location for location in asked if location not in (*problem.places, *added)]:
            Problem.from_fields(problem.model_dump() | {"locations": [*problem.locations, *new]}, f"{hub.name}'s list")
            write_text(path, json.dumps({"locations": [*added, *new]}, indent=1))
            log.info(
                "The %s hub lists new locations, which join the problem: %s", hub.name, location_names(problem, new)
            )


def _asked_locations(configuration: str, problem: Problem) -> list[str]:
    names = {target.name for target in problem.targets}
    with suppress(ValueError, LookupError, TypeError, AttributeError):  # a broken version is reported elsewhere
        tasks = [
            task for task in weekly_tasks(json.loads(configuration)["rounds"][-1]) if names & set(targets_of(task))
        ]
        return list(dict.fromkeys(str(location) for task in tasks for location in listed(task, "location")))
    return []
