"""One description of the team and its model, `team.toml` in the home, as each hub's metadata file."""

from pathlib import Path
from typing import Any

import yaml

from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.validation.findings import Verdict
from chromantis_assets.hubs.validation.metadata import METADATA_FOLDER, check_fields
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.paths import TEAM_FILE
from chromantis_models.core.config import read_toml

DEFAULTS = {
    "model_name": "Chromantis",
    "license": "CC-BY-4.0",
    "designated_model": True,
    "methods": "Machine-learning models shared across locations and trained on data as it was first reported.",
    "methods_long": (
        "Models are fitted with Chromantis on weekly surveillance data as published by a cutoff, and their forecasts "
        "are pooled. A correction model estimates the revision of the newest week. Samples are joint trajectories, "
        "mapped by rank onto the pooled quantiles. If the model fails, a flat baseline is submitted instead."
    ),
    "ensemble_of_models": True,
    "ensemble_of_hub_models": False,
}
# Given only to a hub that requires them.
ON_DEMAND = {"local_fit_jointly": True, "team_model_designation": "primary", "model_version": "1.0"}
PLACEHOLDER = "CHANGE ME"  # in the template that `chromantis join` writes
NOT_FOR_EVERY_HUB = ("baseline_model", "designated_github_users", "designated_targets", "backfill_adjustment")


def metadata_path(model: str) -> Path:
    """Where a model's metadata file lies within a hub's repository."""
    return Path(METADATA_FOLDER, f"{model}.yml")


def is_team_described(home: Home) -> bool:
    """Whether the home has a team.toml, and none of its fields is still the template's."""
    path = home.paths.to_read(TEAM_FILE)
    return path.exists() and f'"{PLACEHOLDER}"' not in path.read_text(encoding="utf-8", errors="replace")


def _defaults(home: Home, round_: Round, schema: dict[str, Any]) -> dict[str, Any]:
    """Those that the hub's schema takes."""
    known, required, defaults = schema.get("properties", {}), schema.get("required", []), dict(DEFAULTS)
    defaults["data_inputs"] = round_.host.data_inputs or (
        "The hub's target data, with its revisions" + ("; older US surveillance." if home.problem.auxiliary else ".")
    )
    defaults |= {name: value for name, value in ON_DEMAND.items() if name in required}
    if "data_sources" in known:
        defaults["data_sources"] = defaults["data_inputs"]
    return {
        name: value for name, value in defaults.items() if name in known or schema.get("additionalProperties", True)
    }


def metadata_text(home: Home, round_: Round, model: str) -> str | None:
    """The YAML of the model's metadata for the round's hub, or None until the team has described itself.

    In team.toml, a table that is named after a hub holds fields for that hub alone.
    """
    path, schema = home.paths.to_read(TEAM_FILE), round_.metadata_schema
    if not path.exists() or schema is None:
        return None
    given, known = read_toml(path), schema.get("properties", {})
    shared = {
        name: value
        for name, value in given.items()
        if name not in home.problem.hubs and (name in known or name not in (*NOT_FOR_EVERY_HUB, *ON_DEMAND))
    }
    team, _, own_model = model.partition("-")
    own = given.get(round_.hub)
    fields: dict[str, Any] = {"team_abbr": team, "model_abbr": own_model} | _defaults(home, round_, schema) | shared
    fields |= own if isinstance(own, dict) else {}
    Verdict(check_fields(fields, schema, model)).require_valid(f"For {round_.hub}, {path}", "Correct the file.")
    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True)
