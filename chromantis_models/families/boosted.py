"""Fitting the boosted family, one seed at a time."""

import numpy as np
import torch

from chromantis_models.engine.streams import Streams
from chromantis_models.examples.features import Inputs
from chromantis_models.examples.feed import Feed
from chromantis_models.examples.tables import ExampleTables
from chromantis_models.examples.transforms import TRANSFORMS, Scales, fit_scales
from chromantis_models.families.boosting import fit_boosters, task_features
from chromantis_models.families.fit import Fit
from chromantis_models.revisions.jobs import Job

EXAMPLES_AT_ONCE = 256
# An example's tasks are much alike, so a few from each of many examples teach more than all from a few.
TASKS_PER_EXAMPLE = 16


def fit_boosted(job: Job) -> Fit:
    (seed,), recipe, panel = job.seeds, job.recipe, job.fold.panel
    scales, transform = fit_scales(panel), TRANSFORMS[recipe.transform]
    tables = ExampleTables(panel, recipe, scales)
    in_bulk = recipe.model_copy(update={"batch_size": EXAMPLES_AT_ONCE})
    feed, streams = Feed(panel, in_bulk, tables, job.histories(), [seed], "examples"), Streams([seed], "tasks")
    features, labels = [], []
    for _ in range(-(-recipe.boosting_rows // (EXAMPLES_AT_ONCE * TASKS_PER_EXAMPLE))):
        batch = feed()
        inputs = Inputs(batch, transform, panel.problem.national_index, tables.layout.covariates)
        outputs = (..., slice(tables.layout.outputs), slice(None))
        changes = (transform.forward(batch.labels, Scales.of(batch.scales[outputs])) - inputs.anchor[outputs])[0]
        # Tasks are drawn in proportion to their weights, so the rows need none.
        cumulative = (batch.weights[0] * changes.isfinite()).flatten().double().cumsum(0)
        drawn = torch.searchsorted(
            cumulative, cumulative[-1] * streams.uniform(EXAMPLES_AT_ONCE * TASKS_PER_EXAMPLE)[0]
        )
        tasks = torch.unravel_index(drawn, changes.shape)
        features.append(task_features(inputs.series()[0], inputs.context(recipe.features)[0], tasks))
        labels.append(changes[tasks].numpy())
    boosters, losses = fit_boosters(np.concatenate(features), np.concatenate(labels), recipe, seed)
    return Fit(recipe, panel.problem, seed, weights={}, scales=scales, spread=None, losses=[losses], boosters=boosters)
