"""Arrays over labelled axes, as frames."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from chromantis_models.core.panel import Array


def grid_frame(axes: Mapping[str, Sequence[Any]], **columns: Array) -> pd.DataFrame:
    """A row for each combination of the axes' labels. Each of the `columns` broadcasts over the axes."""
    shape = [len(labels) for labels in axes.values()]
    positions = np.indices(shape).reshape(len(shape), -1)
    labels = {name: pd.Series(own).array.take(at) for (name, own), at in zip(axes.items(), positions, strict=True)}
    return pd.DataFrame(labels | {name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()})
