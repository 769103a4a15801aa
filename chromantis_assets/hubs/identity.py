"""Telling whether a clone is of the hub that it is given for."""

import json
from collections.abc import Iterable

from chromantis_assets.formats.dialects import Dialect
from chromantis_assets.hubs.config import HubConfig, ModelTask
from chromantis_assets.hubs.forks import Fork
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.sources.hub_history import ADMIN_FILE, TASKS_FILE
from chromantis_assets.warehouse.archive import Archive
from chromantis_models.core.exceptions import ChromantisError


def require_clone_of_hub(fork: Fork, round_: Round, archive: Archive) -> None:
    """Refuse another hub's clone. One that is merely behind passes: it need share just one target and one name."""
    hub = round_.hub
    remedy = f"Give the folder of your fork of {hub}."
    if not (tasks := fork.text_in_hub(TASKS_FILE)):
        raise ChromantisError(f"{fork.folder} has no {TASKS_FILE}. {remedy}")
    try:
        listed = _targets(HubConfig.parse(tasks, Dialect()).model_tasks)
    except ValueError:
        raise ChromantisError(f"{TASKS_FILE} in {fork.folder} cannot be read. Update the clone from {hub}.") from None
    if (wanted := _targets(round_.as_listed.tasks)) and not wanted & listed:
        raise ChromantisError(
            f"{fork.folder} is a clone of another hub: its {TASKS_FILE} lists none of the targets of {hub}, "
            f"such as {min(wanted)!r}. {remedy}"
        )
    known = {name for _, text in archive.documents(hub, ADMIN_FILE) for name in _names(text)}
    names = _names(fork.text_in_hub(ADMIN_FILE) or "")
    if known and names and known.isdisjoint(names):
        raise ChromantisError(f"{fork.folder} is a clone of another hub: its {ADMIN_FILE} names {names[0]}. {remedy}")


def _targets(tasks: Iterable[ModelTask]) -> set[str]:
    return {target for task in tasks for target in task.allowed("target")}


def _names(admin: str) -> list[str]:
    """The hub's title and its repository. Either may outlast a renaming."""
    try:
        fields = dict(json.loads(admin))
    except (ValueError, TypeError):
        return []
    return [json.dumps(fields[key], sort_keys=True) for key in ("name", "repository") if fields.get(key)]
