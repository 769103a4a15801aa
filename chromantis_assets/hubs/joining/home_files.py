"""Writing a hub's description into a new home, as the files that a user may then edit."""

from typing import Any

import tomlkit

from chromantis_assets.formats.places import state_codes
from chromantis_assets.hubs.joining.description import Description
from chromantis_assets.hubs.joining.epidemics import extra_epidemics, kinds_of
from chromantis_assets.hubs.registry import built_in_hub
from chromantis_assets.hubs.team import PLACEHOLDER
from chromantis_assets.storage.files import write_text
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.paths import HUBS_FILE, PROBLEM_FILE, SOURCES_FILE, TEAM_FILE
from chromantis_assets.warehouse.store import Store
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import BUILT_IN_PROBLEM, Problem

HEADINGS = {
    PROBLEM_FILE: "What to forecast for the {hub} hub. Horizon 0 is the first week that a round's data lacks.",
    SOURCES_FILE: "Where the {hub} hub keeps its data. After a change, `chromantis ingest` reads it again.",
    HUBS_FILE: "When the {hub} hub closes. `closing_time = 20:00:00` would set the hour.",
    TEAM_FILE: f"The team, for the {{hub}} hub's metadata file. Replace each {PLACEHOLDER} before you submit.",
}


def require_new(home: Home) -> None:
    """Refuse a home that already has a problem, sources or data."""
    if Store(home).files("inputs_read") or any(home.paths.own(name).exists() for name in (PROBLEM_FILE, SOURCES_FILE)):
        raise ChromantisError(
            f"{home.path} is already in use, and a hub needs a home of its own. Give --home a new folder, or set "
            "CHROMANTIS_HOME to one."
        )


def write_home(home: Home, hub: Description) -> list[str]:
    """Write the home's files, and return their names. A team.toml or hubs.toml that is already there stays."""
    require_new(home)
    files = {
        PROBLEM_FILE: _problem(hub),
        SOURCES_FILE: {"hubs": [_source(hub)]},
        HUBS_FILE: {hub.name: hub.habits} if hub.habits else {},
        TEAM_FILE: _team(hub),
    }
    Problem.from_fields(files[PROBLEM_FILE], f"The problem of the {hub.name} hub")
    names = [name for name, fields in files.items() if fields and not home.paths.own(name).exists()]
    for name in names:
        write_text(home.paths.own(name), f"# {HEADINGS[name].format(hub=hub.name)}\n\n{tomlkit.dumps(files[name])}")
    return names


def _problem(hub: Description) -> dict[str, Any]:
    kinds = kinds_of([target.name for target in hub.targets], f"{hub.name} {hub.url.rpartition('/')[2]}")
    targets = [
        {"name": target.name, "hub": hub.name, **kind, "unit": target.unit}
        | ({"in_percent": target.in_percent} if target.unit == "proportion" else {})
        | ({"lag": target.lag} if target.lag else {})
        for target, kind in zip(hub.targets, kinds, strict=True)
    ]
    are_states, nation = set(hub.locations) <= set(state_codes()), Problem.from_file(BUILT_IN_PROBLEM).national
    fields = {
        "locations": tomlkit.item(hub.locations).multiline(True),
        "national": nation if are_states and nation in hub.locations else None,
        "horizons": list(hub.horizons),
        "quantile_levels": list(hub.quantile_levels),
        "horizon_zero_days": None if hub.horizon_zero_days is None else {hub.name: hub.horizon_zero_days},
        "strata": hub.strata,
        "targets": targets,
        "auxiliary": extra_epidemics([kind["pathogen"] for kind in kinds], are_states=are_states),
    }
    return {name: value for name, value in fields.items() if value}


def _source(hub: Description) -> dict[str, Any]:
    fields = hub.model_dump(mode="json", include={"name", "url", "ensemble", "baseline"}, exclude_none=True)
    files = [file.model_dump(mode="json", exclude_defaults=True) for file in hub.target_files]
    zone = hub.habits.get("zone") or built_in_hub(hub.name).zone.key
    return fields | {"zone": zone, "adds_locations": True, "target_files": files}


def _team(hub: Description) -> dict[str, Any]:
    further = {name: "https://example.org" if name.endswith("_url") else PLACEHOLDER for name in hub.team_fields}
    person = {"name": PLACEHOLDER, "affiliation": PLACEHOLDER, "email": "someone@example.org"}
    return {"team_name": PLACEHOLDER, **further, "model_contributors": [person]}
