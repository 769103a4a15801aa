"""The stored stages of a fit. Each is made once for its inputs' hash and reused ever after."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import safetensors

from chromantis_assets.stages.plans import FitPlan
from chromantis_assets.stages.progress import ProgressLog
from chromantis_assets.storage.arrays import load_arrays, save_arrays
from chromantis_assets.storage.files import atomic
from chromantis_assets.storage.integrity import is_stored, record_hashes
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.panel import Array
from chromantis_models.core.threads import in_threads
from chromantis_models.engine.tensors import one_thread_per_operation
from chromantis_models.families.fitting import fit_jobs
from chromantis_models.families.protocol import Predictor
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
    """What `read` makes of a stored result, with a remedy if it is damaged."""
    try:
        return read(path)
    except Exception as error:
        from lightgbm.basic import LightGBMError  # which takes most of a second, and few recipes need

        if not isinstance(
            error, safetensors.SafetensorError | json.JSONDecodeError | LightGBMError | FileNotFoundError
        ):
            raise
        raise ChromantisError(f"{path} is damaged ({error}). Delete it, and the next run makes it again.") from None


def _arrays(folder: Path) -> dict[str, Array]:
    return read_stored(folder, load_arrays)


def error_bank(plan: FitPlan) -> ErrorBank | None:
    """The fold's real reporting errors. None for a family that wants no artificial histories."""
    if not (recipe := plan.revised) or not (folder := plan.bank_folder):
        return None

    def write(folder: Path) -> None:
        fold = plan.fold
        fold.require_enough_history(recipe)
        save_arrays(folder, **vars(build_bank(fold.panel, recipe, fold.reference)))

    return ErrorBank(**_arrays(_ensure(folder, write)))


def stored_histories(plan: FitPlan, seed: int) -> Array | None:
    """One seed's artificial histories. None for a recipe that only ever draws afresh, or wants none."""
    if not (recipe := plan.revised) or not (folder := plan.histories_folder(seed)):
        return None

    def write(folder: Path) -> None:
        bank = error_bank(plan)
        assert bank is not None
        save_arrays(folder, histories=draw_stored_histories(recipe, plan.fold, bank, seed))

    return _arrays(_ensure(folder, write))["histories"]


def correctors(plan: FitPlan, seeds: Sequence[int]) -> list[Corrector]:
    """Each seed's correction model, or none at all for a family that wants none. Missing ones are fitted side by side.

    Seeds that share a model get the same object.
    """
    if not (recipe := plan.revised):
        return []
    folders = _correction_folders(plan, seeds)
    owners = dict(zip(folders, seeds, strict=True))
    if missing := [folder for folder in owners if not is_stored(folder)]:
        # Only this thread may query the archive, so it makes what the others will read.
        fold = plan.fold
        for folder in missing:
            stored_histories(plan, owners[folder])

        def fit(folder: Path) -> Path:
            correction = fit_correction(recipe, fold, stored_histories(plan, owners[folder]), owners[folder])
            return _ensure(folder, partial(_save_correction, correction))

        progress = ProgressLog()
        with one_thread_per_operation():
            for done, _ in enumerate(in_threads(fit, missing), 1):
                progress("correction models", done, len(missing))
    loaded = {folder: read_stored(folder, Corrector.load) for folder in owners}
    return [loaded[folder] for folder in folders]


def _correction_folders(plan: FitPlan, seeds: Sequence[int]) -> list[Path]:
    return [folder for seed in seeds if (folder := plan.correction_folder(seed))]


def _save_correction(correction: Correction, folder: Path) -> None:
    correction.corrector.save(folder)
    if correction.histories is not None:
        save_arrays(folder, histories=correction.histories)


def load_fit(plan: FitPlan, seed: int) -> Predictor[Any]:
    """One seed's stored predictor, with the plan's recipe: others that differ only in their view share the fit."""
    if not is_stored(plan.fit_folder(seed)):
        raise ChromantisError(
            f"Seed {seed} of {plan.key} has no fit for the current recipe and data. "
            "Run its backtest, or materialize forecasters, first."
        )
    return replace(read_stored(plan.fit_folder(seed), plan.family.load), recipe=plan.recipe)


def train(wanted: Sequence[tuple[FitPlan, Sequence[int]]]) -> set[Path]:
    """Fit what is not stored yet, stacking whatever shares a shape. Returns the folders of the new fits."""
    new: set[Path] = set()
    missing = []
    for plan, seeds in wanted:
        seeds = [seed for seed in seeds if (folder := plan.fit_folder(seed)) not in new and not is_stored(folder)]
        new.update(map(plan.fit_folder, seeds))
        if seeds and plan.recipe.learns:
            missing.append((plan, seeds))
        elif seeds:
            unfitted = plan.family.predictor(recipe=plan.recipe, problem=plan.problem, seed=0)
            _ensure(plan.fit_folder(seeds[0]), replace(unfitted, provenance=plan.provenance()).save)
    progress, done, total = ProgressLog(), 0, sum(len(seeds) for _, seeds in missing)
    if total:
        log.info("Training %d fits", total)
    for plans, jobs in _jobs_that_fit_in_memory(missing):
        provenance = [_provenance(plan, job) for plan, job in zip(plans, jobs, strict=True)]
        progress.context = f"{done} of {total} fits done; "
        for number, fitted in fit_jobs(jobs, progress, families=plans[0].workspace.recipes.families):
            own = jobs[number].with_seeds([fitted.seed]).corrections
            facts = fitted.provenance | provenance[number] | {"correction_skill": own[0].corrector.skill if own else []}
            _ensure(plans[number].fit_folder(fitted.seed), replace(fitted, provenance=facts).save)
            done += 1
            progress.context = f"{done} of {total} fits done; "
    return new


def _provenance(plan: FitPlan, job: Job[Any]) -> dict[str, Any]:
    facts = plan.provenance() | {"error_donors": plan.donor_weeks(job.bank)}
    if plan.revised and plan.revised.error_generator == "learned":
        source = job.fold.reference or job.fold.panel
        facts["generator_rmse"] = generator_rmse(source, donor_errors(source, plan.revised)[0])
    return facts


def _jobs_that_fit_in_memory(
    missing: Sequence[tuple[FitPlan, list[int]]],
) -> Iterator[tuple[list[FitPlan], list[Job[Any]]]]:
    """The jobs in groups of a bounded size, each job with its plan."""
    plans: list[FitPlan] = []
    jobs: list[Job[Any]] = []
    held = 0
    for plan, seeds in missing:
        for job, size in _jobs_of(plan, seeds):
            plans.append(plan)
            jobs.append(job)
            held += size
            if held > JOB_BYTES_IN_MEMORY:
                yield plans, jobs
                plans, jobs, held = [], [], 0
    if jobs:
        yield plans, jobs


def _jobs_of(plan: FitPlan, seeds: list[int]) -> Iterator[tuple[Job[Any], int]]:
    """The plan's seeds as one job with its size in bytes; or as several, if their corrected histories are large."""
    job = Job(plan.recipe, plan.fold, seeds, error_bank(plan))
    tables, models = 4 * job.panel.reports.nbytes, correctors(plan, seeds)
    if not (plan.revised and plan.revised.history_correction):
        yield replace(job, corrections=[Correction(model, None) for model in models]), tables
        return
    folders, start = _correction_folders(plan, seeds), 0
    while start < len(seeds):
        each = _arrays(folders[start])["histories"].nbytes
        part = slice(start, start + max(JOB_BYTES_IN_MEMORY // each, 1))
        pairs = zip(models[part], folders[part], strict=True)
        corrections = [Correction(model, _arrays(folder)["histories"]) for model, folder in pairs]
        yield replace(job, seeds=seeds[part], corrections=corrections), tables + each * len(corrections)
        start = part.stop
