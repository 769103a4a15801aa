"""The statistics of a study: composites by seed, and their paired differences."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from chromantis_models.core.panel import Array, mean_observed
from chromantis_models.core.problem import Problem

BLOCK_ROUNDS = 4  # neighbouring rounds forecast the same weeks, so their scores are not independent
RESAMPLES = 1000
TASK = ["season", "target", "reference_date", "horizon", "location"]

Pair = tuple[str, str]  # a season and a target


@dataclass(frozen=True, eq=False)
class Totals:
    """One forecaster's WIS and the reference's on the same tasks: for each pair, (round, location, 2)."""

    problem: Problem
    by_pair: dict[Pair, Array]
    missing: int  # tasks of those pairs that it did not forecast

    @classmethod
    def of(cls, tasks: pd.DataFrame, reference: pd.DataFrame, problem: Problem) -> "Totals":
        matched = reference[[*TASK, "wis"]].merge(tasks[[*TASK, "wis"]], "left", TASK, suffixes=("_reference", ""))
        by_pair, missing = {}, 0
        for season, of_season in matched.groupby("season"):
            rounds = pd.Index(sorted(of_season["reference_date"].unique()))
            for target, rows in of_season.groupby("target"):
                done = rows.dropna(subset="wis")
                if len(done):
                    totals = np.zeros((len(rounds), len(problem.locations), 2))
                    cell = (
                        rounds.get_indexer(pd.Index(done["reference_date"])),
                        pd.Index(problem.locations).get_indexer(pd.Index(done["location"])),
                    )
                    np.add.at(totals, cell, done[["wis", "wis_reference"]].to_numpy())
                    by_pair[str(season), str(target)] = totals
                    missing += len(rows) - len(done)
        return cls(problem, by_pair, missing)

    def relative(self, pair: Pair, draws: Array | None = None) -> Array:
        """For each row of `draws`, which says how often each round counts. By default, each counts once."""
        totals = self.by_pair[pair]
        wis, reference = np.moveaxis(
            np.tensordot(np.ones((1, len(totals))) if draws is None else draws, totals, 1), -1, 0
        )
        ratios = np.divide(wis, reference, out=np.full_like(wis, np.nan), where=reference > 0)
        apart = np.array(self.problem.locations) == self.problem.scored_apart
        share = self.problem.national_weight
        return (1 - share) * mean_observed(ratios[:, ~apart], 1) + share * ratios[:, apart].sum(1)

    def composite(self, pairs: list[Pair], draws: Mapping[str, Array] | None = None) -> Array:
        """Targets by their weights within a season, then seasons equally."""
        weights = {target.name: target.weight for target in self.problem.targets}
        by_season = []
        for season in sorted({season for season, _ in pairs}):
            own = [pair for pair in pairs if pair[0] == season]
            scores = [self.relative(pair, draws[season] if draws else None) for pair in own]
            by_season.append(np.average(scores, axis=0, weights=[weights[target] for _, target in own]))
        return np.mean(by_season, axis=0)


def block_draws(rounds: int, generator: np.random.Generator) -> Array:
    """(resample, round): a circular block bootstrap, in which every round is as likely as any other."""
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
