"""Learning from every epidemic that there is, as it was known at one cutoff."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from chromantis_models.core.panel import Array, Panel
from chromantis_models.engine.tensors import best_device, one_thread_per_operation
from chromantis_models.families.pretrained.committee import NETWORKS, PRETRAINED_HORIZONS, Committee, train
from chromantis_models.families.pretrained.epidemics import Epidemic
from chromantis_models.families.pretrained.rows import Drawing, Rows, drawn_rows, usable_share
from chromantis_models.families.protocol import Progress

STEPS, RATE = 3600, 3e-3
ROWS_FOR_EACH_STEP = 130
DRAWING = Drawing(PRETRAINED_HORIZONS, spliced_share=0.4, nameless_share=0.15)
PLACES_FOR_FULL_WEIGHT = 25


def pretrain(panels: Sequence[Panel], progress: Progress, steps: int = STEPS, seed: int = 0) -> dict[str, Array]:
    """The weights of a committee that has learned from every signal of the panels."""
    random = np.random.default_rng(seed)
    epidemics = [Epidemic.of(panel, index) for panel in panels for index in range(len(panel.problem.signals))]
    worth = np.array([_worth(epidemic) for epidemic in epidemics])
    counts = (steps * ROWS_FOR_EACH_STEP * worth / worth.sum()).astype(int)
    pairs = zip(epidemics, counts, strict=True)
    rows = Rows.joined([part for epidemic, count in pairs for part in drawn_rows(epidemic, count, DRAWING, random)])
    committee = Committee(rows.groups, PRETRAINED_HORIZONS, seed)
    with one_thread_per_operation():
        train(committee, rows, steps, np.full(NETWORKS, RATE), seed, best_device(), partial(progress, "pretraining"))
    return committee.weights


def _worth(epidemic: Epidemic) -> float:
    """What there is to learn grows with the weeks, if slowly, and hardly with the places beyond a few dozen."""
    places = min(np.isfinite(epidemic.values[:, 0]).any(0).sum(), PLACES_FOR_FULL_WEIGHT)
    return float(usable_share(epidemic, PRETRAINED_HORIZONS).sum() ** 0.7 * np.sqrt(places))
