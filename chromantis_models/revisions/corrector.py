"""The correction model: it moves the newest reported weeks toward their likely final values."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from chromantis_models.core.panel import Array, Panel, mean_observed
from chromantis_models.core.weeks import days_from_christmas
from chromantis_models.examples.revision_sizes import error_floor, location_flags, recent_revisions
from chromantis_models.revisions.development import expected_revisions

if TYPE_CHECKING:  # reading a stored model's skill must not load torch
    from chromantis_models.revisions.regressors import Regressor

LARGEST_CORRECTION = np.log(4)
OWN_WEEKS = 8


@dataclass(frozen=True, eq=False)
class Reports:
    """Histories as some rounds saw them, with what else was known then."""

    panel: Panel
    origins: Array  # (row,) positions among the panel's weeks
    windows: Array  # (row, signal, location, age)
    revisions: Array  # (row, signal, location, summary)
    expected: Array  # (row, signal, location, age): the chain ladder's log revisions

    @classmethod
    def at(cls, panel: Panel, origins: Array, windows: Array) -> Reports:
        """The reports of those origins, given their windows."""
        return cls(
            panel, origins, windows, recent_revisions(panel)[origins], expected_revisions(panel, OWN_WEEKS)[origins]
        )

    def rows(self, chosen: Array) -> Reports:
        """Only the chosen rows."""
        return Reports(
            self.panel, self.origins[chosen], self.windows[chosen], self.revisions[chosen], self.expected[chosen]
        )

    @cached_property
    def floor(self) -> Array:
        """What is added to both sides of a ratio, so that small numbers count for little."""
        return error_floor(np.fmax.reduce(self.windows, axis=-1), self.panel)[..., None]

    def chain_ladder(self, signal: int, weeks: int) -> Array:
        """The chain ladder's expected revisions (row, location, age), as corrections above the floor."""
        reported, floor = self.windows[:, signal, :, :weeks], self.floor[:, signal]
        return np.log((reported * np.exp(self.expected[:, signal, :, :weeks]) + floor) / (reported + floor))

    def features(self, signal: int, weeks: int) -> Array:
        """What a fitted regressor sees of one signal's newest weeks: (row, location, age, feature)."""
        signals, floor = self.panel.problem.signals, self.floor
        peak = np.fmax.reduce(self.windows, axis=-1)[..., None]
        levels = np.log((self.windows[..., :OWN_WEEKS] + floor) / (peak + floor))
        growth = levels[..., :3] - levels[..., 1:4]
        days = np.array([days_from_christmas(self.panel.weeks[origin]) for origin in self.origins])
        angle = 2 * np.pi * days / 365.25
        columns = [
            levels[:, signal],
            np.log(peak / self.panel.resolution[..., None] + 1)[:, signal] / 5,
            mean_observed(growth[:, signal], 1)[:, None],
            growth[:, signal] - mean_observed(growth[:, signal], 1)[:, None],
            self.revisions[:, signal],
            np.stack([np.sin(angle), np.cos(angle), np.exp(-((days / 10) ** 2))], -1)[:, None],
            location_flags(levels.shape[2])[None],
        ]
        for other in range(len(signals)):
            spans = (levels[:, other, :, span] for span in (slice(2), slice(2, 4), slice(4, 8)))
            columns.append(np.stack([mean_observed(span, -1) for span in spans], -1))
            # A late hospital dents all its counts at once, and leaves the same pathogen's other measures whole.
            columns.append(growth[:, other, :, :2] - growth[:, signal, :, :2])
        rows, locations = len(levels), levels.shape[2]
        shared = np.concatenate([np.broadcast_to(c, (rows, locations, c.shape[-1])) for c in columns], -1)
        features = np.empty((rows, locations, weeks, 2 + shared.shape[-1]), np.float32)
        features[..., 0] = self.chain_ladder(signal, weeks)
        features[..., 1], features[..., 2:] = np.arange(weeks), shared[:, :, None]
        return features

    def shifted(self, log_corrections: Array) -> Array:
        """The windows with their newest weeks moved by (row, signal, location, age) on the log scale."""
        windows, weeks = self.windows.copy(), log_corrections.shape[-1]
        windows[..., :weeks] += (windows[..., :weeks] + self.floor) * np.expm1(log_corrections)
        return np.maximum(windows, 0)


def predict_corrections(regressors: Mapping[int, Regressor], reports: Reports, weeks: int) -> Array:
    """The log corrections (row, signal, location, age); zero for a signal without a regressor."""
    from chromantis_models.revisions.regressors import ChainLadder

    corrections = np.zeros((*reports.windows.shape[:3], weeks), np.float32)
    for signal, regressor in regressors.items():
        is_ladder = isinstance(regressor, ChainLadder)
        features = reports.chain_ladder(signal, weeks)[..., None] if is_ladder else reports.features(signal, weeks)
        corrections[:, signal] = regressor.predict(features.reshape(-1, features.shape[-1])).reshape(features.shape[:3])
    return corrections.clip(-LARGEST_CORRECTION, LARGEST_CORRECTION)


@dataclass(frozen=True, eq=False)
class Corrector:
    """A fitted correction model, with its past residuals. With no regressor, it is the identity."""

    regressors: dict[int, Regressor]  # by the signal's position
    strength: float
    residuals: Array  # (row, signal, location, age) out of fold; NaN where unknown
    skill: list[dict[str, Any]]  # by signal and age: pairs, and the mean log error before and after

    @property
    def weeks(self) -> int:
        """How many of the newest weeks it corrects."""
        return self.residuals.shape[-1]

    def corrections(self, reports: Reports) -> Array:
        """The log corrections (row, signal, location, age), at the recipe's strength."""
        return self.strength * predict_corrections(self.regressors, reports, self.weeks)

    def noise(self, draws: int, generator: np.random.Generator) -> Array:
        """(draw, signal, location, age): each location's own past residuals, a whole report's at a time."""
        is_known = ~np.isnan(self.residuals).all(axis=-1)
        known_first = np.argsort(~is_known, axis=0, kind="stable")
        picks = (generator.random((draws, *is_known.shape[1:])) * is_known.sum(axis=0)).astype(int)
        rows = np.take_along_axis(known_first, picks, 0)
        return np.nan_to_num(np.take_along_axis(self.residuals, rows[..., None], 0))

    def save(self, folder: Path) -> None:
        """Write the model into an existing folder."""
        for signal, regressor in self.regressors.items():
            regressor.save(folder / f"corrector-{signal}")
        (folder / "residuals.safetensors").write_bytes(safetensors.numpy.save({"residuals": self.residuals}))
        fields = {"signals": list(self.regressors), "strength": float(self.strength), "skill": self.skill}
        (folder / "corrector.json").write_text(json.dumps(fields, indent=1), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Corrector:
        """The model that `save` wrote."""
        from chromantis_models.revisions.regressors import load_regressor

        fields = _stored_fields(folder)
        regressors = {signal: load_regressor(folder / f"corrector-{signal}") for signal in fields["signals"]}
        residuals = safetensors.numpy.load_file(folder / "residuals.safetensors")["residuals"]
        return cls(regressors, fields["strength"], residuals, fields["skill"])


def stored_skill(folder: Path) -> list[dict[str, Any]]:
    """The `skill` of the model that was saved in the folder."""
    return _stored_fields(folder)["skill"]


def _stored_fields(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "corrector.json").read_text(encoding="utf-8"))
