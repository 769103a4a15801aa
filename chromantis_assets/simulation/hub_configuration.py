"""A simulated hub's configuration, which asks for what the real one does."""

import json
from collections.abc import Sequence
from datetime import date
from typing import Any

import pandas as pd

from chromantis_assets.hubs.rules import rules_of
from chromantis_assets.simulation.epidemics import SimulatedWorld
from chromantis_models.combining.categories import CATEGORIES
from chromantis_models.core.problem import Problem
from chromantis_models.core.weeks import WEEK, season_of, season_weeks

PEAK_WEEKS = slice(15, 42)  # of the season: late November to late May


def hub_configuration(hub: str, world: SimulatedWorld, rounds: Sequence[date]) -> dict[str, bytes]:
    round_ = {
        "round_id_from_variable": True,
        "round_id": "reference_date",
        "model_tasks": _model_tasks(hub, world.problem, rounds),
        "submissions_due": {"relative_to": "reference_date", "start": -6, "end": -3},
    }
    documents = {
        "tasks": {"rounds": [round_]},
        "admin": {"name": f"Simulated {hub} hub", "file_format": ["csv", "parquet"], "timezone": "US/Eastern"},
        "model-metadata-schema": _metadata_schema(hub),
    }
    populations = pd.DataFrame({"location": world.problem.locations, "population": world.population})
    files = {f"hub-config/{name}.json": json.dumps(fields, indent=1) for name, fields in documents.items()}
    files["auxiliary-data/locations.csv"] = populations.to_csv(index=False)
    return {name: text.encode() for name, text in files.items()}


def _model_tasks(hub: str, problem: Problem, rounds: Sequence[date]) -> list[dict[str, Any]]:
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

    rules, horizons, quantile = rules_of(hub), [-1, *problem.horizons], _output(problem.quantile_levels)
    count = 100 if hub == "flusight" else 200
    sampling = {"type": "character", "max_length": 15, "min_samples_per_task": count, "max_samples_per_task": count}
    sample = {
        "output_type_id_params": sampling | {"compound_taskid_set": ["reference_date", "location", "target"]},
        "is_required": False,
        "value": quantile["value"],
    }
    tasks = [
        task(target.name, horizons, quantile=quantile, sample=sample) for target in problem.targets if target.hub == hub
    ]
    if rules.rate_change:
        tasks.append(task(rules.rate_change.target, horizons, pmf=_output(CATEGORIES, maximum=1)))
    if rules.peaks and rounds:
        weeks = [str(week) for week in season_weeks(season_of(rounds[-1]))[PEAK_WEEKS]]
        tasks.append(task(rules.peaks.size_target, [], quantile=quantile))
        tasks.append(task(rules.peaks.week_target, [], pmf=_output(weeks, maximum=1)))
    return tasks


def _output(ids: Sequence[object], **bounds: float) -> dict[str, Any]:
    value = {"type": "double", "minimum": 0} | bounds
    return {"output_type_id": {"required": ids}, "is_required": False, "value": value}


def _metadata_schema(hub: str) -> dict[str, Any]:
    kinds = {
        "string": "team_name team_abbr model_name model_abbr license data_inputs methods methods_long website_url",
        "boolean": "designated_model ensemble_of_models ensemble_of_hub_models",
        "array": "model_contributors",
    }
    required = {name: {"type": kind} for kind, names in kinds.items() for name in names.split()}
    optional = {} if hub == "flusight" else {"designated_github_users": {"type": "array"}}
    return {"type": "object", "properties": required | optional, "required": [*required], "additionalProperties": False}
