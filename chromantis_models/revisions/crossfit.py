"""Fitting a correction model, and correcting its own training histories with models that never saw them."""

from typing import Any

import numpy as np

from chromantis_models.core.panel import Array, Panel, trailing
from chromantis_models.examples.revision_sizes import mature_reports
from chromantis_models.revisions.choices import RevisedRecipe
from chromantis_models.revisions.corrector import LARGEST_CORRECTION, Corrector, Reports, predict_corrections
from chromantis_models.revisions.histories import final_windows, first_target_week
from chromantis_models.revisions.regressors import ChainLadder, Examples, Regressor, fit_mlps, fit_trees

BLOCKS = 4
RUN_WEEKS = 8
MIN_PAIRS = 200


def block_of(origins: Array) -> Array:
    """The block to which each origin belongs. Runs of weeks take turns."""
    return origins // RUN_WEEKS % BLOCKS


def may_teach(block: int, label_weeks: Array, history_weeks: int) -> Array:
    """False for a label whose week lies in the history of any of the block's origins."""
    return (block_of(label_weeks[..., None] + np.arange(history_weeks)) != block).all(axis=-1)


class CrossFit:
    """One regressor for each block of origins, and one on all of them for forecasting."""

    def __init__(self, panel: Panel, recipe: RevisedRecipe, draws: Array | None, seed: int) -> None:
        """`draws` are artificial histories (draw, origin, signal, location, age) from the first target week on."""
        self.panel, self.recipe = panel, recipe
        self.real, self.real_labels = self._real_pairs()
        stages = [] if recipe.corrector_examples == "synthetic" else [(self.real, self.real_labels)]
        if recipe.corrector_examples != "real":
            assert draws is not None
            synthetic = self._as_reports(draws)
            stages.insert(0, (synthetic, self._labels(synthetic)))
        self.regressors: list[dict[int, Regressor]] = [{} for _ in range(BLOCKS + 1)]
        for signal, target in enumerate(panel.problem.targets):
            if target.unit == "count" or recipe.correction_ed:
                self._fit_signal(signal, stages, seed)
        self.learned_from = stages[-1]

    def corrector(self) -> Corrector:
        """The model for forecasting, with the residuals of the others on the blocks that they did not see."""
        reports, labels = self.learned_from
        residuals = (labels - self._out_of_fold(reports))[~np.isnan(labels).all(axis=(1, 2, 3))]
        residuals[:, [signal not in self.regressors[BLOCKS] for signal in range(labels.shape[1])]] = np.nan
        padded = np.concatenate([residuals, np.full((1, *labels.shape[1:]), np.nan)]).astype(np.float32)
        return Corrector(self.regressors[BLOCKS], self.recipe.correction_strength, padded, self._skill())

    def corrected(self, draws: Array) -> Array:
        """The artificial histories, each corrected by the model that never saw its block."""
        reports = self._as_reports(draws)
        return reports.shifted(self._out_of_fold(reports)).reshape(draws.shape)

    def _as_reports(self, draws: Array) -> Reports:
        origins = np.tile(np.arange(first_target_week(self.panel), len(self.panel.values)), len(draws))
        return Reports.at(self.panel, origins, draws.reshape(-1, *draws.shape[2:]))

    def _real_pairs(self) -> tuple[Reports, Array]:
        """Final values stand in for the context that was not archived, but never for a report to learn from."""
        reports = mature_reports(self.panel, self.recipe.error_maturity_weeks)
        origins = np.flatnonzero(~np.isnan(reports).all(axis=(1, 2, 3)))
        archived = reports[origins]
        real = Reports.at(
            self.panel, origins, np.where(np.isnan(archived), final_windows(self.panel)[origins], archived)
        )
        return real, np.where(np.isnan(archived[..., : self.recipe.correction_weeks]), np.nan, self._labels(real))

    def _labels(self, reports: Reports) -> Array:
        weeks = self.recipe.correction_weeks
        final = trailing(self.panel.values, weeks)[reports.origins]
        return np.log((final + reports.floor) / (reports.windows[..., :weeks] + reports.floor))

    def _fit_signal(self, signal: int, stages: list[tuple[Reports, Array]], seed: int) -> None:
        recipe = self.recipe
        fitted: list[Regressor | None]
        if recipe.corrector_model == "chain_ladder":
            fitted = [ChainLadder()] * len(self.regressors)
        elif not (usable := [examples for stage in stages if (examples := self._examples(signal, *stage))]):
            return
        elif recipe.corrector_model == "tree":
            fitted = fit_trees(usable[0], recipe.correction_l2, recipe.correction_loss)
        else:
            fitted = fit_mlps(usable, seed, recipe.correction_loss)
        for regressors, regressor in zip(self.regressors, fitted, strict=True):
            if regressor:
                regressors[signal] = regressor

    def _examples(self, signal: int, reports: Reports, labels: Array) -> Examples | None:
        paired = ~np.isnan(labels[:, signal])
        if paired.sum() < MIN_PAIRS or not labels[:, signal][paired].any():
            return None
        row, _, age = np.nonzero(paired)
        subsets = [may_teach(block, reports.origins[row] - age, self.recipe.history_weeks) for block in range(BLOCKS)]
        return Examples(
            reports.features(signal, self.recipe.correction_weeks)[paired],
            labels[:, signal][paired].clip(-LARGEST_CORRECTION, LARGEST_CORRECTION),
            np.array([*subsets, np.ones_like(row, bool)]),
        )

    def _out_of_fold(self, reports: Reports) -> Array:
        weeks = self.recipe.correction_weeks
        corrections = np.zeros((*reports.windows.shape[:3], weeks), np.float32)
        for block in np.unique(block_of(reports.origins)):
            rows = block_of(reports.origins) == block
            corrections[rows] = predict_corrections(self.regressors[block], reports.rows(rows), weeks)
        return self.recipe.correction_strength * corrections

    def _skill(self) -> list[dict[str, Any]]:
        """Always on real reports, whatever the model learned from."""
        before, after = abs(self.real_labels), abs(self.real_labels - self._out_of_fold(self.real))
        return [
            {
                "signal": self.panel.problem.signals[signal].name,
                "age": age,
                "pairs": pairs,
                "raw_error": round(float(np.nanmean(before[:, signal, :, age])), 5),
                "corrected_error": round(float(np.nanmean(after[:, signal, :, age])), 5),
            }
            for signal in self.regressors[BLOCKS]
            for age in range(self.recipe.correction_weeks)
            if (pairs := int((~np.isnan(before[:, signal, :, age])).sum()))
        ]
