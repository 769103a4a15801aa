"""Sources of training histories. Each wraps another, and all draw on the training device.

A source maps origins (member, example) and signals (member, example, channel) to values
(member, example, channel, location, age). None changes which cells are available.
"""

import numpy as np
import torch
from torch import Tensor, nn

from chromantis_models.core.panel import Array, Panel, trailing
from chromantis_models.engine.streams import Streams
from chromantis_models.engine.tensors import constant, one_thread_per_operation
from chromantis_models.revisions.bank import ErrorBank
from chromantis_models.revisions.choices import RevisedRecipe


def final_windows(panel: Panel) -> Array:
    """Each week's final history, (origin, signal, location, age), without the weeks that a lag puts out of reach."""
    ages = panel.reports.shape[-1]
    lags = np.array([signal.lag for signal in panel.problem.signals])
    return np.where(np.arange(ages) < lags[:, None, None], np.nan, trailing(panel.values, ages))


class Finalized(nn.Module):
    """The final values, as a source of histories."""

    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self.windows = constant(final_windows(panel))

    def forward(self, origin: Tensor, signals: Tensor, streams: Streams) -> Tensor:
        """The histories of those origins and signals."""
        return self.windows[origin[..., None], signals]


class WithErrors(nn.Module):
    """Carries a donor's errors over, age by age and location by location."""

    def __init__(self, source: nn.Module, bank: ErrorBank, strength: Array, clean_share: float = 0) -> None:
        super().__init__()
        self.source = source
        self.clean_share = clean_share
        self.strength = constant(strength)  # (origin, signal)
        self.errors, self.mean, self.floor = constant(bank.errors), constant(bank.mean), constant(bank.floor)
        self.candidates, self.cumulative = constant(bank.candidates), constant(bank.cumulative)

    def forward(self, origin: Tensor, signals: Tensor, streams: Streams) -> Tensor:
        """The source's histories, each with the errors of a donor drawn for it."""
        final = self.source(origin, signals, streams)
        cell = (origin[..., None], signals)
        examples, places = origin.shape[1], self.candidates.shape[2]
        choice = (self.cumulative[cell] < streams.uniform(examples, 1, places, 1)).sum(-1, keepdim=True)
        donor = self.candidates[cell].gather(-1, choice)[..., 0]
        if places == 1:
            errors = self.errors[donor[..., 0], signals]
        else:
            errors = self.errors[donor, signals[..., None], torch.arange(places, device=donor.device)]
        if len(self.mean) > 1:
            errors = errors + self.mean[cell]
        strength = self.strength[cell] * (streams.uniform(examples, 1) >= self.clean_share)
        scaled = final + self.floor[cell][..., None]
        return (final + scaled * torch.expm1(strength[..., None, None] * errors)).clamp(min=0)


class WithReports(nn.Module):
    """Uses the real report where one is archived, in a share of the examples."""

    def __init__(self, source: nn.Module, panel: Panel, share: Array) -> None:
        super().__init__()
        self.source = source
        self.reports, self.share = constant(panel.reports), constant(share)

    def forward(self, origin: Tensor, signals: Tensor, streams: Streams) -> Tensor:
        """The source's histories, some of them replaced by real reports."""
        values = self.source(origin, signals, streams)
        reports = self.reports[origin[..., None], signals]
        chosen = streams.uniform(origin.shape[1], 1) < self.share[origin[..., None], signals]
        return torch.where(chosen[..., None, None] & ~(reports + values).isnan(), reports, values)


class Stored(nn.Module):
    """Picks one of each seed's stored draws. They cover the targets from the panel's `first_origin` on."""

    def __init__(self, source: nn.Module, draws: Array, first_origin: int, skip_share: float) -> None:
        super().__init__()
        self.source = source
        self.draws = constant(draws)  # (seed, draw, origin, target, location, age)
        self.first_origin = first_origin
        self.skip_share = skip_share

    def forward(self, origin: Tensor, signals: Tensor, streams: Streams) -> Tensor:
        """A stored draw where there is one, and otherwise the source's history."""
        seeds, draws, _, targets, *_ = self.draws.shape
        seed = torch.arange(len(origin), device=origin.device)[:, None, None] // (len(origin) // seeds)
        row = origin[..., None] - self.first_origin
        draw = streams.integers(draws, origin.shape[1], 1)
        stored = self.draws[seed, draw, row.clamp(min=0), signals.clamp(max=targets - 1)]
        is_stored = (row >= 0) & (signals < targets) & (streams.uniform(origin.shape[1], 1) >= self.skip_share)
        return torch.where(is_stored[..., None, None], stored, self.source(origin, signals, streams))


def artificial_histories(panel: Panel, bank: ErrorBank, recipe: RevisedRecipe) -> nn.Module:
    """Final values with the recipe's artificial errors, and any share of real reports."""
    problem = panel.problem
    receives = {
        "admissions": [signal in problem.targets and signal.unit == "count" for signal in problem.signals],
        "targets": [signal in problem.targets for signal in problem.signals],
        "all": [True] * len(problem.signals),
    }[recipe.error_signals]
    exempt = bank.is_donor_season & (recipe.error_scope != "all")
    strength = recipe.error_strength * (np.array(receives) & ~exempt).astype(float)
    histories: nn.Module = WithErrors(Finalized(panel), bank, strength, recipe.clean_share)
    actual_share = np.where(exempt & (recipe.error_scope == "early_actual"), 1.0, recipe.actual_share)
    return WithReports(histories, panel, actual_share) if actual_share.any() else histories


def fresh_histories(panel: Panel, bank: ErrorBank, recipe: RevisedRecipe) -> nn.Module:
    """The source of histories that the recipe's `history_source` asks for."""
    if recipe.history_source == "artificial":
        return artificial_histories(panel, bank, recipe)
    if recipe.history_source == "reported":
        return WithReports(Finalized(panel), panel, np.ones(panel.values.shape[:2]))
    return Finalized(panel)


def first_target_week(panel: Panel) -> int:
    """The position of the first week in which a target has a value."""
    return int(panel.has_targets.argmax())


@one_thread_per_operation()
def draw_histories(histories: nn.Module, panel: Panel, origins: Array, streams: Streams) -> Array:
    """One history from each stream for each origin: (stream, origin, signal, location, age)."""
    origin = torch.from_numpy(origins).expand(len(streams), -1)
    signals = torch.arange(len(panel.problem.signals)).expand(*origin.shape, -1)
    return histories(origin, signals, streams).numpy()
