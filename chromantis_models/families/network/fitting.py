"""Training networks in as few stacks as their shapes and the memory allow."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np
import torch

from chromantis_models.families.network.capacity import most_seeds_in_a_stack
from chromantis_models.families.network.predictor import WEIGHTS, NetworkPredictor
from chromantis_models.families.network.pretraining import pretrain
from chromantis_models.families.network.stack import NetworkJob, Stack, shape_key
from chromantis_models.families.network.validation import validate
from chromantis_models.families.protocol import Predictor, Progress


def plan_stacks(jobs: Mapping[int, NetworkJob], device: torch.device, workers: int) -> Iterator[dict[int, NetworkJob]]:
    """Each shape's seeds in stacks of even size that fit the device, and enough of them for every worker."""
    by_shape: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for number, job in jobs.items():
        by_shape[shape_key(job)] += [(number, seed) for seed in job.seeds]
    for seeds in filter(None, by_shape.values()):
        most = most_seeds_in_a_stack([jobs[number] for number in dict(seeds)], device)
        count = min(len(seeds), workers * math.ceil(len(seeds) / (most * workers)))
        for stack in np.array_split(seeds, count):
            runs = groupby(stack.tolist(), lambda pair: pair[0])
            yield {number: jobs[number].with_seeds([seed for _, seed in run]) for number, run in runs}


def fit_stack(
    numbered: Mapping[int, NetworkJob], device: torch.device, progress: Progress
) -> list[tuple[int, Predictor[Any]]]:
    """Train the jobs' seeds as one model. Returns each seed's predictor with its job's number."""
    numbers, jobs = list(numbered), list(numbered.values())
    validated = validate(jobs, device, progress) if jobs[0].recipe.needs_validation_fit else None
    stack = Stack(jobs, device)
    pretrain(stack, progress)
    epochs = validated.epochs if validated else stack.epochs
    losses = stack.train(epochs, "training", progress)
    weights = {name: values.cpu().numpy() for name, values in stack.model.state_dict().items()}
    fitted: list[tuple[int, Predictor[Any]]] = []
    for position, (job_place, seed_place, members) in enumerate(stack.members_of_seeds()):
        job = jobs[job_place]
        arrays = {WEIGHTS + name: values[members].copy() for name, values in weights.items()}
        arrays["scales"] = stack.scales[job_place]
        if validated:
            arrays["spread"] = validated.spread[position]
        curves = zip(losses[members], epochs[members], strict=True)
        own_losses = [[round(float(loss), 5) for loss in curve[:count]] for curve, count in curves]
        predictor = NetworkPredictor(job.recipe, job.panel.problem, job.seeds[seed_place], arrays, losses=own_losses)
        fitted.append((numbers[job_place], predictor))
    return fitted
