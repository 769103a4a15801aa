"""E. Inputs other than those published, for comparison with studies that used them. All involve hindsight."""

from dataclasses import replace

import numpy as np

from chromantis_models.core.panel import Array, Panel
from chromantis_models.engine.streams import Streams
from chromantis_models.revisions.bank import build_bank
from chromantis_models.revisions.choices import ErrorChoices
from chromantis_models.revisions.histories import Finalized, WithErrors, draw_histories, final_windows


def finalized(published: Panel, final: Panel) -> Panel:
    """The published panel's weeks with their final values, and no reports."""
    values = final.between(published.weeks[0], published.last_week).values
    return replace(published, values=values, reports=np.full_like(published.reports, np.nan))


def reported(published: Panel, final: Panel) -> Panel:
    """The published panel, with final values for whatever was not archived."""
    return replace(published, values=np.where(published.observed, published.values, finalized(published, final).values))


def newest_cells(panel: Panel, published: Panel) -> tuple[int, int]:
    """Of each signal's newest week that its lag allows: the cells that were not published, and all cells."""
    lags = [signal.lag for signal in panel.problem.signals]
    shown, known = (final_windows(p)[-1, np.arange(len(lags)), :, lags] for p in (panel, published))
    return int((~np.isnan(shown) & (shown != known)).sum()), int((~np.isnan(shown)).sum())


class Prescribed:
    """Final values with artificial errors from one season's reporting process.

    A draw depends on the week, the signal and its number alone, so every recipe and seed meets the same ones.
    """

    def __init__(self, final: Panel, reference_season: str) -> None:
        self.final = final
        bank = build_bank(final, ErrorChoices(error_reference=reference_season), reference=final)
        self.histories = WithErrors(Finalized(final), bank, np.ones(final.values.shape[:2]))

    def __call__(self, published: Panel, draw: int) -> Panel:
        """The round's panel with that draw of errors in its newest weeks."""
        origin = np.array([self.final.weeks.index(published.last_week)])
        streams = Streams([f"{published.last_week}/{draw}"], "prescribed")
        window: Array = draw_histories(self.histories, self.final, origin, streams)[0, 0]
        return finalized(published, self.final).with_newest_weeks(window)
