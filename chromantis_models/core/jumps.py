"""Telling a slip in a target's recent weeks from a true surge or fall.

Each week is compared with the weeks before it that were believed, with the other locations, and with the other
measures of its pathogen. Values are in cases here, so that chance counts for the same in every unit.
"""

from dataclasses import dataclass

import numpy as np

from chromantis_models.core.panel import Array, Panel

COLLAPSE, JUMP_EVERYWHERE = "implausible fall everywhere", "implausible jump everywhere"
JUMP, IN_TOTAL = "implausible jump", "total of an implausible jump"

SCREENED_WEEKS = 12  # the usual length of a model's input
MEMORY_WEEKS = 4  # with no believed week this recent, a new level is believed
CHANCE_CASES = 5  # added to both sides of a ratio
FEWEST_CASES = 3  # a slip multiplies a value, so a leap from next to nothing is an outbreak
# How many times its expectation a value may be: if another measure stays level; with no evidence; if it is borne out.
LIMIT_IF_CONTRADICTED, LIMIT, LIMIT_IF_BORNE_OUT = 4.5, 6, 30
MARKED_CHANGE = 2
SHARE_OF_LOCATIONS = 2 / 3  # that must change markedly, for a change to be everywhere
SHARE_OF_TOTAL = 0.15  # that a part's excess must make up, to spoil the total too
# A newest week below this share of its expectation is a partial report, given enough cases to tell.
SMALLEST_SHARE_REPORTED, CASES_TO_JUDGE_A_DROP = 0.25, 20


@dataclass(frozen=True)
class _Week:
    """One target's week and its surroundings, in cases. Arrays are (location,), and NaN where unknown."""

    now: Array
    last: Array  # the newest believed value before it
    before_last: Array  # the believed value before that one
    before_drop: Array  # the level from which it recently dropped all at once, and to which it may return
    neighbours: tuple[Array, Array]  # as published, a week earlier and a week later
    other_now: Array  # the pathogen's other measures, summed
    other_last: Array


def implausible_jumps(panel: Panel, accepted: Array) -> dict[str, Array]:
    """By reason, the (week, signal, location) cells of the targets that moved further than an epidemic does."""
    problem, published = panel.problem, panel.values / panel.one_case
    found = {reason: np.zeros(published.shape, bool) for reason in (COLLAPSE, JUMP_EVERYWHERE, JUMP, IN_TOTAL)}
    believed, blank = published.copy(), np.full(len(problem.locations), np.nan)
    for week in range(max(len(published) - SCREENED_WEEKS, 1), len(published)):
        last, before_last = _two_newest(believed[max(week - MEMORY_WEEKS, 0) : week])
        before_drop = _level_before_drop(believed[max(week - 2 * MEMORY_WEEKS, 0) : week])
        for index, target in enumerate(problem.targets):
            others = [i for i, other in enumerate(problem.targets) if other.pathogen == target.pathogen and i != index]
            later = published[week + 1, index] if week + 1 < len(published) else blank
            other_now, other_last = (values[others].sum(0) if others else blank for values in (published[week], last))
            neighbours = published[week - 1, index], later
            earlier = last[index], before_last[index], before_drop[index]
            own = _Week(published[week, index], *earlier, neighbours, other_now, other_last)
            for reason, places in _faults(own, panel, index).items():
                found[reason][week, index] = places & ~accepted[week, index]
                believed[week, index, found[reason][week, index]] = np.nan
    return found


def _two_newest(values: Array) -> tuple[Array, Array]:
    """Along the first axis, the last value that is not NaN and the one before it."""
    last = before_last = np.full(values.shape[1:], np.nan)
    for week in values:
        last, before_last = np.where(np.isnan(week), last, week), np.where(np.isnan(week), before_last, last)
    return last, before_last


def _level_before_drop(values: Array) -> Array:
    """Along the first axis, the highest value that was followed by what looks like a partial report."""
    dropped = values[1:] < SMALLEST_SHARE_REPORTED * values[:-1]
    return np.fmax.reduce(np.where(dropped, values[:-1], np.nan), axis=0, initial=np.nan)


def _faults(week: _Week, panel: Panel, index: int) -> dict[str, Array]:
    """By reason, the locations whose value is not to be believed."""
    compared = ~np.isnan(week.now) & (week.last > 0)
    if not compared.any():
        return {}
    rose = np.mean(week.now[compared] > MARKED_CHANGE * week.last[compared]) >= SHARE_OF_LOCATIONS
    fell = np.mean(week.now[compared] < week.last[compared] / MARKED_CHANGE) >= SHARE_OF_LOCATIONS
    if rose or fell:
        total = _summed(week, compared)
        if rose and _is_jump(total, np.fmax(total.last * _trend(total), total.before_drop)):
            return {JUMP_EVERYWHERE: ~np.isnan(week.now)}
        if fell and _is_collapse(total):
            return {COLLAPSE: ~np.isnan(week.now)}

    change = _ratio(week.now, week.last)
    is_peer = compared & (rose | (change < LIMIT_IF_CONTRADICTED))
    shared_change = np.median(change[is_peer]) if is_peer.sum() >= 3 else 1.0
    # The week before last counts too, since the last may have been low by chance or reported in part.
    expected = np.fmax(week.last * _trend(week), week.before_last * min(shared_change, 1)) * shared_change
    expected = np.fmax(expected, week.before_drop)
    jumps = _is_jump(week, expected)
    return {JUMP: jumps, IN_TOTAL: _spoiled_total(week.now, expected, jumps, panel, index)}


def _ratio(value: Array, reference: Array) -> Array:
    return (value + CHANCE_CASES) / (reference + CHANCE_CASES)


def _trend(week: _Week) -> Array:
    """The growth that may be expected to go on. Ordinary ups and downs, below a marked change, count for nothing."""
    growth = _ratio(week.last, week.before_last)
    return np.where(growth > MARKED_CHANGE, growth, 1.0)


def _summed(week: _Week, places: Array) -> _Week:
    """The week of all those locations together. A gap takes the value of the week that it is compared with."""

    def total(values: Array, fill: Array) -> Array:
        is_known = ~np.isnan(values[places])
        return np.where(is_known, values[places], fill[places]).sum() if is_known.mean() > 0.5 else np.array(np.nan)

    has_other = places & ~np.isnan(week.other_now + week.other_last)
    return _Week(
        week.now[places].sum(),
        week.last[places].sum(),
        total(week.before_last, week.last),
        total(week.before_drop, week.last),
        (total(week.neighbours[0], week.now), total(week.neighbours[1], week.now)),
        week.other_now[has_other].sum(),
        week.other_last[has_other].sum(),
    )


def _limit(week: _Week, *, other_moved_too: Array) -> Array:
    """Without another measure to ask, a level is borne out by a second week like it."""
    has_other = week.other_last >= FEWEST_CASES
    is_contradicted = has_other & ~np.isnan(week.other_now) & ~other_moved_too
    distance = abs(np.log(_ratio(week.now, week.last)))
    lasts = [
        abs(np.log(_ratio(neighbour, week.last))) > distance - np.log(MARKED_CHANGE) for neighbour in week.neighbours
    ]
    return np.select([is_contradicted, lasts[0] | lasts[1]], [LIMIT_IF_CONTRADICTED, LIMIT_IF_BORNE_OUT], LIMIT)


def _is_jump(week: _Week, expected: Array) -> Array:
    other_rose = _ratio(week.other_now, week.other_last) > MARKED_CHANGE
    limit = np.where(other_rose, LIMIT_IF_BORNE_OUT, _limit(week, other_moved_too=other_rose))
    # Even a single case can be multiplied by a hundred.
    limit = np.where(week.last >= FEWEST_CASES, limit, np.maximum(limit, 3 * LIMIT))
    return (week.last > 0) & (_ratio(week.now, expected) > limit)


def _is_collapse(week: _Week) -> Array:
    """Another measure that falls as far proves nothing: no epidemic ends in a week, and feeds fail together."""
    other_fell = _ratio(week.other_last, week.other_now) > MARKED_CHANGE
    return _ratio(np.fmin(week.last, week.before_last), week.now) > _limit(week, other_moved_too=other_fell)


def _spoiled_total(now: Array, expected: Array, jumps: Array, panel: Panel, index: int) -> Array:
    """(location,): true for each total, of places or of strata, that has risen by about what its masked parts add."""
    spoiled = np.zeros(len(now), bool)
    is_count = panel.problem.targets[index].unit == "count"
    for whole, parts in panel.nesting.wholes if jumps.any() else ():
        if jumps[whole] or not (masked := [part for part in parts if jumps[part]]):
            continue
        weights = panel.one_case[index] / panel.one_case[index, whole]
        weights = weights if is_count else weights * panel.population / panel.population[whole]
        excess, surprise = (weights * (now - expected))[masked].sum(), now[whole] - expected[whole]
        spoiled[whole] |= excess > SHARE_OF_TOTAL * expected[whole] and surprise > excess / 2
    return spoiled


def implausible_drops(panel: Panel) -> Array:
    """(week, signal, location): targets' newest weeks far below both weeks before, while most locations' are not."""
    drops = np.zeros(panel.values.shape, bool)
    for index, target in enumerate(panel.problem.targets):
        values = panel.values[: max(len(drops) - target.lag, 1), index]
        newest, before = values[-1], np.fmin.reduce(values[-3:-1], axis=0, initial=np.nan)
        change = np.ma.masked_invalid(newest / np.where(before > 0, before, np.nan))
        expected = before * (min(np.ma.median(change), 1) if change.count() else 1)
        can_be_judged = expected > CASES_TO_JUDGE_A_DROP * panel.one_case[index]
        drops[len(values) - 1, index] = can_be_judged & (newest < SMALLEST_SHARE_REPORTED * expected)
    return drops
