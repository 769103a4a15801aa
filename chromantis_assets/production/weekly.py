"""One round from start to end: choose the hubs and the release, forecast, fall back if need be, and publish."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path

from chromantis_assets.backtests.runner import StageRunner
from chromantis_assets.hubs.export import copy_hub_file
from chromantis_assets.hubs.team import metadata_path, metadata_text
from chromantis_assets.production.alerts import Alert, alert
from chromantis_assets.production.fitting import Blueprint, promoted_release
from chromantis_assets.production.overrides import overrides_for
from chromantis_assets.production.releases import Release, Releases
from chromantis_assets.production.reproduction import reproduce
from chromantis_assets.production.roster import file_formats, roster
from chromantis_assets.production.submissions import Record, Submission, round_folder
from chromantis_assets.production.troubles import standing_troubles, troubles_in
from chromantis_assets.production.writing import Order, model_of, write_submission
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.files import atomic, write_text
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError, cause_of

log = logging.getLogger(__name__)
LAST_RUN_FILE = "last_run.txt"


class _Unchanged(Exception):
    """Abandons the folder of a version that would be like the one before it."""


@dataclass(frozen=True)
class Choices:
    """What the user asks of one run in place of the home's settings."""

    release: str | None = None  # by default, the current one
    recipe: str | None = None  # use a release of this recipe, fitting one if need be
    seeds: int | None = None  # for a release that has to be fitted
    file_format: str | None = None
    allow_stale: bool = False


class Week:
    """One round's production run. Making one checks the round, the data and the user's choices, and writes nothing."""

    def __init__(
        self, workspace: Workspace, reference_date: date, now: datetime, choices: Choices | None = None
    ) -> None:
        self.workspace, self.home, self.reference_date = workspace, workspace.home, reference_date
        self.choices = choices = choices or Choices()
        self.is_open = any(now <= found.deadline for found in workspace.calendar.require_listed(reference_date))
        hubs = roster(workspace, reference_date, allow_stale=choices.allow_stale)
        rounds, self._set_aside_hubs = hubs.rounds, hubs.set_aside
        formats = file_formats(rounds, choices.file_format or self.home.settings.production.file_format)
        if choices.release and choices.recipe:
            raise ChromantisError("A release already has its recipe. Give --release or --recipe, not both.")
        overrides = overrides_for(self.home, reference_date)
        self.order = Order(rounds, model_of(workspace), formats, overrides, hubs.skipped, now, tuple(hubs.unanswerable))
        if choices.release:
            Releases(self.home)[choices.release].require_old_enough(rounds[0])
        if choices.recipe:
            workspace.recipes.resolve(choices.recipe)

    def forecast(self, runner: StageRunner | None = None) -> Submission:
        """Store the round's files. Where the model fails, for one hub or for all, they are the baseline's.

        If no release can serve the round, the `runner` makes the fits of one.
        """
        if submission := self._replayed():
            return self._ran(submission)
        self._alert(*standing_troubles(self.workspace, self.reference_date, self.order.now))
        try:
            submission = self._store(self.order, self.release(runner))
        except Exception as error:
            log.debug("The model failed", exc_info=True)
            return self.fall_back(cause_of(error))
        record = submission.record
        self._alert(*troubles_in(record, self.workspace, self._set_aside_hubs))
        if failed := [found for found in self.order.rounds if found.hub in record.failed_hubs]:
            with suppress(ChromantisError):  # the hub takes no file of ours, as the alert has said
                self._stand_in(replace(self.order, rounds=failed), f"{record.skipped_hubs[failed[0].hub]}.")
        return self._ran(submission)

    def fall_back(self, because: str) -> Submission:
        """Store the baseline's files for every hub."""
        submission = self._stand_in(self.order, because)
        self._alert(*troubles_in(submission.record, self.workspace, self._set_aside_hubs))
        return self._ran(submission)

    def _stand_in(self, order: Order, because: str) -> Submission:
        submission = self._store(order, None, because)
        standing = Submission.by_hub(self.home, self.reference_date)
        kept = [hub for hub in submission.record.files if not standing[hub].record.is_fallback]
        replaced = [hub for hub in submission.record.files if hub not in kept]
        outcomes = [f"The baseline's files stand in for {', '.join(replaced)}."] if replaced else []
        outcomes += [f"An earlier run's files stay for {', '.join(kept)}."] if kept else []
        self._alert(Alert("fallback", f"The model gave no forecast. {' '.join(outcomes)} The cause: {because}"))
        return submission

    def _replayed(self) -> Submission | None:
        """A closed round that was forecast in time is replayed as it was, whatever has changed since."""
        versions = Submission.versions(self.home, self.reference_date)
        if self.is_open or self.choices != Choices() or not versions or not versions[-1].record.is_timely:
            return None
        made_at = self.order.rounds[0].host.spoken(versions[-1].record.made_at)
        log.info("The round is closed, so it is replayed as it was on %s", made_at)
        try:
            reproduce(self.home, versions[-1])
        except ChromantisError as error:
            log.warning("%s They are used as they are.", error)
        return versions[-1]

    def release(self, runner: StageRunner | None = None) -> Release:
        """The release that serves the round. If none can, the `runner` makes the fits of one."""
        releases, choices, first = Releases(self.home), self.choices, self.order.rounds[0]
        if choices.release:
            return releases[choices.release]
        if not choices.recipe and (release := promoted_release(releases, first)):
            return release
        recipe = choices.recipe and self.workspace.recipes.resolve(choices.recipe)
        return Blueprint(self.workspace, recipe, choices.seeds, runner).automatic_release(first)

    def _store(self, order: Order, release: Release | None, fallback_because: str | None = None) -> Submission:
        """A run that would change nothing adds no version."""
        versions = Submission.versions(self.home, self.reference_date)
        earlier = [version for version in versions if version.record.is_fallback == (release is None)][-1:]
        stamp = f"{order.now.astimezone(UTC):%Y%m%dT%H%M%S%fZ}-{release.name if release else 'fallback'}"
        folder = round_folder(self.home, self.reference_date) / stamp
        try:
            with atomic(folder) as temporary:
                record = write_submission(self.workspace, order, release, temporary, fallback_because)
                if earlier and _outcome(earlier[0].record) == _outcome(record):
                    raise _Unchanged
                for file in record.files.values():
                    file.compress_in(temporary)
        except _Unchanged:
            return earlier[0]
        return Submission(folder)

    def _ran(self, submission: Submission) -> Submission:
        write_text(submission.folder.parent / LAST_RUN_FILE, submission.folder.name)
        return submission

    def _alert(self, *alerts: Alert) -> None:
        """A replay of a closed round wakes nobody."""
        for kind, message in alerts if self.is_open else ():
            alert(self.home, kind, self.reference_date, message)


def _outcome(record: Record) -> object:
    of_data = record.overrides, record.accepted, record.set_aside
    return record.files, record.release, record.fallback_because, record.skipped_hubs, of_data


def last_run(home: Home, reference_date: date) -> Submission:
    """The submission of the round's last run, which need not be the one that stands."""
    pointer = round_folder(home, reference_date) / LAST_RUN_FILE
    versions = {version.folder.name: version for version in Submission.versions(home, reference_date)}
    name = pointer.read_text() if pointer.exists() else ""
    return versions.get(name) or Submission.of(home, reference_date)


def outbox(home: Home) -> Path:
    """The folder into which the automation publishes the hubs' files."""
    return home.paths.given(home.settings.production.out)


def publish(workspace: Workspace, submission: Submission, folder: Path) -> list[Path]:
    """Copy the files, validating each again, and add the metadata. A fallback never replaces the model's file.

    If something fails for one hub, the others are published before the error is raised.
    """
    record, home = submission.record, workspace.home
    standing = Submission.by_hub(home, record.reference_date)
    forecasts, metadata, fallbacks, faults = [], [], [], []
    for found in workspace.calendar.listed(record.reference_date):
        hub = found.hub
        if hub not in record.files and not (hub in record.failed_hubs and hub in standing):
            continue
        source = submission if hub in record.files and not record.is_fallback else standing[hub]
        try:
            copy_hub_file(source.content(hub), found, path := folder / source.record.files[hub].path)
            forecasts.append(path)
            if source.record.is_fallback:
                fallbacks.append(f"{hub}: {source.record.fallback_because}")
            if text := metadata_text(home, found, record.model):
                write_text(path := folder / hub / metadata_path(record.model), text)
                metadata.append(path)
        except ChromantisError as error:
            if hub in record.files:  # for a failed hub, the record says why an earlier file will not do either
                faults.append(str(error))
    marker = folder / f"FALLBACK-{record.reference_date}.txt"
    if fallbacks:
        write_text(marker, "\n".join(["These hubs' files hold the flat baseline, not the model.", *fallbacks, ""]))
    else:
        marker.unlink(missing_ok=True)
    if faults:
        raise ChromantisError(" ".join([*faults, f"The other files are in {folder}."] if forecasts else faults))
    return [*forecasts, *metadata]
