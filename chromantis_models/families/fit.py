"""One seed's trained forecaster, and its files: safetensors, LightGBM text and JSON, never a pickle."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.panel import Array
from chromantis_models.core.problem import Problem
from chromantis_models.core.recipe import Recipe

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Fit:
    recipe: Recipe
    problem: Problem
    seed: int
    weights: dict[str, Array]  # each (component, ...)
    scales: Array
    spread: Array | None  # (target, horizon), from a validation fit
    losses: list[list[float]]  # by component and epoch
    provenance: dict[str, Any] = field(default_factory=dict)
    boosters: list[str] = field(default_factory=list)  # LightGBM text, in the boosted family

    @property
    def diverged(self) -> bool:
        return not all(np.isfinite(values).all() for values in self.weights.values())

    def save(self, folder: Path) -> None:
        arrays = {f"weights.{name}": values for name, values in self.weights.items()} | {"scales": self.scales}
        if self.spread is not None:
            arrays["spread"] = self.spread
        contiguous = {name: np.ascontiguousarray(values) for name, values in arrays.items()}
        (folder / "fit.safetensors").write_bytes(safetensors.numpy.save(contiguous))
        fields = {
            "format_version": FORMAT_VERSION,
            "seed": self.seed,
            "provenance": self.provenance,
            "recipe": self.recipe.model_dump(mode="json"),
            "problem": self.problem.model_dump(mode="json"),
            "losses": self.losses,
            "boosters": len(self.boosters),
        }
        for number, text in enumerate(self.boosters):
            (folder / f"booster-{number}.txt").write_text(text, encoding="utf-8")
        (folder / "fit.json").write_text(json.dumps(fields, indent=1), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Fit":
        fields = json.loads((folder / "fit.json").read_text(encoding="utf-8"))
        if fields["format_version"] > FORMAT_VERSION:
            raise ChromantisError(f"The fit in {folder} was written by a newer Chromantis. Upgrade to read it.")
        arrays = safetensors.numpy.load_file(folder / "fit.safetensors")
        return cls(
            recipe=Recipe.from_stored(fields["recipe"]),
            problem=Problem.from_stored(fields["problem"]),
            seed=fields["seed"],
            weights={name.removeprefix("weights."): a for name, a in arrays.items() if name.startswith("weights.")},
            scales=arrays["scales"],
            spread=arrays.get("spread"),
            losses=fields["losses"],
            provenance=fields["provenance"],
            boosters=[(folder / f"booster-{n}.txt").read_text(encoding="utf-8") for n in range(fields["boosters"])],
        )
