"""How a recipe differs from the control on paired seeds, with an interval from a block bootstrap over rounds."""

from collections.abc import Mapping

import numpy as np

from chromantis_assets.scoring.relative_wis import Totals
from chromantis_models.core.panel import Array

BLOCK_ROUNDS = 4  # neighbouring rounds forecast the same weeks, so their scores are not independent
RESAMPLES = 1000


def block_draws(rounds: int, generator: np.random.Generator) -> Array:
    """How often each round is drawn, (resample, round). The blocks wrap around, so every round is as likely."""
    starts = generator.integers(rounds, size=(RESAMPLES, -(-rounds // BLOCK_ROUNDS), 1))
    drawn = ((starts + np.arange(BLOCK_ROUNDS)) % rounds).reshape(RESAMPLES, -1)[:, :rounds]
    return (drawn[..., None] == np.arange(rounds)).sum(axis=1)


def paired_difference(seeds: Mapping[int, Totals], control: Mapping[int, Totals]) -> dict[str, float]:
    """Recipe minus control, on the seeds and pairs that both have, with a 95% interval over blocks of rounds."""
    shared = sorted(seeds.keys() & control.keys())
    pairs = sorted(seeds[shared[0]].by_pair.keys() & control[shared[0]].by_pair.keys()) if shared else []
    if not pairs:
        return {}
    generator = np.random.default_rng(0)
    rounds = {season: len(control[shared[0]].by_pair[season, target]) for season, target in pairs}
    draws = {season: block_draws(count, generator) for season, count in rounds.items()}
    observed, resampled = (
        np.array([seeds[seed].composite(pairs, how) - control[seed].composite(pairs, how) for seed in shared])
        for how in (None, draws)
    )
    low, high = np.nanquantile(resampled.mean(axis=0), [0.025, 0.975])
    return {"difference": observed.mean(), "low": low, "high": high, "seeds_better": int((observed < 0).sum())}
