"""Sample paths of counts in which strata add up to their totals, and places to their nation."""

import numpy as np

from chromantis_models.core.panel import Array, Panel

# Parts that miss more of their total than this in the data are not all of its parts. Some cases have no known stratum.
LARGEST_SHORTFALL_OF_STRATA, LARGEST_SHORTFALL_OF_PLACES = 0.1, 0.03


def adding_up(paths: Array, observed: Panel) -> Array:
    """Whole counts (target, location, horizon, sample) in which every total is the sum of its parts in each sample.

    A total keeps its own values, in the order of its parts' sums, and the parts are scaled to them. A subtotal is then
    its parts' sum. Left alone are other units, totals with a part that is not forecast, and those that the `observed`
    parts do not add up to.
    """
    paths, nesting = paths.copy(), observed.nesting
    finest = {whole: nesting.finest_parts(whole) for whole, _ in nesting.wholes}
    # Where a nation is not made up of every stratum of every place, it may still be of its own strata.
    sums = [pair for own in (finest, nesting.sums) for pair in sorted(own.items(), key=lambda pair: -len(pair[1]))]
    for target in np.flatnonzero([target.unit == "count" for target in observed.problem.targets]):
        own, values, settled = paths[target], observed.values[:, target], set[int]()
        for whole, parts in sums:
            is_of_strata = parts == nesting.sums.get(whole)
            shortfall = LARGEST_SHORTFALL_OF_STRATA if is_of_strata else LARGEST_SHORTFALL_OF_PLACES
            is_open = whole not in settled and not np.isnan(own[[whole, *parts]]).any()
            if not (is_open and _add_up(values[:, parts], values[:, whole], shortfall)):
                continue
            if settled.isdisjoint(parts):
                ranks = own[parts].sum(0).argsort(-1, kind="stable").argsort(-1)
                own[parts] = _shared_out(np.take_along_axis(np.sort(own[whole]), ranks, -1), own[parts])
            own[whole] = own[parts].sum(0)
            settled |= {whole, *parts}
    return paths


def _add_up(parts: Array, total: Array, shortfall: float) -> bool:
    """Over the weeks in which all are known. `parts` is (week, part)."""
    gaps = parts.sum(1) - total
    return bool(abs(np.nansum(gaps)) < shortfall * total[~np.isnan(gaps)].sum())


def _shared_out(totals: Array, parts: Array) -> Array:
    """Whole numbers in about the proportions of `parts`, (part, horizon, sample), that add up to `totals`."""
    usual = parts.mean(-1, keepdims=True) + 1e-9
    weights = np.where(parts.sum(0) > 0, parts, usual)
    exact = totals * weights / weights.sum(0)
    whole = np.floor(exact)
    by_remainder = (whole - exact).argsort(0, kind="stable").argsort(0)
    return whole + (by_remainder < (totals - whole.sum(0)).round())
