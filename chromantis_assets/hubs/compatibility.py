"""Whether a problem can answer a hub. Better known before the training than after it."""

from collections.abc import Iterator

from chromantis_assets.formats.dialects import FORECAST_TYPES
from chromantis_assets.hubs.config import ModelTask
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.strata import stratum_faults
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import Problem


def require_answerable(round_: Round, problem: Problem) -> None:
    """Refuse a problem that does not fit the hub, if the hub is one that refuses a mismatch."""
    if round_.host.refuses_mismatch and (found := obstacle(round_, problem)):
        raise ChromantisError(f"The {round_.hub} hub {found}.")


def obstacle(round_: Round, problem: Problem) -> str | None:
    """What the hub asks for that the problem cannot give, as the rest of a sentence about the hub."""
    own = {target.name for target in problem.targets if target.hub == round_.hub}
    tasks = [task for task in round_.tasks if own & set(task.allowed("target")) and _is_weekly(task)]
    if not tasks:
        asked = dict.fromkeys(repr(name) for task in round_.tasks for name in task.allowed("target"))
        return (
            f"asks for no weekly values of the problem's targets. Its targets are {', '.join(asked)}. "
            "Use its names in problem.toml and sources.toml"
        )
    forecast = own | round_.host.derived_targets
    if lacking := [name for task in round_.tasks for name in task.required("target") if name not in forecast]:
        return f"requires the target {lacking[0]!r}, which is not forecast. Declare it in problem.toml and sources.toml"
    return next((fault for task in tasks for fault in _faults(task, problem)), None)


def _is_weekly(task: ModelTask) -> bool:
    return bool(set(task.output_types) & set(FORECAST_TYPES))


def _faults(task: ModelTask, problem: Problem) -> Iterator[str]:
    yield from stratum_faults(task, problem.strata)
    if further := [kind for kind in task.output_types if kind not in FORECAST_TYPES and task.is_required(kind)]:
        yield f"requires {further[0]} outputs, which Chromantis does not write. Declare its data as your own table"
    levels = set(map(str, problem.quantile_levels))
    taken = set(map(str, task.output_ids("quantile")))
    if taken and not (set(task.required_output_ids("quantile")) <= levels and taken & levels):
        yield f"asks for other levels. Set quantile_levels = {task.output_ids('quantile')} in problem.toml"
    for column, ours in (("horizon", set(map(str, (-1, *problem.horizons)))), ("location", set(problem.places))):
        if not set(task.required(column)) <= ours or not set(task.allowed(column)) & ours:
            wanted = task.required(column) or task.allowed(column)
            shown = [int(text) for text in wanted] if column == "horizon" else wanted
            yield f"asks for other {column}s. In problem.toml, which counts as the CDC's hubs do, they are {shown}"
