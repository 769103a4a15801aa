"""Writing one round's validated files and their record into a folder."""

import logging
import shutil
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as parquet
import tomlkit

from chromantis_assets.hubs.export import rows_for, write_hub_file
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.targets import Outlook, all_rows
from chromantis_assets.hubs.validation.findings import Finding
from chromantis_assets.hubs.validation.plausibility import expected_ranges
from chromantis_assets.hubs.validation.submission import check_window, is_open
from chromantis_assets.production import data_state
from chromantis_assets.production.fitting import age_note
from chromantis_assets.production.outlooks import Outlooks
from chromantis_assets.production.releases import Release
from chromantis_assets.production.submissions import RECORD_FILE, ROWS_FILE, HubFile, Record
from chromantis_assets.stages.names import model_code_digest
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.integrity import sha256
from chromantis_assets.storage.overrides import Override
from chromantis_assets.storage.paths import DEADLINES_FILE, HUBS_FILE, OVERRIDES_FILE, PROBLEM_FILE
from chromantis_models.core.exceptions import ChromantisError, cause_of
from chromantis_models.core.weeks import season_of

log = logging.getLogger(__name__)
SETTINGS_FOLDER = "settings"


@dataclass(frozen=True)
class Order:
    """All that decides a submission's files, besides the data and the release."""

    rounds: list[Round]  # by deadline
    model: str
    file_formats: dict[str, str]  # by hub
    overrides: tuple[Override, ...]
    skipped_hubs: dict[str, str]
    now: datetime
    failed_hubs: tuple[str, ...] = ()  # those of the skipped ones that ask for what cannot be given


def model_of(workspace: Workspace) -> str:
    """The name `team-model` under which the home submits."""
    settings = workspace.home.settings
    return f"{settings.team}-{settings.production.model}"


def write_submission(
    workspace: Workspace, order: Order, release: Release | None, folder: Path, fallback_because: str | None = None
) -> Record:
    """The release's files or, without one, the baseline's. A hub whose file fails does not stop the others."""
    outlooks = {found.deadline: Outlooks(workspace, found, order.overrides, release) for found in order.rounds}
    files, tables, written, failures = {}, [], [], dict[str, str]()
    notes = _release_notes(release, order.rounds[0])
    for found in order.rounds:
        outlook = outlooks[found.deadline].outlook
        try:
            path, rows, own_notes = _write_file(found, outlook, order, folder)
        except Exception as error:  # a hub's configuration can hold anything
            log.debug("The file for %s failed", found.hub, exc_info=True)
            failures[found.hub] = cause_of(error).removesuffix(".")
            continue
        files[found.hub] = HubFile(
            path=path.relative_to(folder).as_posix(), sha256=sha256(path), deadline=found.deadline
        )
        tables.append(rows)
        written.append((found, outlook))
        notes += [f"{found.hub}: {note}" for note in own_notes]
    if not files:
        raise ChromantisError(" ".join(f"{cause}." for cause in dict.fromkeys(failures.values())))
    record = Record(
        reference_date=order.rounds[0].reference_date,
        made_at=order.now,
        model=order.model,
        release=release.name if release else None,
        fallback_because=fallback_because,
        files=files,
        skipped_hubs=order.skipped_hubs | failures,
        failed_hubs=(*order.failed_hubs, *failures),
        overrides=order.overrides,
        accepted=workspace.archive.accepted,
        absent_members=tuple(dict.fromkeys(name for own in outlooks.values() for name in own.absent_members)),
        notes=tuple(dict.fromkeys([*notes, *(note for own in outlooks.values() for note in own.notes)])),
        data_releases=data_state.data_releases(workspace.archive, order.rounds[-1]),
        batches=tuple(name for (name,) in workspace.archive.db.execute("from stored.batches order by 1").fetchall()),
        allow_stale=not all(map(workspace.calendar.is_fresh, order.rounds)),
        method_hash=model_code_digest(),
        **_state_of_data(workspace, written, order.overrides),
    )
    parquet.write_table(pa.concat_tables(tables), folder / ROWS_FILE)
    (folder / RECORD_FILE).write_text(record.model_dump_json(indent=1), encoding="utf-8")
    _keep_settings(workspace, folder / SETTINGS_FOLDER)
    return record


def _write_file(round_: Round, outlook: Outlook, order: Order, folder: Path) -> tuple[Path, pa.Table, list[object]]:
    """Returns the hub's file, its rows without the samples, and notes on it."""
    if not (rows := all_rows(round_, outlook)):
        raise ChromantisError(f"Nothing that {round_.hub} asks for in the round {round_.reference_date} is forecast.")
    believed, findings = outlook.observed, list[Finding]()
    expectations = {
        target: expected_ranges(target, believed.problem.locations, believed.values[:, index])
        for index, target in enumerate(believed.problem.targets)
        if target.hub == round_.hub
    }
    path = write_hub_file(rows, round_, order.model, folder, order.file_formats[round_.hub], expectations, findings)
    notes: list[object] = [*findings, *(check_window(round_, order.now) if is_open(round_, order.now) else [])]
    without_samples = rows.filter(pc.not_equal(rows["output_type"], "sample"))
    if len(without_samples) == len(rows) and any(task.sampling for task in round_.tasks):
        notes.append("no samples, because no recipe of the release has a sampled head.")
    if "quantile" not in rows["output_type"].unique().to_pylist():  # scores and the brief are made from quantiles
        return path, rows_for(round_, outlook.forecast), notes
    return path, without_samples, notes


def _release_notes(release: Release | None, round_: Round) -> list[str]:
    if release is None:
        return []
    notes = list(release.notes)
    if (season := season_of(release.first_round)) != season_of(round_.reference_date):
        notes.append(f"The release was fitted in the season {season}.")
    if note := age_note(release, round_):
        notes.append(note)
    return notes


def _state_of_data(
    workspace: Workspace, written: list[tuple[Round, Outlook]], overrides: tuple[Override, ...]
) -> dict[str, Any]:
    archive, rounds = workspace.archive, [found for found, _ in written]
    masked = (data_state.masked_cells(own.observed, data_state.asked_targets(archive, found)) for found, own in written)
    return {
        "freshness": [one for found in rounds for one in data_state.freshness(archive, found)],
        "unknown_revisions": data_state.unknown_revisions(workspace.calendar, rounds),
        "masked": [cell for cells in masked for cell in cells],
        "set_aside": [one for found in rounds for one in data_state.set_aside(archive, found)],
        "corrections": [one for pair in written for one in data_state.corrected_weeks(archive, *pair)],
        "omitted": dict(one for pair in written for one in data_state.omitted(archive, *pair, overrides)),
    }


def _keep_settings(workspace: Workspace, folder: Path) -> None:
    """What a reproduction needs of the home's own files, which may change later. The webhook is not among it."""
    home = workspace.home
    folder.mkdir()
    (folder / home.settings_file.name).write_text(tomlkit.dumps(home.settings.model_dump(include={"simulated"})))
    problem = workspace.problem.model_dump(mode="json", exclude_defaults=True)
    (folder / PROBLEM_FILE).write_text(tomlkit.dumps(problem), encoding="utf-8")
    if accepted := [entry.model_dump(exclude_defaults=True) for entry in workspace.archive.accepted]:
        (folder / OVERRIDES_FILE).write_text(tomlkit.dumps({"accept": accepted}), encoding="utf-8")
    for file in map(home.paths.to_read, (HUBS_FILE, DEADLINES_FILE)):
        if file.exists():
            shutil.copy(file, folder)
