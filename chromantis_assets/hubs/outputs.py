"""A forecast of weekly values in the forms that a hub takes: quantiles, means, medians and samples."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from chromantis_assets.hubs.config import ModelTask
from chromantis_assets.hubs.export import ceilings, own_values, rows_of_tasks
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.rows import axes_of, levels_of, published_precision
from chromantis_assets.hubs.strata import sample_groups
from chromantis_models.combining.mixtures import paths_on_marginals
from chromantis_models.combining.totals import adding_up
from chromantis_models.core.forecast import Forecast, midpoints
from chromantis_models.core.panel import Array, Panel

POINTS_FOR_A_MEAN = 200
USUAL_SAMPLES = 100


def needed_rows(round_: Round, forecast: Forecast, observed: Panel | None) -> pa.Table:
    """The rows of a backtest's file: quantiles where the hub takes them, and whatever it will not do without."""
    samples = sample_rows(round_, forecast, observed, only_needed=True)
    return pa.concat_tables([*summary_rows(round_, forecast), *samples])


def summary_rows(round_: Round, forecast: Forecast) -> Iterator[pa.Table]:
    """The quantiles at the levels that the hub takes, and the means and medians that it needs."""
    axes, levels = axes_of(forecast), levels_of(forecast)
    quantiles = own_values(round_, forecast, forecast.quantiles)
    by_levels: dict[tuple[bool, ...], list[ModelTask]] = {(True,) * len(levels): []}
    for task in round_.tasks:
        if taken := set(map(str, task.output_ids("quantile"))):
            by_levels.setdefault(tuple(level in taken for level in levels), []).append(task)
    for is_taken, tasks in by_levels.items():
        yield rows_of_tasks(round_, tasks, np.where(is_taken, quantiles, np.nan), axes, "quantile", levels)
    for output_type, points in (("mean", POINTS_FOR_A_MEAN), ("median", 1)):
        if tasks := [task for task in round_.tasks if _is_needed(task, output_type)]:
            values = own_values(round_, forecast, forecast.at_levels(midpoints(points)).mean(-1, keepdims=True))
            yield rows_of_tasks(round_, tasks, values, axes, output_type, [None])


def sample_rows(
    round_: Round, forecast: Forecast, observed: Panel | None, *, only_needed: bool = False
) -> Iterator[pa.Table]:
    """The samples of each task that takes them.

    With `observed`, a panel of the targets, the samples of counts add up to their totals.
    """
    for number, task in enumerate(round_.tasks, 1):
        if "sample" in task.output_types and (_is_needed(task, "sample") or not only_needed):
            yield from _task_samples(round_, task, number, forecast, observed)


def submitted_paths(round_: Round, forecast: Forecast, observed: Panel | None, count: int) -> Array:
    """`count` of the forecast's paths as a hub gets them: (target, location, horizon, sample)."""
    values = published_precision(forecast, paths_on_marginals(forecast, count), ceilings(round_, forecast))
    return values if observed is None else adding_up(values, observed)


def _is_needed(task: ModelTask, output_type: str) -> bool:
    """Whether the task requires the type, or takes no quantiles to stand in for it."""
    return output_type in task.output_types and (task.is_required(output_type) or "quantile" not in task.output_types)


def _sample_count(task: ModelTask) -> int:
    """The usual number, or the nearest to it that the task allows."""
    least, most = (task.sampling.get(f"{end}_samples_per_task") for end in ("min", "max"))
    return max(least or 1, min(most or least or USUAL_SAMPLES, USUAL_SAMPLES))


def _task_samples(
    round_: Round, task: ModelTask, number: int, forecast: Forecast, observed: Panel | None
) -> Iterator[pa.Table]:
    """An ID is the task, the series and the draw. IDs that end alike belong to one joint future."""
    count = _sample_count(task)
    targets, locations, _ = axes = axes_of(forecast)
    values = submitted_paths(round_, forecast, observed, count)
    values[[target not in task.allowed("target") for target in targets]] = np.nan
    is_whole = np.asarray(~np.isnan(values).any(axis=(2, 3)))
    by_target = "target" in task.compound_task_ids
    if not by_target:  # one sample then spans the targets, so it needs them all
        is_whole &= is_whole[is_whole.any(axis=1)].all(axis=0)
    sampled_as, is_whole = sample_groups(task, round_.strata, locations, is_whole)
    values[~is_whole] = np.nan
    target, location, _, draw = np.indices((len(targets), len(locations), 1, count))
    series = np.where(by_target, target * len(locations), 0) + sampled_as[location]
    letter, digits = "" if task.sampling.get("type") == "integer" else "s", len(str(count))
    ids = [f"{letter}{number}{s:04d}{d + 1:0{digits}d}" for s, d in zip(series.flat, draw.flat, strict=True)]
    yield rows_of_tasks(round_, [task], values, axes, "sample", np.reshape(ids, draw.shape))
