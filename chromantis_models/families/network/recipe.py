"""The settings of the network family."""

import math
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from chromantis_models.core.panel import Panel
from chromantis_models.core.problem import Problem
from chromantis_models.core.recipe import Part, Size
from chromantis_models.examples.choices import ExampleShape, FitBy, TransformName
from chromantis_models.families.learned import LearnedRecipe

TARGET_EXCHANGES = ("pathogen_attention", "target_attention", "joint_attention")
# A network's file may hold these, for the sake of a boosted recipe that has it as its base.
LOCATIONS_AT_FULL_LENGTH, WEEKS_AT_FULL_LENGTH, SHORTEST_SHARE = 64, 1000, 0.1
BOOSTING_FIELDS = ("boosting_rows", "trees", "leaves", "shrinkage")


class NetworkChoices(Part):
    """The network and its loss. Recipes that agree on these can train in one stack."""

    fit_by: FitBy = "pooled"
    """One network that takes each pathogen in turn; or networks that read every history and forecast
    all targets, one pathogen's, or one."""
    transform: TransformName = "relative_log"
    """Logs relative to the last value; or a root of counts, with logits of proportions."""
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
    reconstruction_labels: bool = False
    """Also learn the final values of the newest input weeks."""
    reconstruction_weeks: int = Field(4, ge=1, le=8)
    """How many weeks, there and in the first of two stages."""


class TrainingChoices(Part):
    """The optimiser, AdamW."""

    epochs: int = Field(100, ge=1, le=10_000)
    """How long to train, or the cap under early stopping."""
    fewer_epochs_by_size: bool = False
    """Take fewer epochs, down to a tenth, where a step costs more or there is less to learn: in proportion to the
    locations beyond 64, and to the weeks of all pathogens short of 1,000."""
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
    pretraining_signal: str | None = None
    """First train on this auxiliary signal, rescaled into every target."""
    pretraining_epochs: int = Field(60, ge=1, le=10_000)
    """How long."""
    joint_weight: Size = 0.1
    """The weight in the loss of the weeks that are reconstructed."""
    evaluation_members: int = Field(256, ge=16, le=4096)
    """Sample paths behind each fit's quantiles."""


class NetworkRecipe(TrainingChoices, NetworkChoices, LearnedRecipe):
    """A neural network that gives quantiles or joint sample paths."""

    used_only_to_forecast = LearnedRecipe.used_only_to_forecast | {"evaluation_members"}

    family: str = "network"

    @property
    def shape(self) -> ExampleShape:
        """The form of the examples, which the network's own fields decide."""
        weeks = self.reconstruction_weeks if self.reconstruction_labels or self.two_stage else 0
        return ExampleShape(self.batch_size, self.fit_by, self.transform, weeks, self.joint_weight)

    @property
    def has_paths(self) -> bool:
        """Whether the head is the sampled one, which alone draws paths."""
        return self.head == "sampled"

    @property
    def further_signals(self) -> tuple[str, ...]:
        """The signal to pretrain on, if there is one."""
        return (self.pretraining_signal,) if self.pretraining_signal else ()

    @property
    def needs_validation_fit(self) -> bool:
        """Early stopping and the calibrated view both need held-out weeks."""
        return self.patience is not None or self.forecast_view == "calibrated"

    def epochs_for(self, panel: Panel) -> int:
        """How long to train on that panel, if nothing stops it early."""
        if not self.fewer_epochs_by_size:
            return self.epochs
        pathogens = np.array([signal.pathogen for signal in panel.problem.signals])
        weeks = sum(panel.observed[:, pathogens == own].any(axis=(1, 2)).sum() for own in set(pathogens))
        share = min(LOCATIONS_AT_FULL_LENGTH / len(panel.population), 1) * min(weeks / WEEKS_AT_FULL_LENGTH, 1)
        return math.ceil(self.epochs * max(share, SHORTEST_SHARE))

    def training_choices(self, problem: Problem) -> dict[str, Any]:
        """The settings that a fit depends on. The view counts only if it calls for a validation fit."""
        return super().training_choices(problem) | {"validated": self.needs_validation_fit}

    @model_validator(mode="before")
    @classmethod
    def _without_boosting_fields(cls, fields: Any) -> Any:
        return {name: value for name, value in fields.items() if name not in BOOSTING_FIELDS}

    @model_validator(mode="after")
    def _network_is_coherent(self) -> Self:
        is_pooled = self.fit_by == "pooled"
        if self.reconstruction_labels and (self.history_source != "artificial" or self.history_correction):
            raise ValueError(
                "reconstruction_labels needs errors to undo; use artificial histories without history_correction"
            )
        if self.two_stage and (self.head != "sampled" or self.reconstruction_labels):
            raise ValueError(
                "two_stage samples the newest weeks itself; use head = 'sampled' without reconstruction_labels"
            )
        if is_pooled and (self.head_sharing != "shared" or self.exchange in TARGET_EXCHANGES):
            raise ValueError("a pooled network has no separate targets to give heads or attention to; change fit_by")
        if self.extra_epidemics and not is_pooled:
            raise ValueError("extra_epidemics take a pathogen's turn in a pooled network; set fit_by = 'pooled'")
        if self.patience is not None and self.schedule != "constant":
            raise ValueError(
                "early stopping picks an epoch count, which a decaying rate would distort; set schedule = 'constant'"
            )
        return self
