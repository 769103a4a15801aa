"""Several columns of a frame as one number for each row, which is far quicker to sort and to compare."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from chromantis_models.core.panel import Array


def row_keys(rows: pd.DataFrame, columns: Sequence[str]) -> Array:
    """Numbers that are in the order of those columns, and equal only where all of them are. Missing cells go last."""
    keys, span = np.zeros(len(rows), np.int64), 1
    for name in columns:
        column = rows[name]
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes, count = column.cat.codes.to_numpy(), len(column.cat.categories)
        else:
            codes, distinct = pd.factorize(column, sort=True)
            count = len(distinct)
        if span * (count + 1) > np.iinfo(np.int64).max:
            keys, span = np.unique(keys, return_inverse=True)[1], len(rows)
        keys *= count + 1
        keys += np.where(codes < 0, np.int64(count), codes) if (codes < 0).any() else codes
        span *= count + 1
    return keys


def are_repeated(rows: pd.DataFrame, columns: Sequence[str]) -> Array:
    """True for each row that has the same cells in those columns as another."""
    keys = row_keys(rows, columns)
    if (keys[1:] > keys[:-1]).all():
        return np.zeros(len(keys), bool)
    return pd.Series(keys).duplicated(keep=False).to_numpy()
