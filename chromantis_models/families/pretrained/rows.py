"""Epidemics as a table, with a row for each series and origin. Its size does not depend on the number of places."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from chromantis_models.core.panel import Array
from chromantis_models.families.pretrained import variations
from chromantis_models.families.pretrained.epidemics import Epidemic, Windows
from chromantis_models.families.pretrained.features import Logs, feature_groups, newest

# The places of one week are much alike, so a few from each of many weeks teach more than all from a few.
ROWS_OF_AN_EXAMPLE, PEERS_OF_AN_EXAMPLE, EXAMPLES_AT_ONCE = 10, 20, 128
NATION_DRAWN_TIMES = 3


@dataclass(frozen=True, eq=False)
class Rows:
    """Features and, for training, the changes of the log that followed."""

    features: Array  # (row, feature)
    groups: Array  # (feature,): the name of each one's group
    changes: Array  # (row, horizon); NaN where unknown
    start: Array  # (row,): the log of the last value; NaN without a recent one
    offset: Array  # (row,)

    @classmethod
    def of(cls, logs: Logs, windows: Windows, epidemic: Epidemic, cells: Array) -> Self:
        """The rows of the `cells`, which are flags by (example, location)."""
        parts = [(name, part) for name, own in feature_groups(logs, windows, epidemic).items() for part in own]
        columns = [np.broadcast_to(part, (*cells.shape, part.shape[-1]))[cells] for _, part in parts]
        start = newest(logs.history)[cells]
        return cls(
            features=np.nan_to_num(np.concatenate(columns, -1, dtype=np.float32)),
            groups=np.repeat([name for name, _ in parts], [part.shape[-1] for _, part in parts]),
            changes=logs.future[cells] - start,
            start=start[:, 0],
            offset=logs.offset[cells][:, 0],
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Several tables as one."""
        names = ("features", "changes", "start", "offset")
        return replace(parts[0], **{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})

    def flagged(self, position: int, count: int) -> Self:
        """With `count` further features, of which the one at `position` is set. They tell a fit's signals apart."""
        flags = np.broadcast_to(np.arange(count) == position, (len(self.features), count))
        groups = np.append(self.groups, ["signal"] * count)
        return replace(self, features=np.concatenate([self.features, flags], 1), groups=groups)


@dataclass(frozen=True)
class Drawing:
    """How training rows are drawn."""

    horizons: tuple[int, ...]
    spliced_share: float
    nameless_share: float = 0
    half_life_weeks: float = np.inf


def live_rows(epidemic: Epidemic, horizons: tuple[int, ...]) -> Rows:
    """A row for each location, at the last week."""
    windows = epidemic.windows(np.array([len(epidemic.values) - 1]), horizons, is_live=True)
    return Rows.of(Logs.of(windows, epidemic), windows, epidemic, np.ones(windows.peer_weights.shape, bool))


def usable_share(epidemic: Epidemic, horizons: tuple[int, ...]) -> Array:
    """(week,): the share of the reporting locations that have both a value and a label."""
    is_known = np.isfinite(epidemic.values[:, 0])
    has_label = np.isfinite(epidemic.weeks(np.arange(len(is_known))[:, None] + 1 + np.array(horizons))).any(-1)
    return (is_known & has_label).sum(1) / max(is_known.any(0).sum(), 1)


def drawn_rows(epidemic: Epidemic, count: int, drawing: Drawing, random: Generator) -> list[Rows]:
    """About `count` rows from varied examples; none if the epidemic has no label."""
    chances = np.sqrt(usable_share(epidemic, drawing.horizons))
    if not chances.any():
        return []
    chances *= 0.5 ** (np.arange(len(chances))[::-1] / drawing.half_life_weeks)
    reporting = np.flatnonzero(np.isfinite(epidemic.values[:, 0]).any(0))
    nation = np.flatnonzero(epidemic.is_national[reporting])[:1]
    parts: list[Rows] = []
    while count > 0:
        peers = np.union1d(random.permutation(len(reporting))[:PEERS_OF_AN_EXAMPLE], nation)
        examples = EXAMPLES_AT_ONCE * ROWS_OF_AN_EXAMPLE // min(len(peers), ROWS_OF_AN_EXAMPLE)
        origins = random.choice(len(chances), min(examples, count), p=chances / chances.sum())
        parts.append(_varied_rows(epidemic.at(reporting[peers]), origins, drawing, random))
        count -= max(len(parts[-1].features), len(origins))
    return parts


def _varied_rows(epidemic: Epidemic, origins: Array, drawing: Drawing, random: Generator) -> Rows:
    windows = epidemic.windows(origins, drawing.horizons)
    windows = variations.spliced(windows, epidemic, origins, drawing.horizons, random, drawing.spliced_share)
    windows = variations.disguised(variations.with_gaps(windows, random), random, drawing.nameless_share)
    logs = variations.reshaped(Logs.of(windows, epidemic), windows, random)
    logs = variations.preliminary(logs, windows, random)
    is_usable = np.isfinite(logs.future - newest(logs.history)).any(-1)
    turn = random.random(is_usable.shape) / np.where(epidemic.is_national, NATION_DRAWN_TIMES, 1) + ~is_usable
    return Rows.of(logs, windows, epidemic, is_usable & (turn.argsort(1).argsort(1) < ROWS_OF_AN_EXAMPLE))
