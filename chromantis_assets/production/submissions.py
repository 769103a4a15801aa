"""The stored production forecasts of a home. Reading them needs neither torch nor Dagster.

    for submission in Submission.all(home):                 # one for each round, oldest first
        record = submission.record                          # release, freshness, masks, overrides, corrections
        rows = submission.rows()                            # every hub's rows, without the samples
        content = submission.content("flusight")            # the file's bytes as they were written
    submission = Submission.of(home, date(2026, 1, 10))     # raises ChromantisError if there is none

Each run that changes something adds a folder, `submissions/<reference date>/<time>/`, which never changes again.
The Dagster asset `production_forecast`, partitioned by reference date, writes them.
"""

import gzip
import hashlib
import zlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

import pandas as pd
from pydantic import AwareDatetime, Field, ValidationError, ValidationInfo, field_validator

from chromantis_assets.storage.home import Home
from chromantis_assets.storage.integrity import has_whole_format
from chromantis_assets.storage.overrides import Acceptance, Override
from chromantis_models.core.config import Config
from chromantis_models.core.exceptions import ChromantisError

RECORD_FILE, ROWS_FILE = "record.json", "rows.parquet"
GZIP_LEVEL = 4


class Freshness(Config):
    """How far one target's data reached by the deadline."""

    target: str
    newest_week: date | None
    weeks_behind: int | None  # 0 when it has the newest week that its lag allows; None without any data
    late_locations: dict[str, date | None]  # those that end before `newest_week`, with their own newest week


class MaskedCell(Config):
    """A recent published value that the model was not shown."""

    target: str
    location: str
    week: date
    value: float
    reason: str  # the screen's, such as "false zero"; or "override: " and the user's
    is_excluded: bool = Field(False, exclude=True)  # by the user; a record works it out from its overrides


class SetAside(Config):
    """What the screen took out of a source's newest release of a target."""

    target: str
    source: str
    release: str
    released_at: AwareDatetime
    reason: str
    cells: int | None  # None when it is the whole release
    newest_week: date | None  # of those cells
    can_be_accepted: bool


class CorrectedWeek(Config):
    """What the correction model expects a newest report to become."""

    target: str
    location: str
    week: date
    reported: float
    corrected: float  # the median
    low: float  # with `high`, the 90% interval
    high: float


class DataRelease(Config):
    """The newest release of one signal from one source by the deadline."""

    source: str
    signal: str
    release: str
    released_at: AwareDatetime


class HubFile(Config):
    """One hub's file in a submission, with the deadline that it was made for."""

    path: str  # within the submission's folder, and within any folder that it is published to
    sha256: str
    deadline: AwareDatetime

    def stored_in(self, folder: Path) -> Path:
        """Where a submission's folder has it: a CSV file is gzipped, unless version 0.4 or earlier stored it."""
        packed = folder / f"{self.path}.gz"
        return packed if packed.exists() else folder / self.path

    def compress_in(self, folder: Path) -> None:
        """Gzip it in a folder that is still being written, which leaves a tenth. Parquet is small as it is."""
        if (plain := folder / self.path).suffix == ".csv":
            (folder / f"{self.path}.gz").write_bytes(gzip.compress(plain.read_bytes(), GZIP_LEVEL, mtime=0))
            plain.unlink()

    def content_in(self, folder: Path) -> bytes | None:
        """Its bytes as they were written. None if they are gone from the submission's folder, or changed."""
        with suppress(FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error):
            path = self.stored_in(folder)
            content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            return content if hashlib.sha256(content).hexdigest() == self.sha256 else None
        return None


class Record(Config):
    """A submission's `record.json`: its files, what they were made from, and the state of the data."""

    reference_date: date
    made_at: AwareDatetime
    model: str  # team-model
    release: str | None  # None for a fallback
    fallback_because: str | None = None  # set when the files hold the baseline's forecast
    files: dict[str, HubFile]  # by hub
    skipped_hubs: dict[str, str] = Field(default_factory=dict)  # hub -> why it has no file
    failed_hubs: tuple[str, ...] = ()  # those of them that had data, and whose file could not be written
    omitted: dict[str, dict[str, str]] = Field(default_factory=dict)  # target -> location -> why it has no forecast
    freshness: tuple[Freshness, ...] = ()
    overrides: tuple[Override, ...] = ()  # before `masked`, whose validator reads them
    masked: tuple[MaskedCell, ...] = ()
    set_aside: tuple[SetAside, ...] = ()
    accepted: tuple[Acceptance, ...] = ()
    corrections: tuple[CorrectedWeek, ...] = ()
    unknown_revisions: tuple[str, ...] = ()  # signals with too few releases to show how they are revised
    absent_members: tuple[str, ...] = ()  # of the mixture: they gave no forecast, so the others share their weight
    notes: tuple[str, ...] = ()
    data_releases: tuple[DataRelease, ...] = ()
    batches: tuple[str, ...] = ()  # of the warehouse, so that a reproduction sees no later ingest
    allow_stale: bool = False
    method_hash: str = ""

    @field_validator("masked")
    @classmethod
    def _mark_the_excluded(cls, cells: tuple[MaskedCell, ...], info: ValidationInfo) -> tuple[MaskedCell, ...]:
        def is_excluded(cell: MaskedCell) -> bool:
            return any(entry.covers(cell.target, cell.location, cell.week) for entry in info.data.get("overrides", ()))

        return tuple(cell.model_copy(update={"is_excluded": is_excluded(cell)}) for cell in cells)

    def excludes(self, target: str, location: str) -> bool:
        """Whether the user took that whole series out of the files."""
        return any(entry.covers(target, location) for entry in self.overrides)

    @property
    def is_fallback(self) -> bool:
        """Whether the files hold the baseline's forecast in place of the model's."""
        return self.fallback_because is not None

    def lost_a_release(self, target: str) -> bool:
        """Whether the target's newest release was set aside whole. Its data then ends early, without being late."""
        return any(one.target == target and one.cells is None for one in self.set_aside)

    @property
    def is_timely(self) -> bool:
        """Whether it was made while some hub's round was open, which a replay is not."""
        return any(self.made_at <= file.deadline for file in self.files.values())


@dataclass(frozen=True)
class Submission:
    """One stored version of a round's forecast: a folder with its files and their record."""

    folder: Path

    @classmethod
    def all(cls, home: Home) -> list["Submission"]:
        """The submission that stands for each round that has one, oldest first."""
        return [cls.of(home, day) for day in submitted_rounds(home)]

    @classmethod
    def of(cls, home: Home, reference_date: date) -> "Submission":
        """The submission that stands for a round. Raises if the round was never forecast."""
        if versions := cls.versions(home, reference_date):
            return versions[-1]
        raise ChromantisError(
            f"There is no forecast of the round {reference_date}. Run `chromantis forecast --round {reference_date}`."
        )

    @classmethod
    def versions(cls, home: Home, reference_date: date) -> list["Submission"]:
        """A round's submissions, the standing one last: timely over replayed, model over baseline, then newest."""
        found = map(cls, _recorded(home, str(reference_date)))
        return sorted(found, key=lambda one: (one.record.is_timely, not one.record.is_fallback, one.record.made_at))

    @classmethod
    def by_hub(cls, home: Home, reference_date: date) -> dict[str, "Submission"]:
        """The standing submission among those that have a file for the hub."""
        return {hub: version for version in cls.versions(home, reference_date) for hub in version.record.files}

    @cached_property
    def record(self) -> Record:
        """The folder's record. Raises if it is damaged."""
        try:
            return Record.model_validate_json((self.folder / RECORD_FILE).read_bytes())
        except (ValidationError, FileNotFoundError):
            raise ChromantisError(f"{self.folder} is damaged. Restore it, or move it out of the home.") from None

    def file(self, hub: str) -> Path:
        """Where a hub's file is stored, which may be gzipped."""
        return self.record.files[hub].stored_in(self.folder)

    def content(self, hub: str) -> bytes:
        """The bytes of a hub's file, once they are checked against the record's hash."""
        if (content := self.record.files[hub].content_in(self.folder)) is None:
            raise ChromantisError(f"{self.file(hub)} is not as it was written. Restore it, or move {self.folder} away.")
        return content

    def rows(self) -> pd.DataFrame:
        """All hubs' rows without the samples. Peak targets have no horizon and no target_end_date."""
        if not has_whole_format(self.folder / ROWS_FILE):
            raise ChromantisError(f"{self.folder / ROWS_FILE} is damaged. Restore it, or move its folder away.")
        return pd.read_parquet(self.folder / ROWS_FILE)


def round_folder(home: Home, reference_date: date) -> Path:
    """The folder that holds all versions of a round's submission."""
    return home.paths.submissions / str(reference_date)


def submitted_rounds(home: Home) -> list[date]:
    """The reference dates that have a submission, oldest first."""
    return sorted({date.fromisoformat(folder.parent.name) for folder in _recorded(home, "????-??-??")})


def version_folders(home: Home, day: str = "*") -> list[Path]:
    """The submissions' folders, of the rounds that match `day`, without those still being written."""
    return sorted(home.paths.submissions.glob(f"{day}/[0-9]*/"))


def _recorded(home: Home, day: str) -> list[Path]:
    return [folder for folder in version_folders(home, day) if (folder / RECORD_FILE).exists()]
