"""Training throughput against a plain eager loop. Needs only `chromantis_models` and a saved panel."""

import argparse
import multiprocessing
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from threading import Barrier
from typing import Any
from unittest import mock

import torch

from benchmarks.hardware import describe_hardware
from chromantis_models.core.panel import Panel
from chromantis_models.core.weeks import WEEK
from chromantis_models.engine.compiling import COMPILE
from chromantis_models.engine.streams import Streams
from chromantis_models.engine.tensors import best_device, one_thread_per_operation, worker_count
from chromantis_models.examples.folds import Fold
from chromantis_models.families.fitting import fit_jobs
from chromantis_models.families.forecaster import Forecaster
from chromantis_models.families.network.fitting import plan_stacks
from chromantis_models.families.network.stack import NetworkJob, Stack
from chromantis_models.families.recipe_files import built_in_recipe
from chromantis_models.revisions.jobs import prepare

RECIPES = ("B_width256", "A_blocks3")
BASELINE = {"training_members": 128, "training_draws": "joint"}
WARM_UP_STEPS = 5
SECONDS = 6
ROUNDS = 28
EPOCHS_THAT_OUTLAST_THE_CLOCK = 2000


def job_of(panel: Panel, name: str, seeds: Sequence[int], **changes: Any) -> NetworkJob:
    """A built-in recipe's training job on the panel, without covariates."""
    recipe = built_in_recipe(name, covariates=[], **changes)
    return prepare(
        recipe, Fold.of(panel.narrowed_to(recipe.narrow(panel.problem), recipe.history_weeks), recipe), seeds
    )


def compiling(compiles: bool) -> AbstractContextManager[object]:
    """Within it, every trainer compiles its step, or none does."""
    return mock.patch.dict(os.environ, {COMPILE: str(int(compiles))})


def steps_per_second(step: Callable[[], object], together: Barrier, seconds: float) -> float:
    """The rate of a step that waits for the device. Workers start at the barrier, so that they compete throughout."""
    for _ in range(WARM_UP_STEPS):
        step()
    together.wait()
    start, steps = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        step()
        steps += 1
    return steps / (time.perf_counter() - start)


def eager_process(job: NetworkJob, threads: int, together: Barrier, seconds: float) -> float:
    """One network in float32, with torch's own optimiser and clipping, reading its loss back in every step."""
    torch.set_num_threads(threads)
    stack = Stack([job], device := best_device())
    feed, noise = stack.feeds[0].to(device), Streams(stack.members, "noise").to(device)
    optimizer = torch.optim.Adam(stack.model.parameters(), job.recipe.learning_rate)

    def step() -> float:
        optimizer.zero_grad()
        scores, weights = stack.model.loss(feed(), noise, job.recipe.training_members)
        loss = (scores / weights).sum()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(stack.model.parameters(), job.recipe.gradient_clip)
        optimizer.step()
        return loss.item()

    return steps_per_second(step, together, seconds)


def eager_rate(job: NetworkJob, seconds: float = SECONDS, processes: Sequence[int] = ()) -> tuple[float, int]:
    """The eager loop's best total of steps a second, with the number of concurrent processes that gave it."""
    cores, context = os.cpu_count() or 1, multiprocessing.get_context("spawn")
    rates = []
    for count in processes or ((1, 4, 8) if best_device().type == "cuda" else sorted({1, cores})):
        with context.Manager() as manager, ProcessPoolExecutor(count, context) as pool:
            arguments = job, max(cores // count, 1), manager.Barrier(count), seconds
            running = [pool.submit(eager_process, *arguments) for _ in range(count)]
            rates.append((sum(process.result() for process in running), count))
    return max(rates)


def first_stacks(jobs: Sequence[NetworkJob], workers: int) -> list[Stack]:
    """The stacks that a real run would begin with, one for each worker."""
    plans = list(plan_stacks(dict(enumerate(jobs)), best_device(), workers))
    return [Stack(list(parts.values()), best_device()) for parts in plans[:workers]]


def stacked_rate(jobs: Sequence[NetworkJob], seconds: float = SECONDS) -> float:
    """Network steps a second, in the stacks that a real run would form, as many side by side."""
    with one_thread_per_operation() as threads:
        stacks = first_stacks(jobs, worker_count(best_device(), threads))
        together = Barrier(len(stacks))

        def rate(stack: Stack) -> float:
            trainer = stack.trainer([EPOCHS_THAT_OUTLAST_THE_CLOCK] * len(stack.members))
            steps = stack.recipe.steps_per_epoch if trainer.on_gpu else 1  # a fit waits for its GPU once an epoch
            return len(stack.members) * steps * steps_per_second(lambda: trainer.run(steps), together, seconds)

        with ThreadPoolExecutor(len(stacks)) as pool:
            return sum(pool.map(rate, stacks))


def whole_fits(job: NetworkJob) -> tuple[float, float]:
    """Seconds for each of the job's fits, with its validation fit and a season of forecasts; and its steps."""
    start, seeds = time.perf_counter(), len(job.seeds)
    fits = [fit for _, fit in fit_jobs([job])]
    forecaster, own = Forecaster(fits, [correction.corrector for correction in job.corrections]), job.fold.panel
    list(forecaster.forecast_each([own.between(own.weeks[0], own.last_week - back * WEEK)] for back in range(ROUNDS)))
    recipe = job.recipe
    epochs = [len(fit.losses[0]) + min(len(fit.losses[0]) + (recipe.patience or 0), recipe.epochs) for fit in fits]
    return (time.perf_counter() - start) / seeds, recipe.steps_per_epoch * sum(epochs) / seeds


def with_seeds(job: NetworkJob, seeds: int) -> NetworkJob:
    """The job with more seeds. They share one seed's corrections, which changes nothing in the cost of a step."""
    return replace(job, seeds=range(seeds), corrections=[job.corrections[0]] * seeds)


def measure(panel: Panel, name: str, seeds: int, whole_seeds: int) -> None:
    """Print one recipe's throughput against the eager loop: alone, in a study, and as whole fits."""
    job = job_of(panel, name, [0])
    plain = replace(job, recipe=job.recipe.model_copy(update=BASELINE))
    (eager, processes), stacked = eager_rate(plain), stacked_rate([with_seeds(job, seeds)])
    print(f"\n{name}, {seeds} seeds")
    print(f"  eager baseline: {eager:.1f} steps a second, in {processes} processes")
    print(f"  stacked trainer: {stacked:.1f} steps a second, {stacked / eager:.1f} times the baseline")
    if job.recipe.head == "sampled":
        fewer, _ = eager_rate(job)
        print(f"    {fewer / eager:.1f} times from fewer members, and {stacked / fewer:.1f} times from the trainer")

    earlier = panel.between(panel.weeks[0], panel.last_week - 52 * WEEK)
    kinds = [job_of(own, name, [0], error_strength=strength) for own in (panel, earlier) for strength in (0.5, 1)]
    share = -(-seeds // len(kinds))
    cost = stacked_rate([with_seeds(job, share * len(kinds))]) / stacked_rate([with_seeds(k, share) for k in kinds])
    print(f"  a study of 2 recipes × 2 folds × {share} seeds: {cost:.2f} times one recipe's cost for each step")
    if whole_seeds:
        start = time.perf_counter()
        _, steps = whole_fits(job_of(panel, name, range(whole_seeds)))
        seconds = (time.perf_counter() - start) / whole_seeds
        print(f"  a whole fit, {whole_seeds} at once: {seconds:.1f} s")
        print(f"  the baseline, for that fit's {steps:.0f} steps alone: {steps / eager:.0f} s (extrapolated)")


def main() -> None:
    """Print the hardware, and then each recipe's figures."""
    on_gpu = best_device().type == "cuda"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panel", type=Path, help="written by benchmarks.save_panel")
    parser.add_argument("--seeds", type=int, default=80 if on_gpu else 10)
    parser.add_argument("--whole-seeds", type=int, default=80 if on_gpu else 2, help="0 skips the whole fits")
    arguments = parser.parse_args()
    print(describe_hardware(best_device()))
    for name in RECIPES:
        measure(Panel.load(arguments.panel), name, arguments.seeds, arguments.whole_seeds)


if __name__ == "__main__":
    main()
