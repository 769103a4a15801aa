"""Reading anyone's hub files into our names for rounds, horizons and places."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd

from chromantis_assets.formats.places import Places
from chromantis_assets.formats.tables import UnreadableTable
from chromantis_assets.hubs.rounds import Calendar
from chromantis_assets.sources.forecasts import read_forecast
from chromantis_assets.sources.table_files import read_within_limit, reading, unzipped

FILE_NAME = r"(\d{4}-\d\d-\d\d)-(.+)"  # of a hub file, without its suffix: the round's day and the model


class HubFileReader:
    """Knows the dialects of a home's hubs. Once made, it asks the archive nothing, so any thread may use it."""

    def __init__(self, calendar: Calendar) -> None:
        self.problem = calendar.problem
        self.dialects = {hub: history.dialect for hub, history in calendar.histories.items()}
        self.places = Places(self.problem, takes_any=any(hub.has_other_locations for hub in calendar.hubs.values()))

    def read(self, file: Path, *, with_samples: bool = False) -> pd.DataFrame:
        """The file's rows, by default without its samples, in the dialect of the hub whose targets it has."""
        with reading(file, "Correct the file, or move it out of the folder"):
            content = unzipped(read_within_limit(file))
            read = partial(
                read_forecast, content, file, self.problem, self.places, checks_ends=True, with_samples=with_samples
            )
            for hub, dialect in self.dialects.items():
                if not dialect.is_plain:
                    with suppress(UnreadableTable):
                        rows = read(dialect)
                        if rows["target"].isin([own.name for own in self.problem.targets if own.hub == hub]).any():
                            return rows
            plainest = max(self.dialects.values(), key=lambda dialect: dialect.is_plain)
            return read(plainest)
