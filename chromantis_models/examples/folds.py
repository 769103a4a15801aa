"""The data that one fit may learn from."""

import hashlib
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.panel import Array, Panel
from chromantis_models.core.problem import MIN_TRAINING_WEEKS
from chromantis_models.core.recipe import Recipe
from chromantis_models.core.weeks import WEEK, season_weeks

VALIDATION_WEEKS = (4, 5, 6, 20, 21, 22, 36, 37, 38)  # of each season, from 0: its rise, peak and fall


@dataclass(frozen=True, eq=False)
class Fold:
    """The panel that one fit learns from, with all that it must not see blanked."""

    panel: Panel
    reference: Panel | None = None  # holds the season that `error_reference` prescribes
    held_out: str | None = None

    @classmethod
    def of(cls, panel: Panel, recipe: Recipe, held_out: str | None = None, reference: Panel | None = None) -> "Fold":
        """Blank the held-out season and whatever precedes the training window, before anything is fitted."""
        if held_out:
            panel = panel.without(panel.seasons == held_out)
        problem = panel.problem
        seasons = np.unique(panel.seasons[panel.has_targets])
        window = [*seasons[-recipe.training_window :][:1]] if recipe.training_window else []
        too_early = panel.without(panel.seasons < max([recipe.first_season or "", *window]))
        stays_whole = np.array(
            [s.pathogen in recipe.extra_epidemics or s.name in recipe.further_signals for s in problem.signals]
        )
        panel = replace(
            panel,
            values=np.where(stays_whole[:, None], panel.values, too_early.values),
            reports=np.where(stays_whole[:, None, None], panel.reports, too_early.reports),
        )
        first_week = panel.weeks[panel.observed.any(axis=(1, 2)).argmax()]
        return cls(panel.between(first_week, panel.last_week), reference, held_out)

    def require_enough_history(self, recipe: Recipe) -> None:
        """Refuse a fold that is too short to learn from."""
        panel, has_targets = self.panel, self.panel.has_targets
        if (weeks := int(has_targets.sum())) < recipe.fewest_weeks:
            raise ChromantisError(
                f"Only {weeks} weeks up to {panel.last_week} have target data to learn from, and a fit needs "
                f"{recipe.fewest_weeks}. Ingest more history, or choose a later season, a longer training window "
                "or the default recipe."
            )
        earlier_weeks = panel.observed[: has_targets.argmax()].any(axis=(1, 2)).sum()
        if recipe.further_signals and earlier_weeks < MIN_TRAINING_WEEKS:
            raise ChromantisError(
                f"Pretraining needs {MIN_TRAINING_WEEKS} weeks of {recipe.further_signals[0]!r} from before the "
                "targets' history. Ingest that signal, or take pretraining_signal out of the recipe."
            )

    @property
    def digest(self) -> str:
        """A name for the fold's content."""
        return hashlib.sha256(f"{self.panel.digest}{self.reference and self.reference.digest}".encode()).hexdigest()

    @property
    def first_unseen_day(self) -> date:
        """The day from which on pretrained weights must know nothing: they might have learned what is scored."""
        return season_weeks(self.held_out)[0] if self.held_out else self.panel.last_week

    @property
    def training_seasons(self) -> list[str]:
        """The seasons in which a target has a value."""
        return np.unique(self.panel.seasons[self.panel.has_targets]).tolist()

    @property
    def validation_weeks(self) -> Array:
        """Whether each week is one that an inner fit holds out."""
        first_weeks = {season: season_weeks(season)[0] for season in np.unique(self.panel.seasons)}
        weeks = zip(self.panel.weeks, self.panel.seasons, strict=True)
        return np.isin([(week - first_weeks[season]) // WEEK for week, season in weeks], VALIDATION_WEEKS)

    def without_validation_weeks(self) -> "Fold":
        """The fold of that inner fit."""
        return replace(self, panel=self.panel.without(self.validation_weeks))
