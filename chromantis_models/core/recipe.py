"""A recipe is every choice that defines a forecaster. `docs/recipes.md` is generated from these fields."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from chromantis_models.core.config import Config
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import Problem

MAX_SEEDS = 1000

Share = Annotated[float, Field(ge=0, le=1)]
Size = Annotated[float, Field(ge=0, le=100)]
Season = Annotated[str, Field(pattern=r"^\d{4}-\d\d$")]
View = Literal["raw", "corrected", "half", "calibrated", "sampled", "delayed", "nokinsa"]
Feature = Literal[
    "season", "christmas", "holidays", "population", "level", "peak", "differences", "national_mean",
    "revisions", "dynamics", "multiscale", "known_final",
]  # fmt: skip


class Part(Config):
    model_config = Config.model_config | {"use_attribute_docstrings": True}


class DataChoices(Part):
    """What the model reads and forecasts."""

    pathogens: tuple[str, ...] = ()
    """Read and forecast only these. Empty means all of the problem's."""
    history_weeks: int = Field(12, ge=8, le=52)
    """Weeks of history in each input."""
    covariates: tuple[str, ...] = ()
    """Auxiliary signals of the problem to read beside the targets. Unset, the problem's `[[covariates]]`."""
    extra_epidemics: tuple[str, ...] = ()
    """Auxiliary pathogens of the problem to learn from, as if they were further targets."""
    extra_epidemic_share: float = Field(0.2, ge=0, lt=1)
    """The share of examples that come from them."""
    first_season: Season | None = None
    """Learn from no earlier season."""
    training_window: int | None = Field(None, ge=1)
    """Learn from only this many of the newest permitted seasons."""
    refit_weeks: int | None = Field(None, ge=1)
    """In a forward backtest, fit again on all that is known each time this many weeks have passed."""
    half_life_weeks: float | None = Field(None, ge=1)
    """Draw a target's weeks half as often for each this many weeks of age."""
    equal_seasons: bool = False
    """Draw each season equally often, not each week."""


class HistoryChoices(Part):
    """A. The histories that the network learns from."""

    history_source: Literal["finalized", "reported", "artificial"] = "artificial"
    """Final values; archived reports where they exist; or final values with artificial errors."""
    history_correction: bool = False
    """Pass the artificial histories through the cross-fitted correction model first."""
    history_draws: int = Field(1, ge=1, le=16)
    """Artificial histories stored for each origin, for `history_correction` and synthetic corrections."""
    uncorrected_share: Share = 0
    """The share of examples that skip `history_correction`."""
    reconstruction_labels: bool = False
    """Also learn the final values of the newest input weeks."""
    reconstruction_weeks: int = Field(4, ge=1, le=8)
    """How many weeks, here and in the first of two stages."""
    joint_weight: Size = 0.1
    """The weight of their loss."""
    mask_newest_share: Share = 0
    """The chance that a signal's newest week is hidden in an example."""
    mask_ed_share: Share = 0
    """The chance that all measures but the first are hidden in an example."""
    late_ed_share: Share = 0
    """The chance that they are one or two weeks late instead."""
    mask_location_share: Share = 0
    """The chance that one location is hidden in an example."""
    speed_sd: Size = 0
    """Stretch each example's log curve by exp(N(0, this)), which changes how fast it grows."""
    size_sd: Size = 0
    """Shift each example's log curve by N(0, this)."""
    clock_jitter_weeks: Size = 0
    """Shift each example's place in the season by N(0, this). Holidays stay put."""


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


class NetworkChoices(Part):
    """The network and its loss. Recipes that agree on these can train in one stack."""

    fit_by: Literal["pooled", "all", "pathogen", "target"] = "pooled"
    """One network that takes each pathogen in turn; or networks that read every history and forecast
    all targets, one pathogen's, or one."""
    transform: Literal["relative_log", "square_root", "fourth_root"] = "relative_log"
    """Logs relative to the last value; or a root of counts, with logits of proportions."""
    features: tuple[Feature, ...] = ("season", "holidays", "population", "level", "national_mean")
    """Inputs besides the histories."""
    encoder: Literal["mlp", "convolution", "multiscale"] = "mlp"
    """How a history is read."""
    width: int = Field(128, ge=4, le=1024, multiple_of=4)
    """Hidden units."""
    depth: int = Field(2, ge=1, le=8)
    """Layers of the encoder."""
    exchange: Literal[
        "none", "neighbours", "distance", "national", "mean",
        "spatial_attention", "pathogen_attention", "target_attention", "joint_attention",
    ] = "none"  # fmt: skip
    """How locations hear of each other."""
    head: Literal["quantile", "sampled"] = "quantile"
    """Ordered quantiles under pinball loss, or joint sample paths under fair CRPS."""
    head_sharing: Literal["shared", "pathogen", "target"] = "shared"
    """One decoder for all targets, one for each pathogen, or one for each target."""
    head_blocks: int = Field(0, ge=0, le=8)
    """Residual blocks in the decoder. 0 is a plain MLP."""
    noise: Literal["global", "local"] = "global"
    """One draw for all locations, or that and one for each."""
    training_members: int = Field(8, ge=2, le=512)
    """Sample paths for each training example."""
    training_draws: Literal["joint", "separate"] = "joint"
    """In training, all locations share the global noise, as in a forecast; or each draws its own, which steadies
    the gradient of a few members under a constant rate."""
    two_stage: bool = False
    """Sample the newest weeks' final values first, and forecast from each sample."""
    loss: Literal["transformed", "native"] = "transformed"
    """Score on the transform's scale, or in published units over each location's 95th percentile."""
    log_loss_weight: Size = 0
    """The weight of a further loss on log(1 + count)."""
    batch_size: int = Field(8, ge=1, le=256)
    """Examples in a step. An example is one origin week at all locations."""
    steps_per_epoch: int = Field(20, ge=1, le=1000)
    """The unit of `epochs` and `patience`."""


class TrainingChoices(Part):
    """The optimiser, AdamW."""

    epochs: int = Field(100, ge=1, le=10_000)
    """How long to train, or the cap under early stopping."""
    patience: int | None = Field(None, ge=1)
    """Stop after this many epochs without a gain on held-out weeks, then refit on all weeks."""
    learning_rate: float = Field(3e-3, gt=0)
    """The peak rate."""
    schedule: Literal["linear", "constant"] = "linear"
    """Decay to zero after a short warm-up, or not at all."""
    weight_decay: Size = 0.05
    """Decoupled weight decay."""
    gradient_clip: float = Field(1, gt=0)
    """The largest gradient norm of one network."""
    national_weight: Share | None = None
    """The nation's share of the loss. By default, the problem's share of the score."""
    peak_emphasis: Size = 0
    """Weigh each forecast by (last value / the location's recent peak) to this power."""
    pretraining_signal: str | None = None
    """First train on this auxiliary signal, rescaled into every target."""
    pretraining_epochs: int = Field(60, ge=1, le=10_000)
    """How long."""


class BoostingChoices(Part):
    """Boosted trees in the network's place."""

    family: Literal["network", "boosting"] = "network"
    """Boosting reads the same examples and features, and ignores the network's and the optimiser's sizes."""
    boosting_rows: int = Field(60_000, ge=1000, le=5_000_000)
    """Forecast tasks drawn for each seed."""
    trees: int = Field(150, ge=1, le=5000)
    """For each of five quantile levels."""
    leaves: int = Field(31, ge=2, le=1024)
    """In each tree."""
    shrinkage: float = Field(0.08, gt=0, le=1)
    """The trees' learning rate."""


class ForecastChoices(Part):
    """F. How the fitted pair is used."""

    forecast_view: View = "corrected"
    """The view in which the recipe is ranked and deployed."""
    seeds: int = Field(10, ge=1, le=MAX_SEEDS)
    """Fits that are pooled, unless the command says otherwise."""
    evaluation_members: int = Field(256, ge=16, le=4096)
    """Sample paths behind each fit's quantiles."""


class Recipe(
    ForecastChoices,
    BoostingChoices,
    TrainingChoices,
    NetworkChoices,
    CorrectionChoices,
    ErrorChoices,
    HistoryChoices,
    DataChoices,
):
    def choices(self, *parts: type[Part]) -> dict[str, Any]:
        return self.model_dump(mode="json", include={name for part in parts for name in part.model_fields})

    @property
    def needs_validation_fit(self) -> bool:
        return self.patience is not None or self.forecast_view == "calibrated"

    @property
    def stores_histories(self) -> bool:
        return self.history_correction or self.corrector_examples != "real"

    @property
    def correction_depends_on_seed(self) -> bool:
        return self.stores_histories or self.corrector_model == "mlp"

    def narrow(self, problem: Problem) -> Problem:
        """The problem with only the signals that this recipe reads."""
        signals = (*self.covariates, *filter(None, [self.pretraining_signal]))
        own = [target.pathogen for target in problem.targets]
        for field, asked, known in (
            ("pathogens", self.pathogens, own),
            ("covariates or pretraining_signal", signals, [signal.name for signal in problem.auxiliary]),
            (
                "extra_epidemics",
                self.extra_epidemics,
                [s.pathogen for s in problem.auxiliary if s.pathogen not in own],
            ),
        ):
            if unknown := [name for name in asked if name not in known]:
                choices = ", ".join(dict.fromkeys(known)) or "none"
                raise ChromantisError(
                    f"The recipe's {field} names {unknown[0]!r}, which the problem does not declare. It has: {choices}."
                )
        targets = [t for t in problem.targets if not self.pathogens or t.pathogen in self.pathogens]
        auxiliary = [s for s in problem.auxiliary if s.name in signals or s.pathogen in self.extra_epidemics]
        return problem.model_copy(update={"targets": tuple(targets), "auxiliary": tuple(auxiliary)})

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        artificial, pooled = self.history_source == "artificial", self.fit_by == "pooled"
        plain = pooled and self.head == "quantile" and self.transform == "relative_log"
        has_stages = self.needs_validation_fit or self.pretraining_signal or self.reconstruction_labels
        for is_broken, reason in (
            (
                self.family == "boosting" and (has_stages or not plain),
                "boosting is one pooled quantile fit on relative logs; leave fit_by, head, transform, patience, "
                "pretraining_signal and reconstruction_labels alone, and choose another view than calibrated",
            ),
            (
                self.history_correction and not artificial,
                "history_correction corrects artificial histories; set history_source = 'artificial'",
            ),
            (
                self.reconstruction_labels and (not artificial or self.history_correction),
                "reconstruction_labels needs errors to undo; use artificial histories without history_correction",
            ),
            (
                self.corrector_examples == "synthetic_then_real" and self.corrector_model != "mlp",
                "synthetic_then_real continues training one network; set corrector_model = 'mlp'",
            ),
            (
                "known_final" in self.features and self.history_source != "reported",
                "the known_final feature marks cells without a report; set history_source = 'reported'",
            ),
            (
                self.two_stage and (self.head != "sampled" or self.reconstruction_labels),
                "two_stage samples the newest weeks itself; use head = 'sampled' without reconstruction_labels",
            ),
            (
                pooled and (self.head_sharing != "shared" or self.exchange in _TARGET_EXCHANGES),
                "a pooled network has no separate targets to give heads or attention to; change fit_by",
            ),
            (
                bool(self.extra_epidemics) and not pooled,
                "extra_epidemics take a pathogen's turn in a pooled network; set fit_by = 'pooled'",
            ),
            (
                self.patience is not None and self.schedule != "constant",
                "early stopping picks an epoch count, which a decaying rate would distort; set schedule = 'constant'",
            ),
        ):
            if is_broken:
                raise ValueError(reason)
        return self


_TARGET_EXCHANGES = ("pathogen_attention", "target_attention", "joint_attention")


class Mixture(Part):
    """An ensemble of other recipes' saved forecasts. Nothing is refitted."""

    members: dict[str, Annotated[float, Field(gt=0)]] = Field(min_length=1)
    """Recipe names or files, with their weights. A recipe's seeds share its weight equally."""
    combine: Literal["mixture", "quantile_average"] = "mixture"
    """Pool the distributions, or average their quantiles."""


class Baseline(Part):
    """The hubs' flat baseline. It has nothing to fit."""

    family: Literal["baseline"]
