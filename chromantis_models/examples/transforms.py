"""From published units to the scale on which networks work, and back."""

from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from chromantis_models.core.offsets import log_offsets
from chromantis_models.core.panel import Array, Panel, mean_observed

SMALLEST_TYPICAL = {"count": 1.0, "proportion": 1e-3, "rate": 0.1}
WEEKS_FOR_OWN_TYPICAL = 26
LOGIT_MARGIN = 1e-4


class Scales(NamedTuple):
    """Constants for each signal and location, fitted on a fold's training weeks."""

    is_count: Tensor  # or a target rate: it has no upper bound
    offset: Tensor  # added before taking logs
    unit: Tensor  # one case in 100,000 people, or one percent
    typical: Tensor  # the 95th percentile
    mean: Tensor  # of logits for a target proportion, and of plain values for a covariate
    sd: Tensor

    @classmethod
    def of(cls, packed: Tensor) -> "Scales":
        """The constants that `fit_scales` packed on the last axis."""
        return cls(*packed.split(1, -1))


def scale_named(packed: Array, name: str) -> Array:
    """One of the packed constants, such as "offset"."""
    return packed[..., Scales._fields.index(name)]


def fit_scales(panel: Panel) -> Array:
    """The constants of a fold, (signal, location, constant), packed in the order of `Scales`."""
    problem, values = panel.problem, panel.values
    is_count = np.array([[signal.unit == "count"] for signal in problem.signals])
    is_rate = np.array([[signal.unit == "rate"] for signal in problem.signals])
    unit = np.select([is_count, is_rate], [panel.population / 1e5, 1.0], 0.01)
    offset = log_offsets(panel)

    # A location with a short history leans on the others of its stratum.
    rates = values / unit
    own_share = np.minimum(panel.observed.sum(axis=0) / WEEKS_FOR_OWN_TYPICAL, 1)
    by_stratum = (np.moveaxis(rates[..., own], 1, -1).reshape(-1, rates.shape[1]) for own in panel.nesting.by_stratum)
    pooled = np.stack(list(map(_percentile_95, by_stratum)), -1)[:, panel.nesting.stratum]
    typical = unit * (own_share * _percentile_95(rates) + (1 - own_share) * pooled)
    typical = np.maximum(typical, [[SMALLEST_TYPICAL[signal.unit]] for signal in problem.signals])

    shares = np.clip(values, LOGIT_MARGIN, 1 - LOGIT_MARGIN)
    is_target = np.array([[signal in problem.targets] for signal in problem.signals])
    standardised = np.where(is_target, np.log(shares / (1 - shares)), values)
    mean = mean_observed(standardised, 0)
    sd = np.sqrt(mean_observed((standardised - mean) ** 2, 0))
    mean = np.nan_to_num(np.where(np.isnan(mean), mean_observed(mean, 1)[:, None], mean))
    constants = is_count | (is_rate & is_target), offset, unit, typical, mean, np.where(sd > 1e-6, sd, 1)
    return np.stack(np.broadcast_arrays(*constants), -1).astype(np.float32)


def _percentile_95(values: Array) -> Array:
    """Along the first axis, of what is observed; 0 where nothing is."""
    position = (0.95 * np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)).round().astype(int)
    return np.nan_to_num(np.take_along_axis(np.sort(values, axis=0), position[None], 0)[0])


class Transform(Protocol):
    """A scale on which a model works."""

    is_relative: bool  # whether a network sees histories as changes from their last value

    def forward(self, values: Tensor, scales: Scales) -> Tensor:
        """Values in published units, on the model's scale."""

    def inverse(self, transformed: Tensor, scales: Scales) -> Tensor:
        """Values on the model's scale, in published units."""

    def moved(self, anchor: Tensor, residual: Tensor, scales: Scales) -> Tensor:
        """Where a network's output takes the last transformed value."""
        ...


class RelativeLog:
    """The log of the rate, which a model sees as changes from its last value."""

    is_relative = True

    def forward(self, values: Tensor, scales: Scales) -> Tensor:
        """The log of the value plus its offset, per unit."""
        return torch.log((values + scales.offset) / scales.unit)

    def inverse(self, transformed: Tensor, scales: Scales) -> Tensor:
        """The value, which is never negative."""
        return (transformed.clamp(max=20).exp() * scales.unit - scales.offset).clamp(min=0)

    def moved(self, anchor: Tensor, residual: Tensor, scales: Scales) -> Tensor:
        """The last value plus the change."""
        return anchor + residual


class Root:
    """A root of counts over their 95th percentile, and standardised logits of proportions."""

    is_relative = False

    def __init__(self, degree: int) -> None:
        self.degree = degree

    def forward(self, values: Tensor, scales: Scales) -> Tensor:
        """The root of a count over its typical size; or the standardised logit of a proportion."""
        root = (values / scales.typical) ** (1 / self.degree)
        return torch.where(scales.is_count > 0, root, (values.logit(LOGIT_MARGIN) - scales.mean) / scales.sd)

    def inverse(self, transformed: Tensor, scales: Scales) -> Tensor:
        """The count or the proportion."""
        count = transformed.square().pow(self.degree // 2) * scales.typical
        return torch.where(scales.is_count > 0, count, torch.sigmoid(transformed * scales.sd + scales.mean))

    def moved(self, anchor: Tensor, residual: Tensor, scales: Scales) -> Tensor:
        """The last value, changed so that a root stays positive."""
        before_softplus = torch.log(torch.expm1(anchor.clamp(0.05, 20)))
        return torch.where(scales.is_count > 0, functional.softplus(before_softplus + residual), anchor + residual)


TRANSFORMS: dict[str, Transform] = {
    "relative_log": RelativeLog(),
    "square_root": Root(2),
    "fourth_root": Root(4),
}
