"""Fitting the jobs of any families, side by side."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

import torch

from chromantis_models.engine.tensors import CPU, best_device, one_thread_per_operation, turn_on, worker_count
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

    def run(task: Task, place: torch.device) -> list[tuple[int, Predictor[Any]]]:
        with turn_on(place):
            return task(report)

    with one_thread_per_operation() as threads:
        # Families that stay on the CPU keep its cores busy while others train on the GPU.
        pools = {place: ThreadPoolExecutor(worker_count(place, threads)) for place in (CPU, device)}
        places = {name: device if families[name].uses_device else CPU for name in by_family}
        tasks = [
            (task, place)
            for name, place in places.items()
            for task in families[name].tasks(by_family[name], place, worker_count(place, threads))
        ]
        try:
            running = deque(pools[place].submit(run, task, place) for task, place in tasks)
            while running:
                yield from running.popleft().result()
        finally:
            abandoned.set()
            for pool in pools.values():
                pool.shutdown(cancel_futures=True)
