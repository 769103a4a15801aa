"""The recipe fields about reporting errors: which the training histories get, and how a forecast corrects them."""

from typing import Literal, Self

from pydantic import Field, model_validator

from chromantis_models.core.recipe import Part, Recipe, Season, Share, Size

# Raise this when the same recipe and data give other errors, histories or corrections. It is part of their names.
REVISIONS_VERSION = 1

View = Literal["raw", "corrected", "half", "calibrated", "sampled", "delayed", "nokinsa"]


class HistoryChoices(Part):
    """A. The histories that the model learns from."""

    history_source: Literal["finalized", "reported", "artificial"] = "artificial"
    """Final values; archived reports where they exist; or final values with artificial errors."""
    history_correction: bool = False
    """Pass the artificial histories through the cross-fitted correction model first."""
    history_draws: int = Field(1, ge=1, le=16)
    """Artificial histories stored for each origin, for `history_correction` and synthetic corrections."""
    uncorrected_share: Share = 0
    """The share of examples that skip `history_correction`."""


class ErrorChoices(Part):
    """B and C. Where artificial reporting errors come from, and which signals receive them."""

    error_generator: Literal["empirical", "learned", "developed"] = "empirical"
    """Real errors as they are; a ridge regression's mean plus its centred residuals; or what the chain ladder
    leaves of them."""
    error_matching: Literal["synchronous", "local"] = "synchronous"
    """One donor week for all locations, or one for each, which also matches the calendar."""
    error_seasons: Literal["latest", "all"] = "latest"
    """Donors from the newest permitted season, or from all with weights 1, ½, ¼."""
    error_reference: Season | None = None
    """Take donors from this season in every fold. Where that is hindsight, the scores say so."""
    error_maturity_weeks: int = Field(12, ge=2, le=52)
    """A report teaches errors and corrections once it is this old."""
    error_strength: Size = 1
    """Multiplies the log errors."""
    clean_share: Share = 0
    """The share of examples that receive no artificial error."""
    error_signals: Literal["admissions", "targets", "all"] = "targets"
    """Count targets only, all targets, or covariates too."""
    error_scope: Literal["all", "early", "early_actual"] = "all"
    """Errors in every season; or before the donor season only, which then has final values or its reports."""
    actual_share: Share = 0
    """The chance that an example uses the real report, where one is archived."""


class CorrectionChoices(Part):
    """D. The model that moves the newest reports toward their final values."""

    corrector_examples: Literal["synthetic", "real", "synthetic_then_real"] = "real"
    """Artificial histories, archived reports, or one after the other."""
    corrector_model: Literal["tree", "mlp", "chain_ladder"] = "tree"
    """Gradient-boosted trees; a residual MLP; or the last few months' revisions, with nothing to fit."""
    correction_weeks: int = Field(2, ge=1, le=8)
    """How many of the newest weeks it corrects."""
    correction_ed: bool = False
    """Correct proportions too, not only counts."""
    correction_strength: Size = 1
    """Multiplies the log corrections."""
    correction_loss: Literal["absolute", "squared"] = "absolute"
    """Aim at the median revision, which a few enormous ones cannot move, or at the mean."""
    correction_l2: float = Field(3, ge=0)
    """The trees' L2 penalty."""
    correction_noise: Size = 1
    """Multiplies the out-of-fold residuals that the `sampled` view adds."""


class ViewChoices(Part):
    """F. What the fitted model is shown of a round's reports."""

    forecast_view: View = "corrected"
    """The view in which the recipe is ranked and deployed."""


class RevisedRecipe(ViewChoices, CorrectionChoices, ErrorChoices, HistoryChoices, Recipe):
    """The settings of a family that learns from artificial histories and forecasts from corrected reports."""

    used_only_to_forecast = frozenset({"forecast_view"})

    @property
    def stores_histories(self) -> bool:
        """Whether artificial histories are drawn beforehand, for the correction model to learn from or to correct."""
        return self.history_correction or self.corrector_examples != "real"

    @property
    def correction_depends_on_seed(self) -> bool:
        """Whether each seed has a correction model of its own. If not, they share one."""
        return self.stores_histories or self.corrector_model == "mlp"

    @property
    def needs_validation_fit(self) -> bool:
        """Whether an inner fit holds weeks out. Only that gives the spread which the calibrated view needs."""
        return False

    @model_validator(mode="after")
    def _revisions_are_coherent(self) -> Self:
        if self.history_correction and self.history_source != "artificial":
            raise ValueError("history_correction corrects artificial histories; set history_source = 'artificial'")
        if self.corrector_examples == "synthetic_then_real" and self.corrector_model != "mlp":
            raise ValueError("synthetic_then_real continues training one network; set corrector_model = 'mlp'")
        if self.forecast_view == "calibrated" and not self.needs_validation_fit:
            raise ValueError(f"the family {self.family} has no validation fit; choose another view than calibrated")
        return self


def view_of(recipe: Recipe) -> View:
    """The view in which any recipe is ranked and deployed. Without a correction model, there are only the reports."""
    return recipe.forecast_view if isinstance(recipe, RevisedRecipe) else "raw"
