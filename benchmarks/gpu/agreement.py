"""Comparing losses, gradients and forecasts between the device and a process that sees no GPU."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks.gpu.cases import BRIEF, job_on, recipes_of_every_family
from chromantis_models.core.panel import Array, Panel
from chromantis_models.engine import trainer
from chromantis_models.engine.optimizer import BETAS
from chromantis_models.engine.tensors import best_device, has_native_bfloat16
from chromantis_models.families.fitting import fit_jobs
from chromantis_models.families.forecaster import Forecaster
from chromantis_models.families.protocol import Predictor
from chromantis_models.families.registry import Families
from chromantis_models.revisions.jobs import Job

MEASURES = ("loss", "gradient", "forecast", "on a CPU")
TOLERANCES = {"float32": (1e-3, 1e-2, 1e-2, 1e-3), "bfloat16": (2e-2, 0.15, 5e-2, 1e-3)}
SEEDS = (0, 1)
OUTCOMES_FILE = "outcomes.pickle"


@dataclass
class Trace:
    """What the trainer did, whichever family drove it. It stays empty for a family that has no use for the trainer."""

    first_gradients: list[Array] = field(default_factory=list)
    losses: list[Array] = field(default_factory=list)


@dataclass(frozen=True)
class Outcome:
    """One brief fit of some seeds."""

    job: Job[Any]
    trace: Trace
    quantiles: Array


@contextmanager
def traced() -> Iterator[Trace]:
    """Records every trainer that runs within it."""
    trace, run = Trace(), trainer.Trainer.run

    def recording(self: trainer.Trainer, steps: int) -> None:
        start = self.steps_done
        if not start:
            run(self, 1)
            trace.first_gradients.append((self.optimizer.mean / (1 - BETAS[0])).cpu().numpy())
        run(self, start + steps - self.steps_done)
        trace.losses.append(self.losses[start : self.steps_done].cpu().numpy().copy())

    with mock.patch.object(trainer.Trainer, "run", recording):
        yield trace


def difference(values: Any, reference: Any) -> float | None:
    """The length of the difference over that of the reference; infinite if they differ in shape or in their gaps."""
    if not len(values) and not len(reference):
        return None
    own, other = (np.concatenate([[], *map(np.ravel, parts)]) for parts in (values, reference))
    if own.shape != other.shape or (np.isfinite(own) != np.isfinite(other)).any() or not np.isfinite(other).any():
        return np.inf
    return float(np.sqrt(np.nansum((own - other) ** 2) / np.nansum(other**2)))


def fit_on_device(panel: Panel, changes: dict[str, Any], folder: Path) -> bool:
    """Fit each recipe briefly in each precision, and leave the fits and their outcomes in the folder."""
    outcomes = {}
    for name, recipe in recipes_of_every_family(panel.problem, BRIEF | changes).items():
        job = job_on(panel, recipe, SEEDS)
        has_both = Families().of(recipe).uses_device and has_native_bfloat16(best_device())
        for precision in TOLERANCES if has_both else ["float32"]:
            outcomes[name, precision], fits = _fitted(job, precision)
            for fit in fits:
                (own := folder / name / precision / str(fit.seed)).mkdir(parents=True)
                fit.save(own)
    (folder / OUTCOMES_FILE).write_bytes(pickle.dumps(outcomes))
    return True


def compare_with_cpu(folder: Path) -> bool:
    """Fit the same jobs in float32, load the device's fits, and print how far each differs. True if all agree."""
    outcomes: dict[tuple[str, str], Outcome] = pickle.loads((folder / OUTCOMES_FILE).read_bytes())
    references = {name: _fitted(own.job, "float32")[0] for (name, kind), own in outcomes.items() if kind == "float32"}
    print(f"{'Difference from the CPU':<32}" + "".join(f"{measure:>11}" for measure in MEASURES))
    verdicts = []
    for (name, precision), own in outcomes.items():
        reference, loaded = references[name], [Families().load(folder / name / precision / str(s)) for s in SEEDS]
        differences = (
            difference(own.trace.losses, reference.trace.losses),
            difference(own.trace.first_gradients, reference.trace.first_gradients),
            difference(own.quantiles, reference.quantiles),
            difference(_scaled_quantiles(own.job, loaded), own.quantiles),
        )
        verdicts.append(
            all((found or 0) <= most for found, most in zip(differences, TOLERANCES[precision], strict=True))
        )
        cells = "".join(f"{'-' if found is None else f'{found:.1e}':>11}" for found in differences)
        print(f"  {f'{name}, {precision}':<30}{cells}  {'agrees' if verdicts[-1] else 'DIFFERS'}")
    return all(verdicts)


def _fitted(job: Job[Any], precision: str) -> tuple[Outcome, list[Predictor[Any]]]:
    in_float32 = mock.patch.object(trainer, "has_native_bfloat16", return_value=False)
    # One worker makes the same stacks, in the same order, on either device.
    alone = mock.patch("chromantis_models.families.fitting.worker_count", return_value=1)
    with traced() as trace, alone, in_float32 if precision == "float32" else nullcontext():
        fits = [fit for _, fit in fit_jobs([job])]
    return Outcome(job, trace, _scaled_quantiles(job, fits)), fits


def _scaled_quantiles(job: Job[Any], fits: list[Predictor[Any]]) -> Array:
    """The logs of the quantiles over each series' mean, so that large places and large units do not hide the others."""
    forecasts = Forecaster(fits, [correction.corrector for correction in job.corrections]).forecast(job.panel)
    typical = np.nanmean(job.panel.target_values, axis=0)[..., None, None]
    return np.log1p(np.stack([forecast.quantiles for forecast in forecasts]) / typical)
