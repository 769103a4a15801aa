"""A simulated hub's configuration, which asks for what the real one does."""

import json
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import Field

from chromantis_assets.hubs.hub import Hub
from chromantis_assets.simulation.epidemics import SimulatedWorld
from chromantis_models.combining.categories import CATEGORIES
from chromantis_models.core.config import Config, read_toml
from chromantis_models.core.problem import Problem
from chromantis_models.core.weeks import WEEK, season_of, season_weeks

PEAK_WEEKS = slice(15, 42)  # of the season: late November to late May


class Demands(Config):
    """One hub's table in hub_configuration.toml."""

    samples: int = 200
    optional_metadata: dict[str, str] = Field(default_factory=lambda: {"designated_github_users": "array"})


def hub_configuration(hub: Hub, world: SimulatedWorld, rounds: Sequence[date]) -> dict[str, bytes]:
    """The configuration files and the populations of a hub that lists `rounds`, by their paths in its repository."""
    path = Path(__file__).with_suffix(".toml")
    demands = Demands.from_fields(read_toml(path).get(hub.name, {}), str(path))
    round_ = {
        "round_id_from_variable": True,
        "round_id": "reference_date",
        "model_tasks": _model_tasks(hub, world.problem, rounds, demands.samples),
        "submissions_due": {"relative_to": "reference_date", "start": -6, "end": -hub.closes_days_before},
    }
    documents = {
        "tasks": {"rounds": [round_]},
        "admin": {"name": f"Simulated {hub.name} hub", "file_format": ["csv", "parquet"], "timezone": hub.zone.key},
        "model-metadata-schema": _metadata_schema(demands),
    }
    populations = pd.DataFrame({"location": world.problem.locations, "population": world.population})
    files = {f"hub-config/{name}.json": json.dumps(fields, indent=1) for name, fields in documents.items()}
    files["auxiliary-data/locations.csv"] = populations.to_csv(index=False)
    return {name: text.encode() for name, text in files.items()}


def _model_tasks(hub: Hub, problem: Problem, rounds: Sequence[date], count: int) -> list[dict[str, Any]]:
    def task(target: str, horizons: Sequence[int], **output_types: object) -> dict[str, Any]:
        task_ids: dict[str, Sequence[object]] = {
            "reference_date": [str(day) for day in rounds],
            "target": [target],
            "horizon": horizons,
            "location": problem.locations,
            "target_end_date": sorted({str(day + horizon * WEEK) for day in rounds for horizon in horizons}),
        }
        listed = {name: {"required": None, "optional": values or None} for name, values in task_ids.items()}
        return {"task_ids": listed, "output_type": output_types}

    horizons, quantile = [-1, *problem.horizons], _output(problem.quantile_levels)
    sampling = {"type": "character", "max_length": 15, "min_samples_per_task": count, "max_samples_per_task": count}
    sample = {
        "output_type_id_params": sampling | {"compound_taskid_set": ["reference_date", "location", "target"]},
        "is_required": False,
        "value": quantile["value"],
    }
    tasks = [
        task(target.name, horizons, quantile=quantile, sample=sample)
        for target in problem.targets
        if target.hub == hub.name
    ]
    if hub.rate_change:
        tasks.append(task(hub.rate_change.target, horizons, pmf=_output(CATEGORIES, maximum=1)))
    if hub.peaks and rounds:
        weeks = [str(week) for week in season_weeks(season_of(rounds[-1]))[PEAK_WEEKS]]
        tasks.append(task(hub.peaks.size_target, [], quantile=quantile))
        tasks.append(task(hub.peaks.week_target, [], pmf=_output(weeks, maximum=1)))
    return tasks


def _output(ids: Sequence[object], **bounds: float) -> dict[str, Any]:
    value = {"type": "double", "minimum": 0} | bounds
    return {"output_type_id": {"required": ids}, "is_required": False, "value": value}


def _metadata_schema(demands: Demands) -> dict[str, Any]:
    kinds = {
        "string": "team_name team_abbr model_name model_abbr license data_inputs methods methods_long website_url",
        "boolean": "designated_model ensemble_of_models ensemble_of_hub_models",
        "array": "model_contributors",
    }
    required = {name: {"type": kind} for kind, names in kinds.items() for name in names.split()}
    optional = {name: {"type": kind} for name, kind in demands.optional_metadata.items()}
    return {"type": "object", "properties": required | optional, "required": [*required], "additionalProperties": False}
