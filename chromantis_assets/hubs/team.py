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
    "data_inputs": "NHSN hospital admissions and NSSP ED visits, with their revisions; older flu and RSV surveillance.",
    "methods": "Machine-learning models shared across locations and trained on data as it was first reported.",
    "methods_long": (
        "Models are fitted with Chromantis on weekly surveillance data as published by a cutoff, and their forecasts "
        "are pooled. A correction model estimates the revision of the newest week. Samples are joint trajectories, "
        "mapped by rank onto the pooled quantiles. If the model fails, a flat baseline is submitted instead."
    ),
    "ensemble_of_models": True,
    "ensemble_of_hub_models": False,
}
NOT_FOR_EVERY_HUB = ("baseline_model", "designated_github_users", "designated_targets", "backfill_adjustment")


def metadata_path(model: str) -> Path:
    """Where a model's metadata file lies within a hub's repository."""
    return Path(METADATA_FOLDER, f"{model}.yml")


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
        if name not in home.problem.hubs and (name in known or name not in NOT_FOR_EVERY_HUB)
    }
    team, _, own_model = model.partition("-")
    own = given.get(round_.hub)
    fields: dict[str, Any] = {"team_abbr": team, "model_abbr": own_model} | DEFAULTS | shared
    fields |= own if isinstance(own, dict) else {}
    Verdict(check_fields(fields, schema, model)).require_valid(f"For {round_.hub}, {path}", "Correct the file.")
    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True)
