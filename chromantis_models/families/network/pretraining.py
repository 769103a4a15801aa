"""Pretraining on a long auxiliary series, rescaled to stand in for every target."""

from dataclasses import replace

import numpy as np

from chromantis_models.core.panel import Array
from chromantis_models.examples.feed import Feed
from chromantis_models.examples.tables import ExampleTables
from chromantis_models.examples.transforms import scale_named
from chromantis_models.families.network.stack import NetworkJob, Stack
from chromantis_models.families.protocol import Progress
from chromantis_models.revisions.histories import Finalized, first_target_week


def pretrain(stack: Stack, progress: Progress) -> None:
    """Train the stack on the recipe's pretraining signal, if it has one."""
    if stack.recipe.pretraining_signal is None:
        return
    feeds = [_feed(job, scales) for job, scales in zip(stack.jobs, stack.scales, strict=True)]
    stack.train([recipe.pretraining_epochs for recipe in stack.recipes], "pretraining", progress, feeds)


def _feed(job: NetworkJob, scales: Array) -> Feed:
    """The weeks before the targets' own history, scaled by the ratio of 95th percentiles."""
    panel = job.fold.panel
    targets = len(panel.problem.targets)
    source = [signal.name for signal in panel.problem.signals].index(job.recipe.pretraining_signal or "")
    typical = scale_named(scales, "typical")
    values = np.full_like(panel.values, np.nan)
    earlier = slice(first_target_week(panel))
    values[earlier, :targets] = panel.values[earlier, source, None] * typical[:targets] / typical[source]
    standing_in = replace(panel, values=values, reports=np.full_like(panel.reports, np.nan))
    tables = ExampleTables(standing_in, job.recipe, scales)
    return Feed(standing_in, job.recipe, tables, Finalized(standing_in), job.seeds, "pretraining")
