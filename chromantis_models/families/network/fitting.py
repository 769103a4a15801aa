"""From prepared jobs to fits, in as few stacks as the shapes and the memory allow."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby

import numpy as np
import torch

from chromantis_models.engine.tensors import best_device, one_thread_per_operation, worker_count
from chromantis_models.examples.feed import check_enough_history
from chromantis_models.families.boosted import fit_boosted
from chromantis_models.families.fit import Fit
from chromantis_models.families.network.capacity import most_seeds_in_a_stack
from chromantis_models.families.network.pretraining import pretrain
from chromantis_models.families.network.stack import Progress, Stack, shape_key, silent
from chromantis_models.families.network.validation import validate
from chromantis_models.revisions.jobs import Job


def fit_jobs(
    jobs: Sequence[Job], progress: Progress = silent, device: torch.device | None = None
) -> Iterator[tuple[int, Fit]]:
    """Yields each fit with its job's position, stack by stack. A diverged seed spoils no other."""
    device = device or best_device()
    for job in jobs:
        check_enough_history(job.fold.panel, job.recipe)
    abandoned = threading.Event()

    def report(phase: str, done: int, total: int) -> None:
        if abandoned.is_set():
            raise CancelledError
        progress(phase, done, total)

    def fit_stack(parts: dict[int, Job]) -> list[tuple[int, Fit]]:
        if any(job.recipe.family == "boosting" for job in parts.values()):
            report("boosting", 0, 1)
            return [(number, fit_boosted(job)) for number, job in parts.items()]
        return [(list(parts)[part], fit) for part, fit in _fit_stack(list(parts.values()), device, report)]

    with one_thread_per_operation() as threads:
        workers = worker_count(device, threads)
        with ThreadPoolExecutor(workers) as pool:
            try:
                for fits in pool.map(fit_stack, list(plan_stacks(jobs, device, workers))):
                    yield from fits
            finally:
                abandoned.set()
                pool.shutdown(cancel_futures=True)


def plan_stacks(jobs: Sequence[Job], device: torch.device, workers: int) -> Iterator[dict[int, Job]]:
    """Each shape's seeds in stacks of even size that fit the device, and enough of them for every worker."""
    by_shape: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for number, job in enumerate(jobs):
        if job.recipe.family == "boosting":
            yield from ({number: _some_seeds(job, [place])} for place in range(len(job.seeds)))
        else:
            by_shape[shape_key(job)] += [(number, place) for place in range(len(job.seeds))]
    for seeds in filter(None, by_shape.values()):
        most = most_seeds_in_a_stack([jobs[number] for number in dict(seeds)], device)
        count = min(len(seeds), workers * math.ceil(len(seeds) / (most * workers)))
        for stack in np.array_split(seeds, count):
            runs = groupby(stack.tolist(), lambda seed: seed[0])
            yield {number: _some_seeds(jobs[number], [place for _, place in run]) for number, run in runs}


def _some_seeds(job: Job, places: list[int]) -> Job:
    return replace(job, seeds=[job.seeds[i] for i in places], corrections=[job.corrections[i] for i in places])


def _fit_stack(jobs: Sequence[Job], device: torch.device, progress: Progress) -> Iterator[tuple[int, Fit]]:
    validated = validate(jobs, device, progress) if jobs[0].recipe.needs_validation_fit else None
    stack = Stack(jobs, device)
    pretrain(stack, progress)
    epochs = validated.epochs if validated else [recipe.epochs for recipe in stack.recipes]
    losses = stack.train(epochs, "training", progress)
    weights = {name: values.cpu().numpy() for name, values in stack.model.state_dict().items()}
    for position, (number, place, members) in enumerate(stack.members_of_seeds()):
        job = jobs[number]
        curves = zip(losses[members], epochs[members], strict=True)
        yield (
            number,
            Fit(
                recipe=job.recipe,
                problem=job.fold.panel.problem,
                seed=job.seeds[place],
                weights={name: values[members].copy() for name, values in weights.items()},
                scales=stack.scales[number],
                spread=validated.spread[position] if validated else None,
                losses=[[round(float(loss), 5) for loss in curve[:count]] for curve, count in curves],
            ),
        )
