"""What a family of models is: a class of settings, a version, and a fit that returns a predictor.

Importing a family must stay quick, since every command reads recipes. So ours load torch and LightGBM only to fit
or forecast.
"""

from __future__ import annotations

import hashlib
import inspect
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np
import safetensors.numpy

from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Array, Panel
from chromantis_models.core.problem import Problem
from chromantis_models.core.recipe import Recipe
from chromantis_models.examples.choices import EXAMPLES_VERSION, ExampleRecipe
from chromantis_models.revisions.choices import REVISIONS_VERSION, RevisedRecipe

if TYPE_CHECKING:
    import torch

    from chromantis_models.revisions.jobs import Job

FORMAT_VERSION = 1
FACTS_FILE, ARRAYS_FILE = "fit.json", "fit.safetensors"
OUR_PACKAGES = ("chromantis_models", "chromantis_assets")

R = TypeVar("R", bound=Recipe)
Progress = Callable[[str, int, int], None]  # a phase's name, its steps done, and its steps in all
# Some seeds' fits, which may run in a thread beside others. Returns each predictor with its job's number.
Task = Callable[[Progress], list[tuple[int, "Predictor[Any]"]]]
# From a panel, each seed's versions of its newest weeks (seed, version, signal, location, age) and a number of
# sample paths, to the forecasts by seed and version.
SeedGroup = Callable[[Panel, Array, int], list[list[Forecast]]]


@dataclass(frozen=True, eq=False)
class Predictor(Generic[R]):
    """One seed's fitted model. All that it has learned is in `arrays` and `files`, so it is never pickled."""

    recipe: R
    problem: Problem
    seed: int
    arrays: dict[str, Array] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)  # by name, such as a library's own saved model
    losses: list[list[float]] = field(default_factory=list)  # training curves, for the web UI
    provenance: dict[str, Any] = field(default_factory=dict)  # what the platform knows of the fit

    def forecast(self, panel: Panel) -> Forecast:
        """The forecast for the round that follows the panel's last week."""
        raise NotImplementedError

    @classmethod
    def side_by_side(cls, predictors: Sequence[Self]) -> SeedGroup:
        """Forecasts with several seeds, from several versions of the reports. Override it to do that in one pass."""

        def forecast(panel: Panel, windows: Array, paths: int) -> list[list[Forecast]]:
            return [
                [predictor.forecast(panel.with_newest_weeks(version)) for version in versions]
                for predictor, versions in zip(predictors, windows, strict=True)
            ]

        return forecast

    @property
    def diverged(self) -> bool:
        """Whether the training failed, so that the seed must be left out."""
        return False

    def save(self, folder: Path) -> None:
        """Write the fit into an existing, empty folder."""
        for name, content in self.files.items():
            (folder / name).write_bytes(content)
        contiguous = {name: np.asarray(values, order="C") for name, values in self.arrays.items()}
        (folder / ARRAYS_FILE).write_bytes(safetensors.numpy.save(contiguous))
        facts = {
            "format_version": FORMAT_VERSION,
            "seed": self.seed,
            "provenance": self.provenance,
            "recipe": self.recipe.model_dump(mode="json"),
            "problem": self.problem.model_dump(mode="json"),
            "losses": self.losses,
        }
        (folder / FACTS_FILE).write_text(json.dumps(facts, indent=1), encoding="utf-8")


def stored_facts(folder: Path) -> dict[str, Any]:
    """What `Predictor.save` wrote about a fit, without its arrays and files."""
    facts = json.loads((folder / FACTS_FILE).read_bytes())
    if facts["format_version"] > FORMAT_VERSION:
        raise ChromantisError(f"The fit in {folder} was written by a newer Chromantis. Upgrade to read it.")
    return facts


class Family(Generic[R]):
    """A kind of model. A subclass sets `recipe` and `predictor`, and writes `fit`."""

    recipe: type[R]
    # Raise this when the same recipe and data would give another fit. Stored fits are then made again.
    version = 1
    predictor: Callable[..., Predictor[R]]

    def fit(self, job: Job[R], seed: int) -> Predictor[R]:
        """Learn from `job.panel`, which holds only what was known at the fold's cutoff."""
        raise NotImplementedError

    def tasks(self, jobs: Mapping[int, Job[R]], device: torch.device, workers: int) -> Iterator[Task]:
        """The work of fitting every seed of the numbered jobs. Override it to train several seeds as one."""

        def fit_one(number: int, seed: int, progress: Progress) -> list[tuple[int, Predictor[Any]]]:
            progress(f"fitting {jobs[number].recipe.family}", 0, 1)
            return [(number, self.fit(jobs[number].with_seeds([seed]), seed))]

        return (partial(fit_one, number, seed) for number, job in jobs.items() for seed in job.seeds)

    @property
    def uses_device(self) -> bool:
        """Whether it trains on the GPU, if there is one. Only a family that plans its own tasks is told of that."""
        return type(self).tasks is not Family.tasks

    def load(self, folder: Path) -> Predictor[R]:
        """The predictor that was saved in the folder."""
        facts = stored_facts(folder)
        others = (file for file in sorted(folder.iterdir()) if file.name not in (FACTS_FILE, ARRAYS_FILE))
        return self.predictor(
            recipe=self.recipe.from_stored(facts["recipe"]),
            problem=Problem.from_stored(facts["problem"]),
            seed=facts["seed"],
            arrays=safetensors.numpy.load_file(folder / ARRAYS_FILE),
            files={file.name: file.read_bytes() for file in others},
            losses=facts["losses"],
            provenance=facts["provenance"],
        )

    def outside_inputs(self, recipe: R, reference_dates: Sequence[date]) -> str:
        """A digest of what those rounds' forecasts read besides their panels. When it changes, they are made again."""
        return ""

    @cached_property
    def source_digest(self) -> str:
        """For a user's family, a digest of the file that defines it: an edit must never be served an older fit."""
        if type(self).__module__.partition(".")[0] in OUR_PACKAGES:
            return ""
        return hashlib.sha256(Path(inspect.getfile(type(self))).read_bytes()).hexdigest()[:8]

    @property
    def code_version(self) -> str:
        """The family's version, with those of the shared code that it builds on."""
        shared = {ExampleRecipe: EXAMPLES_VERSION, RevisedRecipe: REVISIONS_VERSION}
        used = [version for base, version in shared.items() if issubclass(self.recipe, base)]
        return ".".join(str(part) for part in (self.version, *used, self.source_digest) if part != "")
