"""Where each thing lies in a home. No other module spells these names."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

# The files that the user writes.
SETTINGS_FILE, PROBLEM_FILE, SOURCES_FILE = "chromantis.toml", "problem.toml", "sources.toml"
HUBS_FILE, DEADLINES_FILE = "hubs.toml", "deadlines.toml"
OVERRIDES_FILE, TEAM_FILE = "overrides.toml", "team.toml"

_stand_ins: ContextVar[tuple[tuple[Path, Path], ...]] = ContextVar("stand_ins", default=())


class Paths:
    """The files and folders of one home. None need exist."""

    def __init__(self, root: Path) -> None:
        self.root = root
        # The user's own.
        self.recipes = root / "recipes"
        self.families = root / "families"
        # What cannot be made again.
        self.warehouse = root / "warehouse"
        self.locations = self.warehouse / "locations.json"
        self.added_locations = self.warehouse / "added_locations.json"
        self.releases = root / "releases"
        self.submissions = root / "submissions"
        # Results, each named by what it was made from.
        self.derived = self.warehouse / "derived"
        self.models = root / "models"
        self.error_banks = self.models / "error_banks"
        self.histories = self.models / "histories"
        self.corrections = self.models / "corrections"
        self.fits = self.models / "fits"
        self.forecasts = root / "forecasts"
        self.scores = root / "scores"
        # Which of those results each key and study had last.
        self.ensembles = root / "ensembles"
        self.backtests = root / "backtests"
        self.studies = root / "studies"
        # Outputs, unless the user names another place.
        self.catalog = root / "warehouse.duckdb"
        self.hub_files = root / "hub_files"
        self.report = root / "report"
        # Working state.
        self.git_copies = root / "cache" / "git"
        self.pictures = root / "cache" / "pictures"
        self.dagster = root / "dagster"
        self.sent_alerts = root / "alerts"
        self.last_good = root / "last_good"
        self.report_lock = root / "report.lock"
        self.use_lock = root / "in_use.lock"

    def own(self, name: str) -> Path:
        """One of the files that the user writes, such as TEAM_FILE."""
        return self.root / name

    def to_read(self, name: str) -> Path:
        """Where to read one of the user's files: in the home, unless another stands in for it."""
        return dict(_stand_ins.get()).get(self.own(name), self.own(name))

    @contextmanager
    def standing_in(self, name: str, other: Path) -> Iterator[None]:
        """Within this, every reader of this home gets `other` in place of the user's file `name`."""
        token = _stand_ins.set((*_stand_ins.get(), (self.own(name), other)))
        try:
            yield
        finally:
            _stand_ins.reset(token)

    def given(self, path: str | Path) -> Path:
        """A path from a settings file or a record, which is relative to the home unless it is absolute."""
        return self.root / Path(path).expanduser()
