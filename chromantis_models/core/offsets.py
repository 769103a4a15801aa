"""What is added to a value before its log is taken, so that a few cases more or less count for little."""

import numpy as np

from chromantis_models.core.panel import Array, Panel

COUNT_OFFSET_PER_MILLION = 0.5
PROPORTION_OFFSET, RATE_OFFSET = 3e-4, 0.1


def log_offsets(panel: Panel) -> Array:
    """The offset of each (signal, location), in the signal's published unit."""
    units = np.array([[signal.unit] for signal in panel.problem.signals])
    count_offset = 1 + COUNT_OFFSET_PER_MILLION * panel.population / 1e6
    offsets = np.select([units == "count", units == "rate"], [count_offset, RATE_OFFSET], PROPORTION_OFFSET)
    is_local = panel.nesting.is_local
    return np.where(is_local, np.maximum(offsets, panel.one_case), offsets) if is_local.any() else offsets
