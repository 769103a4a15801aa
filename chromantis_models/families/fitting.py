"""Fitting the jobs of any families, side by side."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

import torch

from chromantis_models.engine.tensors import best_device, one_thread_per_operation, worker_count
from chromantis_models.families.protocol import Predictor, Progress, Task
from chromantis_models.families.registry import Families
from chromantis_models.revisions.jobs import Job


def fit_jobs(
    jobs: Sequence[Job[Any]],
    progress: Progress | None = None,
    device: torch.device | None = None,
    families: Families | None = None,
) -> Iterator[tuple[int, Predictor[Any]]]:
    """Yields each seed's predictor with its job's position, as its task ends. A diverged seed spoils no other."""
    device, families = device or best_device(), families or Families()
    by_family: dict[str, dict[int, Job[Any]]] = {}
    for number, job in enumerate(jobs):
        job.fold.require_enough_history(job.recipe)
        by_family.setdefault(job.recipe.family, {})[number] = job
    abandoned = threading.Event()

    def report(phase: str, done: int, total: int) -> None:
        if abandoned.is_set():
            raise CancelledError
        if progress:
            progress(phase, done, total)

    with one_thread_per_operation() as threads:
        workers = worker_count(device, threads)
        tasks: list[Task] = [t for name, own in by_family.items() for t in families[name].tasks(own, device, workers)]
        with ThreadPoolExecutor(workers) as pool:
            try:
                for fitted in pool.map(lambda task: task(report), tasks):
                    yield from fitted
            finally:
                abandoned.set()
                pool.shutdown(cancel_futures=True)
