"""How long the default takes on the device, and the stacked trainer's ratios to the baseline loop."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

from benchmarks import training
from benchmarks.gpu.agreement import TOLERANCES, difference, traced
from benchmarks.gpu.cases import job_on, members_of
from chromantis_models.core.panel import Panel
from chromantis_models.engine.tensors import best_device
from chromantis_models.families.fitting import fit_jobs
from chromantis_models.families.forecaster import Forecaster


@dataclass(frozen=True)
class Size:
    """How much work the check does."""

    locations: int | None = None  # by default, the built-in problem's
    seeds: int = 80
    seconds: float = 3  # for which each rate is timed
    processes: tuple[int, ...] = (1, 8)  # of the baseline loop, whose best total counts
    recipes: tuple[str, ...] = training.RECIPES
    changes: dict[str, Any] = field(default_factory=dict)  # to every recipe


def fit_default(panel: Panel, size: Size) -> bool:
    """Fit every member of the default with its own seeds, and forecast a round. True unless a seed diverged."""
    start = time.perf_counter()
    recipes = members_of("default", panel.problem, size.changes)
    jobs = [job_on(panel, recipe, range(recipe.seeds)) for recipe in recipes.values()]
    fitted = list(fit_jobs(jobs))
    for number, job in enumerate(jobs):
        fits = [fit for own, fit in fitted if own == number]
        Forecaster(fits, [correction.corrector for correction in job.corrections]).forecast(job.panel)
    print(f"The default: {len(fitted)} fits of {', '.join(recipes)}, in {time.perf_counter() - start:.1f} s")
    return not any(fit.diverged for _, fit in fitted)


def time_recipe(panel: Panel, name: str, size: Size) -> bool:
    """Print a recipe's rates without and with compilation, and its whole fits. True if compiling changes no result."""
    recipe: Any = members_of(name, panel.problem, size.changes)[name]
    job = job_on(panel, recipe, [0])
    plain = replace(job, recipe=recipe.model_copy(update=training.BASELINE))
    baseline, processes = training.eager_rate(plain, size.seconds, size.processes)
    print(f"{name}, {size.seeds} seeds\n  baseline loop: {baseline:.1f} steps a second, in {processes} processes")

    many, traces, rates = training.with_seeds(job, size.seeds), [], []
    for label, compiles in (("not compiled", False), ("compiled", True)):
        with training.compiling(compiles):
            start = time.perf_counter()
            with traced() as trace:
                stack = training.first_stacks([many], workers=1)[0]
                stack.trainer([1] * len(stack.members)).run(training.WARM_UP_STEPS)
            ready = time.perf_counter() - start
            del stack
            rates.append(training.stacked_rate([many], size.seconds))
        traces.append(trace)
        print(f"  {label}: {rates[-1]:.1f} steps a second, {rates[-1] / baseline:.1f} times; ready in {ready:.1f} s")
    if rates[1] > rates[0]:
        print(f"  compiling pays from {ready / (1 / rates[0] - 1 / rates[1]):,.0f} steps, summed over the networks")
    loss = difference(traces[1].losses, traces[0].losses) or 0
    gradient = difference(traces[1].first_gradients, traces[0].first_gradients) or 0
    agrees = loss <= TOLERANCES["bfloat16"][0] and gradient <= TOLERANCES["bfloat16"][1]
    print(f"  compiled against not: loss {loss:.1e}, gradient {gradient:.1e}  {'agrees' if agrees else 'DIFFERS'}")

    start = time.perf_counter()
    job = job_on(panel, recipe, range(size.seeds))
    corrections = (time.perf_counter() - start) / size.seeds
    seconds, _ = training.whole_fits(job)
    print(f"  a whole fit: {seconds:.2f} s on {best_device().type}, after {corrections:.2f} s of corrections on cpu")
    return agrees
