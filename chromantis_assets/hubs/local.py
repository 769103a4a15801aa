"""The stand-in for a hub where targets have none. It asks for all of the problem, every week."""

from datetime import date

from chromantis_assets.hubs.config import ModelTask
from chromantis_models.core.problem import LOCAL_HUB, Problem
from chromantis_models.core.weeks import WEEK

ROUND = {"round_id": "reference_date", "submissions_due": {"relative_to": "reference_date", "start": -6, "end": 0}}


def local_task(problem: Problem, reference_date: date) -> ModelTask:
    task_ids: dict[str, list[object]] = {
        "reference_date": [str(reference_date)],
        "target": [target.name for target in problem.targets if target.hub == LOCAL_HUB],
        "horizon": [*problem.horizons],
        "location": [*problem.locations],
        "target_end_date": [str(reference_date + horizon * WEEK) for horizon in problem.horizons],
    }
    quantile = {"output_type_id": {"required": problem.quantile_levels}, "value": {"type": "double", "minimum": 0}}
    listed = {column: {"optional": values} for column, values in task_ids.items()}
    return ModelTask({"task_ids": listed, "output_type": {"quantile": quantile}}, ROUND)
