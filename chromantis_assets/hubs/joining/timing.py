"""When a hub's weeks end and its rounds close, by the evidence of its files where tasks.json is silent or wrong."""

import io
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from pathlib import PurePosixPath
from statistics import median_low

import pandas as pd

from chromantis_assets.formats.dialects import END_COLUMNS, Dialect
from chromantis_assets.hubs.hub import Hub
from chromantis_assets.hubs.reading import FILE_NAME
from chromantis_assets.sources.git import FileVersion

USUAL_DAYS_BEFORE = Hub.model_fields["closes_days_before"].default
DAYS_THAT_CONTRADICT = 3  # between the day on which most files had arrived and the configured end of the window
FEWEST_FILES = 4


def horizon_zero_days(tables: Iterable[tuple[str, bytes]], round_column: str) -> int | None:
    """The days from a round's date to the end of its horizon 0, by the first calendar or forecast that shows them."""
    for path, content in tables:
        with suppress(ValueError, OSError, KeyError, StopIteration):
            rows = (pd.read_parquet if path.endswith(".parquet") else pd.read_csv)(io.BytesIO(content))
            end = next(name for name in END_COLUMNS if name in rows)
            days = (pd.to_datetime(rows[end]) - pd.to_datetime(rows[round_column])).dt.days - 7 * rows["horizon"]
            return int(days.dropna().mode()[0])
    return None


def days_before_saturday(submissions: Sequence[FileVersion], hub: Hub, dialect: Dialect) -> list[int]:
    """For each of the teams' files, the days from its first commit to our Saturday of its round, in order."""
    days = []
    for version in {version.path: version for version in reversed(submissions)}.values():
        if named := re.fullmatch(FILE_NAME, PurePosixPath(version.path).stem):
            with suppress(ValueError):
                saturday = date.fromisoformat(named[1]) - dialect.round_shift
                days.append((saturday - hub.day_of(version.committed_at)).days)
    return sorted(own for own in days if -7 <= own <= 13)  # the others were added long after, or moved


def true_days_before(configured: int, arrivals: Sequence[int], dialect: Dialect) -> int | None:
    """The days before our Saturday on which rounds close, if `submissions_due` cannot be believed.

    A deadline that is taken too late shows a backtest releases that no team had. Files are often merged on the day
    after the deadline, so the earlier ones tell.
    """
    if len(arrivals) < FEWEST_FILES:
        # No hub takes a forecast for the week that is named by its round once that week is over.
        return USUAL_DAYS_BEFORE if configured < (-6 if dialect.horizon_shift else 0) else None
    if median_low(arrivals) - configured < DAYS_THAT_CONTRADICT:
        return None
    early = arrivals[len(arrivals) * 3 // 4]
    return USUAL_DAYS_BEFORE if early == USUAL_DAYS_BEFORE - 1 else early
