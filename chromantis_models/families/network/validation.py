"""An inner fit that never sees the validation weeks. It chooses epoch counts and calibrates the spread."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from chromantis_models.combining.calibration import fit_spread
from chromantis_models.core.panel import Array
from chromantis_models.engine.streams import Streams
from chromantis_models.examples.batch import Batch
from chromantis_models.examples.tables import ExampleTables
from chromantis_models.examples.transforms import scale_named
from chromantis_models.families.network.heads import Sampling
from chromantis_models.families.network.pretraining import pretrain
from chromantis_models.families.network.stack import NetworkJob, Stack
from chromantis_models.families.network.stack_trainer import StackTrainer
from chromantis_models.families.protocol import Progress
from chromantis_models.revisions.corrector import Reports
from chromantis_models.revisions.histories import draw_histories, fresh_histories
from chromantis_models.revisions.jobs import prepare

VALIDATION_SAMPLES = 16
CALIBRATION_SAMPLES = 64
ORIGINS_AT_ONCE = 8


@dataclass(frozen=True, eq=False)
class Validated:
    """What the inner fit has chosen."""

    epochs: list[int]  # for each member
    spread: list[Array]  # for each seed: (target, horizon)


def validate(jobs: Sequence[NetworkJob], device: torch.device, progress: Progress) -> Validated:
    """Fit without the validation weeks, and choose on them each member's epochs and each seed's spread."""
    inner = Stack([prepare(job.recipe, job.fold.without_validation_weeks(), job.seeds) for job in jobs], device)
    pretrain(inner, progress)
    held_out = _HeldOut(jobs, inner)
    caps = np.array(inner.epochs)
    patience = np.array([recipe.patience or 0 for recipe in inner.recipes])
    trainer = inner.trainer(caps.tolist())
    best_loss, best_epoch = np.full(len(caps), np.inf), caps.copy()
    searching = np.ones(len(caps), bool)
    for epoch in range(1, caps.max() + 1):
        trainer.run(inner.recipe.steps_per_epoch)
        loss = held_out.loss(trainer) if (searching & (patience > 0)).any() else best_loss
        improved = searching & np.where(patience > 0, loss < best_loss, epoch == caps)
        best_loss, best_epoch = np.where(improved, loss, best_loss), np.where(improved, epoch, best_epoch)
        trainer.save(improved)
        searching &= (epoch < caps) & ((patience == 0) | (epoch - best_epoch < patience))
        progress("validation fit", epoch, int(caps.max()) if searching.any() else epoch)
        if not searching.any():
            break
        trainer.go_on_with(searching)
    trainer.restore()
    return Validated(best_epoch.tolist(), held_out.spreads())


class _HeldOut:
    """Examples whose labels are the validation weeks, with inputs as a forecast would have them."""

    def __init__(self, jobs: Sequence[NetworkJob], inner: Stack) -> None:
        self.inner = inner
        parts = zip(jobs, inner.jobs, inner.scales, strict=True)
        by_job = [list(_batches(*part, inner.device)) for part in parts]
        # A job with fewer examples is padded with weightless ones, which leaves its members' sums alone.
        longest = max(map(len, by_job))
        padded = [batches + [_weightless(batches[0])] * (longest - len(batches)) for batches in by_job]
        self.batches = [Batch.join(batches) for batches in zip(*padded, strict=True)]

    def _noise(self, members: Sequence[str]) -> Streams:
        """The same draws in every epoch, so that epochs differ by their weights alone."""
        return Streams(members, "validation").to(self.inner.device)

    @torch.no_grad()
    def loss(self, trainer: StackTrainer) -> Array:
        """For each member; infinite for those that have left."""
        model, noise = self.inner.model, self._noise([self.inner.members[place] for place in trainer.present])
        with trainer.precision():
            sums = [torch.stack(model.loss(trainer.of_present(b), noise, VALIDATION_SAMPLES)) for b in self.batches]
        scores, weights = torch.stack(sums).sum(0)
        losses = np.full(len(self.inner.members), np.inf)
        losses[trainer.present] = (scores / weights).cpu().numpy()
        return losses

    @torch.no_grad()
    def spreads(self) -> list[Array]:
        model, sampling = self.inner.model, Sampling(self._noise(self.inner.members), CALIBRATION_SAMPLES)
        quantiles = [model.quantiles(model.native(model(b, sampling), b)).cpu() for b in self.batches]
        predicted, batch = torch.cat(quantiles, 1).numpy(), Batch.join(self.batches, 1).map(torch.Tensor.cpu)
        group = batch.group.argmax(-1).numpy()
        labels = torch.where(batch.weights > 0, batch.labels, torch.nan).numpy()
        spreads = []
        for job, _, members in self.inner.members_of_seeds():
            problem, layout = self.inner.jobs[job].fold.panel.problem, self.inner.feeds[job].tables.layout
            future = slice(-len(problem.horizons), None)
            spread = np.ones((len(problem.targets), len(problem.horizons)), np.float32)
            for target, (own_group, channel) in enumerate(layout.places_of_targets):
                rows = group[members] == own_group
                forecasts, observed = (values[members][rows][:, :, channel, future] for values in (predicted, labels))
                offset = scale_named(self.inner.scales[job], "offset")[target]
                spread[target] = fit_spread(forecasts, observed, offset, problem.quantile_levels)
            spreads.append(spread)
        return spreads


def _batches(job: NetworkJob, inner: NetworkJob, scales: Array, device: torch.device) -> Iterator[Batch]:
    panel, recipe = job.fold.panel, job.recipe
    tables = ExampleTables(panel, recipe, scales, label_weeks=job.fold.validation_weeks)
    origins = np.flatnonzero(tables.usable_share(panel)[:, : tables.layout.target_groups].any(axis=1))
    assert job.bank is not None
    histories = fresh_histories(panel, job.bank, recipe)
    windows = draw_histories(histories, panel, origins, Streams(job.seeds, "validation"))
    if recipe.history_correction:
        for own, correction in zip(windows, inner.corrections, strict=True):
            reports = Reports.at(panel, origins, own)
            own[:] = reports.shifted(correction.corrector.corrections(reports))
    for start in range(0, len(origins), ORIGINS_AT_ONCE):
        rows = np.arange(start, start + ORIGINS_AT_ONCE)
        batch = tables.given(origins[rows % len(origins)], windows[:, rows % len(origins)])
        batch.weights.unflatten(1, (ORIGINS_AT_ONCE, -1))[:, rows >= len(origins)] = 0
        yield batch.map(lambda values: values.to(device))


def _weightless(batch: Batch) -> Batch:
    copy = batch.map(torch.clone)
    copy.weights.zero_()
    return copy
