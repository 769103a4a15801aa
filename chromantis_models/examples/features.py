"""What a network sees of a batch. Each feature is a function, and a recipe lists the ones it wants."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from chromantis_models.examples.batch import Batch
from chromantis_models.examples.relatives import Relatives
from chromantis_models.examples.transforms import Scales, Transform

HOLIDAY_BUMPS = (-25, 11, 7)  # days from Christmas: the first, the end and the step
HOLIDAY_WIDTH_DAYS = 5
RECENT_WEEKS = 6
MULTISCALE_WEEKS = (3, 6, 12)


def newest_observed(values: Tensor) -> tuple[Tensor, Tensor]:
    """The newest value along the age axis, or NaN, and how old it is as a share of the window."""
    weeks = values.shape[-1]
    # The minimum of floats is several times faster than that of integers.
    age = (values.isnan() * float(weeks) + torch.arange(weeks, device=values.device)).amin(-1, keepdim=True)
    return values.gather(-1, age.clamp(max=weeks - 1).long()), age / weeks


class Inputs:
    """A batch on the transform's scale. Tensors are (member, example, location, channel, ...)."""

    def __init__(self, batch: Batch, transform: Transform, relatives: Relatives, covariates: int) -> None:
        self.batch, self.transform, self.relatives = batch, transform, relatives
        self.channels = batch.history.shape[3] - covariates
        self.scales = Scales.of(batch.scales[..., : self.channels, :])
        self.values = transform.forward(batch.history[..., : self.channels, :], self.scales)
        own, self.staleness = newest_observed(self.values)
        # A location with an empty window starts from the level of the one around it, or else from its stratum's.
        shared = relatives.sum_in_stratum(own.nan_to_num()) / relatives.sum_in_stratum((~own.isnan()).float())
        around = own.index_select(2, relatives.parent)
        shared = torch.where(around.isnan(), shared, around)
        self.anchor = torch.where(own.isnan(), shared, own)
        self.relative = self.values - self.anchor

    def series(self) -> Tensor:
        """The histories as a model reads them, (..., channel, 2, age): the values, and flags for those known."""
        values = self.relative if self.transform.is_relative else self.values
        return torch.stack([values.nan_to_num(), values.isfinite().float()], -2)

    def context(self, names: Sequence[str]) -> Tensor:
        """The named features and the covariates' summaries, (member, example, location, feature)."""
        parts = [self.batch.group[:, :, None], *(FEATURES[name](self) for name in names)]
        if self.channels < self.batch.history.shape[3]:
            parts.append(_covariate_summaries(self))
        locations = self.values.shape[2]
        return torch.cat([part.flatten(3).expand(-1, -1, locations, -1) for part in parts], -1).nan_to_num()

    def peak_distance(self) -> Tensor:
        """How far the last value lies below the largest of the last two years."""
        earlier = self.transform.forward(self.batch.peak[..., : self.channels, :], self.scales)
        peak = torch.cat([earlier, self.values], -1).nan_to_num(-math.inf).amax(-1, keepdim=True)
        return self.anchor - torch.maximum(peak, self.anchor)


def _season(inputs: Inputs) -> Tensor:
    angle = 2 * math.pi * inputs.batch.season_clock / 365.25
    return torch.stack([angle.sin(), angle.cos()], -1)[:, :, None]


def _holidays(inputs: Inputs) -> Tensor:
    """Holidays change who seeks care and who reports it, in a different way each week."""
    days = inputs.batch.days_from_christmas[..., None, None]
    return torch.exp(-0.5 * ((days - torch.arange(*HOLIDAY_BUMPS, device=days.device)) / HOLIDAY_WIDTH_DAYS) ** 2)


def _population(inputs: Inputs) -> Tensor:
    population = inputs.batch.population
    return torch.stack(
        [torch.log(population / 5e6) / 2, inputs.relatives.is_national.float().expand_as(population)], -1
    )


def _differences(inputs: Inputs) -> Tensor:
    return -2 * inputs.values[..., :5].diff(dim=-1)


def _national_mean(inputs: Inputs) -> Tensor:
    """The population-weighted mean of the states' recent changes and levels, in each series' stratum.

    With strata or local areas, the same of the series around each follow: its place's total, or its state.
    """
    relatives = inputs.relatives
    recent = torch.cat([inputs.relative[..., 1:RECENT_WEEKS], inputs.peak_distance() / 2], -1)
    weights = (inputs.batch.population * relatives.is_state)[..., None, None] * recent.isfinite()
    mean = relatives.sum_in_stratum(recent.nan_to_num() * weights) / relatives.sum_in_stratum(weights).clamp(min=1)
    if not relatives.is_nested:
        return mean
    return torch.cat([mean.expand_as(recent), recent.index_select(2, relatives.around)], -1)


def _dynamics(inputs: Inputs) -> Tensor:
    slopes = -inputs.values[..., :3].diff(dim=-1)
    motion = torch.cat([slopes[..., :1], -slopes.diff(dim=-1)], -1)
    return torch.cat([motion, inputs.staleness, motion.isfinite().float()], -1)


def _trend(values: Tensor) -> list[Tensor]:
    """The mean level, slope and curvature of the observed weeks, and their share."""
    slopes = -values.diff(dim=-1)
    return [part.nanmean(-1) for part in (values, slopes, -slopes.diff(dim=-1), values.isfinite().float())]


def _multiscale(inputs: Inputs) -> Tensor:
    values = inputs.relative if inputs.transform.is_relative else inputs.values
    return torch.stack([part for weeks in MULTISCALE_WEEKS for part in _trend(values[..., :weeks])], -1)


def _covariate_summaries(inputs: Inputs) -> Tensor:
    scales = Scales.of(inputs.batch.scales[..., inputs.channels :, :])
    standard = (inputs.batch.history[..., inputs.channels :, :] - scales.mean) / scales.sd
    values = standard.sign() * standard.abs().log1p()
    newest, staleness = newest_observed(values)
    recent = torch.where(values.isfinite().cumsum(-1) <= 3, values, math.nan)
    (level, slope, _, _), (mean, _, _, share) = _trend(recent), _trend(values)
    sd = (values - mean[..., None]).square().nanmean(-1).sqrt()
    return torch.stack([newest[..., 0], level, slope, sd, share, staleness[..., 0]], -1)


FEATURES: dict[str, Callable[[Inputs], Tensor]] = {
    "season": _season,
    "christmas": lambda inputs: inputs.batch.days_from_christmas[..., None, None] / 182,
    "holidays": _holidays,
    "population": _population,
    "level": lambda inputs: inputs.anchor / 2,
    "peak": lambda inputs: inputs.peak_distance() / 2,
    "differences": _differences,
    "national_mean": _national_mean,
    "revisions": lambda inputs: 4 * inputs.batch.revisions[..., : inputs.channels, :],
    "dynamics": _dynamics,
    "multiscale": _multiscale,
    "known_final": lambda inputs: inputs.batch.known_final[..., : inputs.channels, :],
}
