"""The stored stages of a fit. Each is made once for its inputs' hash and reused ever after."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from lightgbm.basic import LightGBMError

from chromantis_assets.stages.plans import FitPlan
from chromantis_assets.stages.progress import ProgressLog
from chromantis_assets.storage.files import atomic
from chromantis_assets.storage.integrity import is_stored, record_hashes
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.panel import Array
from chromantis_models.core.threads import in_threads
from chromantis_models.engine.tensors import one_thread_per_operation
from chromantis_models.examples.feed import check_enough_history
from chromantis_models.families.fit import Fit
from chromantis_models.families.network.fitting import fit_jobs
from chromantis_models.revisions.bank import ErrorBank, build_bank, donor_errors
from chromantis_models.revisions.corrector import Corrector
from chromantis_models.revisions.jobs import Correction, Job, draw_stored_histories, fit_correction
from chromantis_models.revisions.learned import generator_rmse

log = logging.getLogger(__name__)
T = TypeVar("T")
JOB_BYTES_IN_MEMORY = 256 << 20


def _ensure(folder: Path, write: Callable[[Path], None]) -> Path:
    if not is_stored(folder):
        with atomic(folder) as temporary:
            temporary.mkdir()
            write(temporary)
            record_hashes(temporary)
    return folder


def read_stored(path: Path, read: Callable[[Path], T]) -> T:
    try:
        return read(path)
    except (safetensors.SafetensorError, json.JSONDecodeError, LightGBMError, FileNotFoundError) as error:
        raise ChromantisError(f"{path} is damaged ({error}). Delete it, and the next run makes it again.") from None


def _save_arrays(folder: Path, **arrays: Array) -> None:
    contiguous = {name: np.ascontiguousarray(values) for name, values in arrays.items()}
    (folder / "arrays.safetensors").write_bytes(safetensors.numpy.save(contiguous))


def _arrays(folder: Path) -> dict[str, Array]:
    return read_stored(folder, lambda path: safetensors.numpy.load_file(path / "arrays.safetensors"))


def error_bank(plan: FitPlan) -> ErrorBank:
    def write(folder: Path) -> None:
        fold = plan.fold
        check_enough_history(fold.panel, plan.recipe)
        _save_arrays(folder, **vars(build_bank(fold.panel, plan.recipe, fold.reference)))

    return ErrorBank(**_arrays(_ensure(plan.bank_folder, write)))


def stored_histories(plan: FitPlan, seed: int) -> Array | None:
    """None for a recipe that only ever draws afresh."""
    if not plan.recipe.stores_histories:
        return None

    def write(folder: Path) -> None:
        _save_arrays(folder, histories=draw_stored_histories(plan.recipe, plan.fold, error_bank(plan), seed))

    return _arrays(_ensure(plan.draws_folder(seed), write))["histories"]


def correctors(plan: FitPlan, seeds: Sequence[int]) -> list[Corrector]:
    """Seeds that share a correction model get the same object. Missing models are fitted side by side."""
    owners = {plan.correction_folder(seed): seed for seed in seeds}
    if missing := [folder for folder in owners if not is_stored(folder)]:
        # Only this thread may query the archive, so it makes what the others will read.
        fold = plan.fold
        for folder in missing:
            stored_histories(plan, owners[folder])

        def fit(folder: Path) -> Path:
            correction = fit_correction(plan.recipe, fold, stored_histories(plan, owners[folder]), owners[folder])
            return _ensure(folder, partial(_save_correction, correction))

        progress = ProgressLog()
        with one_thread_per_operation():
            for done, _ in enumerate(in_threads(fit, missing), 1):
                progress("correction models", done, len(missing))
    loaded = {folder: read_stored(folder, Corrector.load) for folder in owners}
    return [loaded[plan.correction_folder(seed)] for seed in seeds]


def _save_correction(correction: Correction, folder: Path) -> None:
    correction.corrector.save(folder)
    if correction.histories is not None:
        _save_arrays(folder, histories=correction.histories)


def load_fit(plan: FitPlan, seed: int) -> Fit:
    if not is_stored(plan.fit_folder(seed)):
        raise ChromantisError(
            f"Seed {seed} of {plan.key} has no fit for the current recipe and data. "
            "Run its backtest, or materialize forecasters, first."
        )
    return replace(read_stored(plan.fit_folder(seed), Fit.load), recipe=plan.recipe)


def train(wanted: Sequence[tuple[FitPlan, Sequence[int]]]) -> set[Path]:
    """Fit what is not stored yet, stacking whatever shares a shape. Returns the folders of the new fits."""
    new: set[Path] = set()
    missing = []
    for plan, seeds in wanted:
        seeds = [seed for seed in seeds if (folder := plan.fit_folder(seed)) not in new and not is_stored(folder)]
        new.update(map(plan.fit_folder, seeds))
        missing += [(plan, seeds)] * bool(seeds)
    if new:
        log.info("Training %d fits", len(new))
    progress, done = ProgressLog(), 0
    for plans, jobs in _jobs_that_fit_in_memory(missing):
        provenance = [_provenance(plan, job) for plan, job in zip(plans, jobs, strict=True)]
        progress.context = f"{done} of {len(new)} fits done; "
        for number, fit in fit_jobs(jobs, progress):
            plan, done = plans[number], done + 1
            skill = jobs[number].corrections[jobs[number].seeds.index(fit.seed)].corrector.skill
            correction = {"correction": plan.correction_folder(fit.seed).name, "correction_skill": skill}
            _ensure(plan.fit_folder(fit.seed), replace(fit, provenance=provenance[number] | correction).save)
            progress.context = f"{done} of {len(new)} fits done; "
    return new


def _provenance(plan: FitPlan, job: Job) -> dict[str, Any]:
    facts = plan.provenance() | {"error_donors": donors(plan, job.bank)}
    if plan.recipe.error_generator == "learned":
        source = job.fold.reference or job.fold.panel
        facts["generator_rmse"] = generator_rmse(source, donor_errors(source, plan.recipe)[0])
    return facts


def donors(plan: FitPlan, bank: ErrorBank) -> dict[str, int]:
    """How many weeks of real reports lend their errors to each target."""
    return dict(zip((target.name for target in plan.problem.targets), bank.donor_counts(), strict=False))


def _jobs_that_fit_in_memory(
    missing: Sequence[tuple[FitPlan, list[int]]],
) -> Iterator[tuple[list[FitPlan], list[Job]]]:
    plans: list[FitPlan] = []
    jobs: list[Job] = []
    held = 0
    for plan, seeds in missing:
        fold, bank = plan.fold, error_bank(plan)
        corrections: list[Correction] = []
        held += 4 * fold.panel.reports.nbytes
        for place, (seed, own) in enumerate(zip(seeds, correctors(plan, seeds), strict=True), 1):
            histories = _arrays(plan.correction_folder(seed))["histories"] if plan.recipe.history_correction else None
            corrections.append(Correction(own, histories))
            held += 0 if histories is None else histories.nbytes
            if place == len(seeds) or (histories is not None and held > JOB_BYTES_IN_MEMORY):
                plans.append(plan)
                jobs.append(Job(plan.recipe, fold, seeds[place - len(corrections) : place], bank, corrections))
                corrections = []
                if held > JOB_BYTES_IN_MEMORY:
                    yield plans, jobs
                    plans, jobs, held = [], [], 0
    if jobs:
        yield plans, jobs
