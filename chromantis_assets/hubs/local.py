"""What a hub without a configuration asks for: all of the problem, every week."""

from datetime import date

from chromantis_assets.hubs.config import ModelTask
from chromantis_assets.hubs.hub import Hub
from chromantis_models.core.problem import Problem
from chromantis_models.core.weeks import WEEK

WINDOW_DAYS = 6  # from a round's first day to its last


def whole_problem_task(hub: Hub, problem: Problem, reference_date: date) -> ModelTask:
    """The one task of a round, as a tasks.json would give it."""
    task_ids: dict[str, list[object]] = {
        "reference_date": [str(reference_date)],
        "target": [target.name for target in problem.targets if target.hub == hub.name],
        "horizon": [*problem.horizons],
        "location": [*problem.places],
        **{column: [*problem.strata[column].values] for column in problem.strata.columns},
        "target_end_date": [str(reference_date + horizon * WEEK) for horizon in problem.horizons],
    }
    quantile = {"output_type_id": {"required": problem.quantile_levels}, "value": {"type": "double", "minimum": 0}}
    listed = {column: {"optional": values} for column, values in task_ids.items()}
    end = -hub.closes_days_before
    due = {"relative_to": "reference_date", "start": end - WINDOW_DAYS, "end": end}
    round_spec = {"round_id": "reference_date", "submissions_due": due}
    return ModelTask({"task_ids": listed, "output_type": {"quantile": quantile}}, round_spec)
