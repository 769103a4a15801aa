"""Our examples as a plain table, for models that take one: a row for each task, and its change on the log scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Array, Panel
from chromantis_models.engine.streams import Streams
from chromantis_models.examples.features import Inputs
from chromantis_models.examples.feed import Feed
from chromantis_models.examples.forecasts import RoundExamples
from chromantis_models.examples.relatives import Relatives
from chromantis_models.examples.tables import ExampleTables
from chromantis_models.examples.transforms import TRANSFORMS, Scales, fit_scales
from chromantis_models.families.learned import RowsRecipe
from chromantis_models.families.protocol import Predictor, SeedGroup
from chromantis_models.revisions.jobs import Job
from chromantis_models.revisions.views import newest_reports

R = TypeVar("R", bound=RowsRecipe)
# An example's tasks are much alike, so a few from each of many examples teach more than all from a few.
TASKS_PER_EXAMPLE = 16
# A model that learns one level at a time learns these. The others are interpolated.
FITTED_LEVELS = (0.025, 0.15, 0.5, 0.85, 0.975)
OUTPUT_COLUMN, HORIZON_COLUMN = 0, 1  # of a row: the measure's and the horizon's position


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Tasks drawn in proportion to their weights, so the rows need none."""

    features: Array  # (row, feature); NaN where a week is missing
    changes: Array  # (row,)
    days_from_christmas: Array  # (row,): of the example's week
    scales: Array  # the fold's, which a forecast needs again


def task_features(series: Tensor, context: Tensor, tasks: tuple[Tensor, ...]) -> Array:
    """A row for each task, given as indices of (example, location, output, horizon) into one member's inputs."""
    example, location, output, horizon = tasks
    values = series[..., 0, :].masked_fill(series[..., 1, :] == 0, torch.nan)[example, location]
    own_first = (output[:, None] + torch.arange(values.shape[1])) % values.shape[1]
    histories = values[torch.arange(len(values))[:, None], own_first].flatten(1)
    return torch.cat([output[:, None], horizon[:, None], histories, context[example, location]], 1).numpy()


def training_rows(job: Job[Any], seed: int, count: int) -> TrainingRows:
    """At least `count` rows from the seed's augmented examples."""
    recipe, panel = job.recipe, job.panel
    scales, transform = fit_scales(panel), TRANSFORMS[recipe.shape.transform]
    tables = ExampleTables(panel, recipe, scales)
    feed, streams = Feed(panel, recipe, tables, job.histories(), [seed], "examples"), Streams([seed], "tasks")
    rows_at_once, outputs = feed.batch_size * TASKS_PER_EXAMPLE, (..., slice(tables.layout.outputs), slice(None))
    relatives, features, labels, days = Relatives(panel.problem), [], [], []
    for _ in range(-(-count // rows_at_once)):
        batch = feed()
        inputs = Inputs(batch, transform, relatives, tables.layout.covariates)
        changes = (transform.forward(batch.labels, Scales.of(batch.scales[outputs])) - inputs.anchor[outputs])[0]
        cumulative = (batch.weights[0] * changes.isfinite()).flatten().double().cumsum(0)
        drawn = torch.searchsorted(cumulative, cumulative[-1] * streams.uniform(rows_at_once)[0])
        tasks = torch.unravel_index(drawn, changes.shape)
        features.append(task_features(inputs.series()[0], inputs.context(recipe.features)[0], tasks))
        labels.append(changes[tasks].numpy())
        days.append(batch.days_from_christmas[0, tasks[0]].numpy())
    return TrainingRows(np.concatenate(features), np.concatenate(labels), np.concatenate(days), scales)


class RowsPredictor(Predictor[R]):
    """A model of such rows. A subclass writes `change_quantiles`, and keeps the fold's `scales` among its arrays."""

    def change_quantiles(self, rows: Array) -> Array:
        """(row, level): the change of each task, at the problem's levels."""
        raise NotImplementedError

    def forecast(self, panel: Panel) -> Forecast:
        """The forecast from the reports as they are."""
        return self.side_by_side([self])(panel, newest_reports(panel).windows[None], 0)[0][0]

    @classmethod
    def side_by_side(cls, predictors: Sequence[Self]) -> SeedGroup:
        """The features of all seeds and versions are worked out in one pass."""
        recipe, fold_scales = predictors[0].recipe, predictors[0].arrays["scales"]
        transform = TRANSFORMS[recipe.shape.transform]

        def forecast(panel: Panel, windows: Array, paths: int) -> list[list[Forecast]]:
            examples = RoundExamples(panel, recipe, fold_scales, windows)
            batch, layout = examples.batch, examples.layout
            inputs = Inputs(batch, transform, Relatives(panel.problem), layout.covariates)
            series, context = inputs.series(), inputs.context(recipe.features)
            shape = (*series.shape[1:3], layout.outputs, len(panel.problem.horizons))
            tasks = torch.unravel_index(torch.arange(int(np.prod(shape))), shape)
            by_seed = [
                predictor.change_quantiles(task_features(own_series, own_context, tasks))
                for predictor, own_series, own_context in zip(predictors, series, context, strict=True)
            ]
            changes = torch.from_numpy(np.array(by_seed, np.float32)).reshape(len(by_seed), *shape, -1)
            anchor = inputs.anchor[..., : layout.outputs, :]
            scales = Scales.of(batch.scales[..., : layout.outputs, None, :])
            values = transform.inverse(transform.moved(anchor.nan_to_num()[..., None], changes, scales), scales)
            return examples.forecasts(anchor.isfinite(), values.cummax(-1).values)

        return forecast
