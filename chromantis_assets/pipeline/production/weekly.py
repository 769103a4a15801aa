"""One round from start to end: choose the hubs and the release, forecast, fall back if need be, and publish."""

import logging
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

from chromantis_assets.clock import spoken
from chromantis_assets.files import atomic, write_text
from chromantis_assets.home import Home
from chromantis_assets.hubs.compatibility import require_answerable
from chromantis_assets.hubs.export import copy_hub_file
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.team import metadata_path, metadata_text
from chromantis_assets.pipeline.production.alerts import alert
from chromantis_assets.pipeline.production.data_state import freshness
from chromantis_assets.pipeline.production.fitting import Blueprint, promoted_release
from chromantis_assets.pipeline.production.overrides import overrides_for
from chromantis_assets.pipeline.production.releases import Release, Releases
from chromantis_assets.pipeline.production.reproduction import reproduce
from chromantis_assets.pipeline.production.submissions import Record, Submission, round_folder
from chromantis_assets.pipeline.production.writing import Order, model_of, write_submission
from chromantis_assets.pipeline.workspace import Workspace
from chromantis_models.exceptions import ChromantisError
from chromantis_models.weeks import WEEK

log = logging.getLogger(__name__)
LAST_RUN_FILE = "last_run.txt"


class StaleData(ChromantisError):
    pass


class _Unchanged(Exception):
    pass


@dataclass(frozen=True)
class Choices:
    release: str | None = None  # by default, the current one
    recipe: str | None = None  # use a release of this recipe, fitting one if need be
    seeds: int | None = None  # for a release that has to be fitted
    file_format: str | None = None
    allow_stale: bool = False


class Week:
    """Construction checks the round, the data and the user's files and choices, and writes nothing."""

    def __init__(
        self, workspace: Workspace, reference_date: date, now: datetime, choices: Choices | None = None
    ) -> None:
        self.workspace, self.home, self.reference_date = workspace, workspace.home, reference_date
        self.choices = choices = choices or Choices()
        listed = workspace.calendar.require_listed(reference_date)
        self.is_open = any(now <= found.deadline for found in listed)
        rounds, skipped = self._rounds_with_data(listed)
        file_format = choices.file_format or self.home.settings.production.file_format
        if refusing := [found for found in rounds if file_format not in found.file_formats]:
            raise ChromantisError(
                f"The {refusing[0].hub} hub takes {' or '.join(refusing[0].file_formats)}, not {file_format}."
            )
        if choices.release and choices.recipe:
            raise ChromantisError("A release already has its recipe. Give --release or --recipe, not both.")
        overrides = overrides_for(self.home, reference_date)
        self.order = Order(rounds, model_of(workspace), file_format, overrides, skipped, now)
        if choices.release:
            Releases(self.home)[choices.release].require_old_enough(rounds[0])
        if choices.recipe:
            workspace.recipes.resolve(choices.recipe)

    def _rounds_with_data(self, listed: list[Round]) -> tuple[list[Round], dict[str, str]]:
        skipped = dict.fromkeys(self.workspace.problem.hubs, "its configuration does not list the round yet")
        rounds = []
        for found in sorted(listed, key=lambda found: found.deadline):
            require_answerable(found, self.workspace.problem)
            states = list(freshness(self.workspace.archive, found))
            weeks = [one.newest_week for one in states if one.newest_week]
            if any(one.weeks_behind == 0 for one in states) or (weeks and self.choices.allow_stale):
                rounds.append(found)
                del skipped[found.hub]
            else:
                skipped[found.hub] = f"its data is stale, ending {max(weeks)}" if weeks else "it has no data"
        if not rounds:
            ends = "; ".join(f"{hub}: {why}" for hub, why in skipped.items())
            lag = min(target.lag for target in self.workspace.problem.targets)
            raise StaleData(
                f"There was no release for the round {self.reference_date} by {spoken(listed[0].deadline)}, so it is "
                f"skipped: it needs the week of {listed[0].origin - lag * WEEK} ({ends}). Wait and run `chromantis "
                "ingest`, or pass --allow-stale to forecast from the older weeks. If the data always comes this "
                "late, give the target a `lag` in problem.toml."
            )
        return rounds, skipped

    def forecast(self) -> Submission:
        """If the model fails, the baseline's files are stored instead."""
        if submission := self._replayed():
            return self._ran(submission)
        try:
            submission = self._store(self._release())
        except Exception as error:
            log.debug("The model failed", exc_info=True)
            return self.fall_back(
                str(error) if isinstance(error, ChromantisError) else f"{type(error).__name__}: {error}"
            )
        self._alert_about_data(submission.record)
        return self._ran(submission)

    def fall_back(self, because: str) -> Submission:
        submission = self._store(None, because)
        standing = Submission.by_hub(self.home, self.reference_date)
        kept = [hub for hub, own in standing.items() if not own.record.is_fallback]
        replaced = [hub for hub in submission.record.files if hub not in kept]
        outcomes = [f"The baseline's files stand in for {', '.join(replaced)}."] * bool(replaced)
        outcomes += [f"An earlier run's files stay for {', '.join(kept)}."] * bool(kept)
        self._alert("fallback", f"The model gave no forecast. {' '.join(outcomes)} The cause: {because}")
        return self._ran(submission)

    def _replayed(self) -> Submission | None:
        """A closed round that was forecast in time is replayed as it was, whatever has changed since."""
        versions = Submission.versions(self.home, self.reference_date)
        if self.is_open or self.choices != Choices() or not versions or not versions[-1].record.is_timely:
            return None
        log.info("The round is closed, so it is replayed as it was on %s", spoken(versions[-1].record.made_at))
        try:
            reproduce(self.home, versions[-1])
        except ChromantisError as error:
            log.warning("%s They are used as they are.", error)
        return versions[-1]

    def _release(self) -> Release:
        releases, choices, first = Releases(self.home), self.choices, self.order.rounds[0]
        if choices.release:
            return releases[choices.release]
        if not choices.recipe and (release := promoted_release(releases, first)):
            return release
        recipe = choices.recipe and self.workspace.recipes.resolve(choices.recipe)
        return Blueprint(self.workspace, recipe, choices.seeds).automatic_release(first)

    def _store(self, release: Release | None, fallback_because: str | None = None) -> Submission:
        """A run that would change nothing adds no version."""
        earlier = Submission.versions(self.home, self.reference_date)[-1:]
        stamp = f"{self.order.now.astimezone(UTC):%Y%m%dT%H%M%S%fZ}-{release.name if release else 'fallback'}"
        folder = round_folder(self.home, self.reference_date) / stamp
        try:
            with atomic(folder) as temporary:
                record = write_submission(self.workspace, self.order, release, temporary, fallback_because)
                if earlier and _outcome(earlier[0].record) == _outcome(record):
                    raise _Unchanged
        except _Unchanged:
            return earlier[0]
        return Submission(folder)

    def _ran(self, submission: Submission) -> Submission:
        write_text(submission.folder.parent / LAST_RUN_FILE, submission.folder.name)
        return submission

    def _alert_about_data(self, record: Record) -> None:
        listed = [found.hub for found in self.workspace.calendar.listed(self.reference_date)]
        faults = [f"There is no file for {hub}: {why}." for hub, why in record.skipped_hubs.items() if hub in listed]
        faults += [
            f"{one.target} ends {one.newest_week}; the gap is masked." for one in record.freshness if one.weeks_behind
        ]
        if faults:
            self._alert("stale", " ".join(faults))

    def _alert(self, kind: str, message: str) -> None:
        """A replay of a closed round wakes nobody."""
        if self.is_open:
            alert(self.home, kind, self.reference_date, message)


def _outcome(record: Record) -> object:
    return record.files, record.release, record.overrides, record.fallback_because, record.skipped_hubs


def last_run(home: Home, reference_date: date) -> Submission:
    pointer = round_folder(home, reference_date) / LAST_RUN_FILE
    versions = {version.folder.name: version for version in Submission.versions(home, reference_date)}
    return (pointer.exists() and versions.get(pointer.read_text())) or Submission.of(home, reference_date)


def outbox(home: Home) -> Path:
    return home.path / home.settings.production.out.expanduser()


def publish(workspace: Workspace, submission: Submission, folder: Path) -> list[Path]:
    """Copy the files, validating each again, and add the metadata. A fallback never replaces the model's file."""
    record, home = submission.record, workspace.home
    standing = Submission.by_hub(home, record.reference_date)
    rounds = [found for found in workspace.calendar.listed(record.reference_date) if found.hub in record.files]
    paths, fallbacks = [], []
    for found in rounds:
        source = standing[found.hub] if record.is_fallback else submission
        paths.append(folder / source.record.files[found.hub].path)
        copy_hub_file(source.file(found.hub), found, paths[-1])
        fallbacks += [f"{found.hub}: {source.record.fallback_because}"] * source.record.is_fallback
    marker = folder / f"FALLBACK-{record.reference_date}.txt"
    if fallbacks:
        write_text(marker, "\n".join(["These hubs' files hold the flat baseline, not the model.", *fallbacks, ""]))
    else:
        marker.unlink(missing_ok=True)
    for found in rounds:
        if text := metadata_text(home, found, record.model):
            paths.append(folder / found.hub / metadata_path(record.model))
            write_text(paths[-1], text)
    return paths
