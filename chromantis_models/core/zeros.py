"""Telling the zeros that stand for missing reports from true ones."""

import numpy as np

from chromantis_models.core.nesting import NONE
from chromantis_models.core.panel import Array, Panel

# A zero is false where this many cases were to be expected: chance alone almost never gives it.
IMPLAUSIBLE_EXPECTED_CASES = 12
FALSE_ZEROS_OF_AN_OUTAGE, OUTAGE_WEEKS = 2, 26
# An epidemic is everywhere when this share of at least this many locations have cases.
SHARE_WITH_CASES, FEWEST_LOCATIONS = 0.8, 10


def false_zeros(panel: Panel) -> Array:
    """(week, signal, location): zeros far below what the nation and the last positive week lead one to expect.

    An outbreak elsewhere raises that expectation too. So a zero must also follow a sudden fall, or be contradicted.
    """
    nation, ratio_to_nation = _nation(panel)
    enough, is_contradicted = IMPLAUSIBLE_EXPECTED_CASES * panel.one_case, _is_contradicted(panel)
    is_false = np.zeros(panel.values.shape, bool)
    follows_cases, began_suddenly = np.zeros((2, *enough.shape), bool)
    for week, values in enumerate(panel.values):
        is_unexpected = (values == 0) & (ratio_to_nation * nation[week] > enough)
        began_suddenly = np.where(follows_cases, is_unexpected, began_suddenly)
        is_false[week] = is_unexpected & (began_suddenly | is_contradicted[week])
        follows_cases = (values > 0) | (follows_cases & np.isnan(values))
        np.divide(values, nation[week], out=ratio_to_nation, where=(values > 0) & (nation[week] > 0))
    return is_false | _outage(panel, nation, is_false, is_contradicted)


def _is_contradicted(panel: Panel) -> Array:
    """(week, signal, location): the pathogen's other measures have cases there, or nearly every location has."""
    has_cases, reporting = panel.values > 0, panel.observed.sum(axis=-1, keepdims=True)
    everywhere = (reporting >= FEWEST_LOCATIONS) & (
        has_cases.sum(axis=-1, keepdims=True) >= SHARE_WITH_CASES * reporting
    )
    pathogens = np.array([signal.pathogen for signal in panel.problem.signals])
    in_any_measure = np.stack([has_cases[:, pathogens == pathogen].any(axis=1) for pathogen in pathogens], axis=1)
    return everywhere | in_any_measure


def _nation(panel: Panel) -> tuple[Array, Array]:
    """Its values (week, signal, location), and each (signal, location)'s ratio to them by population alone.

    A series' nation is its own stratum of the place that it lies within. Without one, those that reported stand for it.
    """
    parent, population = panel.nesting.parent, panel.population
    is_count = np.array([[signal.unit == "count"] for signal in panel.problem.signals])
    whole = np.where(parent == NONE, np.arange(len(parent)), parent)
    nation, share = panel.values[..., whole], population / population[whole]
    is_orphan = (parent == NONE) & ~np.array(panel.problem.is_national)
    for series in panel.nesting.by_stratum:
        if len(own := series[is_orphan[series]]):
            share[own] = population[own] / population[own].sum()
            total = np.nansum(panel.values[..., own] * np.where(is_count, 1, share[own]), -1, keepdims=True)
            covered = (panel.observed[..., own] * share[own]).sum(-1, keepdims=True)
            nation[..., own] = total / np.where(covered > 0, covered, np.nan)
    return nation, np.where(is_count, share, 1.0)


def _outage(panel: Panel, nation: Array, is_false: Array, is_contradicted: Array) -> Array:
    """The whole of a run of zeros that is still going on and is in part false.

    Its first zeros looked believable, and a forecast would start from them. The last positive week may have been
    low by chance, so half the location's usual ratio to the nation serves as an expectation too.
    """
    values = panel.values
    both = (values > 0) & (nation > 0)
    usual = np.where(both, values, 0).sum(axis=0) / np.maximum(np.where(both, nation, 0).sum(axis=0), panel.resolution)
    is_unusual = is_contradicted & (usual / 2 * nation > IMPLAUSIBLE_EXPECTED_CASES * panel.one_case)
    ongoing = (values == 0) & np.logical_and.accumulate(~(values[::-1] > 0))[::-1]
    is_outage = (ongoing & (is_false | is_unusual)).sum(axis=0) >= FALSE_ZEROS_OF_AN_OUTAGE
    ongoing[:-OUTAGE_WEEKS] = False
    keeps_a_history = (panel.observed & ~ongoing & ~is_false).any(axis=0)
    return ongoing & is_outage & keeps_a_history
