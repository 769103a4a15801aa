"""The kinds of regression behind a correction model. Those that learn fit several row subsets at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from chromantis_models.core.panel import Array
from chromantis_models.engine.layers import ResidualMLP, StackedLinear
from chromantis_models.engine.optimizer import Schedule
from chromantis_models.engine.streams import Streams
from chromantis_models.engine.tensors import as_tensor, one_thread_per_operation
from chromantis_models.engine.trainer import Trainer

if TYPE_CHECKING:  # it loads scikit-learn and SciPy, which a chain ladder does not need
    import lightgbm

TREES = 100
TREE_SETTINGS = {"num_leaves": 7, "min_data_in_leaf": 100, "learning_rate": 0.05, "max_bin": 63}
REPEATABLE = {"deterministic": True, "force_col_wise": True, "num_threads": 1, "verbose": -1}
MLP_WIDTH, MLP_DEPTH, MLP_BATCH, MLP_STEPS, MLP_RATE = 32, 2, 256, 300, 2e-3


@dataclass(frozen=True, eq=False)
class Examples:
    """The reports that a regressor learns from, and the subset of them for each of its fits."""

    features: Array  # (row, feature), NaN where unknown
    labels: Array  # (row,)
    subsets: Array  # (subset, row): which rows each regressor may learn from


class Regressor(Protocol):
    """What predicts one signal's revisions."""

    def predict(self, features: Array) -> Array:
        """The log correction for each row of features."""

    def save(self, stem: Path) -> None:
        """Write the regressor to the file of this stem, with a suffix that tells its kind."""


class ChainLadder:
    """Its one feature is the chain ladder's expectation, which the others have among many."""

    def predict(self, features: Array) -> Array:
        """The expected revision, which is the one feature."""
        return np.nan_to_num(features[:, 0])

    def save(self, stem: Path) -> None:
        """Leave an empty file, since there is nothing to keep."""
        stem.with_suffix(".chain-ladder").touch()


class Trees:
    """A LightGBM regressor."""

    def __init__(self, booster: "lightgbm.Booster") -> None:
        self.booster = booster

    def predict(self, features: Array) -> Array:
        """The log correction for each row of features."""
        return np.asarray(self.booster.predict(features, num_threads=1))

    def save(self, stem: Path) -> None:
        """Write LightGBM's text."""
        stem.with_suffix(".txt").write_text(self.booster.model_to_string(), encoding="utf-8")


def fit_trees(examples: Examples, l2: float, loss: str) -> list[Regressor | None]:
    """One regressor for each subset of the examples; None for an empty one."""
    import lightgbm

    settings = TREE_SETTINGS | REPEATABLE | {"lambda_l2": l2, "objective": {"squared": "l2", "absolute": "l1"}[loss]}
    return [
        Trees(lightgbm.train(settings, lightgbm.Dataset(examples.features[rows], examples.labels[rows]), TREES))
        if rows.any()
        else None
        for rows in examples.subsets
    ]


class Mlp(nn.Module):
    """A small network as a regressor. While it trains, it is a stack with a member for each subset."""

    def __init__(self, features: int, streams: Streams) -> None:
        super().__init__()
        self.body = ResidualMLP(2 * features, MLP_WIDTH, MLP_DEPTH, streams)
        self.output = StackedLinear(MLP_WIDTH, 1, streams, sd=0.01)

    def forward(self, features: Tensor) -> Tensor:
        """The log corrections (member, row). A missing feature counts as zero, and is flagged."""
        return self.output(self.body(torch.cat([features.nan_to_num(), features.isnan().float()], -1)))[..., 0]

    @classmethod
    def holding(cls, weights: dict[str, Tensor]) -> "Mlp":
        """A single network with these weights."""
        mlp = cls(weights["body.first.weight"].shape[-2] // 2, Streams([0], "unused"))
        mlp.load_state_dict(weights)
        return mlp

    def predict(self, features: Array) -> Array:
        """The log correction for each row of features."""
        with torch.no_grad(), one_thread_per_operation():
            return self(as_tensor(features)[None])[0].numpy()

    def save(self, stem: Path) -> None:
        """Write the weights as safetensors."""
        stem.with_suffix(".safetensors").write_bytes(safetensors.torch.save(self.state_dict()))


@one_thread_per_operation()
def fit_mlps(stages: Sequence[Examples], seed: int, loss: str) -> list[Regressor | None]:
    """One network for each subset, trained on each stage's examples in turn."""
    subsets = len(stages[0].subsets)
    streams = Streams([f"{seed}/{subset}" for subset in range(subsets)], "corrector")
    stack = Mlp(stages[0].features.shape[1], streams)
    for examples in stages:
        _train_stage(stack, examples, streams, power=2 if loss == "squared" else 1)
    has_rows = np.any([examples.subsets.any(axis=1) for examples in stages], axis=0)
    weights = stack.state_dict()
    return [
        Mlp.holding({name: value[subset, None] for name, value in weights.items()}) if has_rows[subset] else None
        for subset in range(subsets)
    ]


def _train_stage(stack: Mlp, examples: Examples, streams: Streams, power: int) -> None:
    features, labels = as_tensor(examples.features), as_tensor(examples.labels)
    counts = examples.subsets.sum(axis=1)
    cumulative = as_tensor(examples.subsets.cumsum(axis=1) / np.maximum(counts, 1)[:, None])

    def loss() -> Tensor:
        rows = torch.searchsorted(cumulative, streams.uniform(MLP_BATCH)).clamp(max=len(labels) - 1)
        return (stack(features[rows]) - labels[rows]).abs().pow(power).mean(1)

    schedules = [Schedule(MLP_STEPS if count else 0, MLP_RATE, decays=True) for count in counts]
    Trainer(stack, loss, schedules).run(MLP_STEPS)


def load_regressor(stem: Path) -> Regressor:
    """The regressor that was saved under this stem."""
    if stem.with_suffix(".chain-ladder").exists():
        return ChainLadder()
    if stem.with_suffix(".txt").exists():
        import lightgbm

        return Trees(lightgbm.Booster(model_str=stem.with_suffix(".txt").read_text(encoding="utf-8")))
    return Mlp.holding(safetensors.torch.load_file(stem.with_suffix(".safetensors")))
