"""Writing one round's validated files and their record into a folder."""

import shutil
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as parquet
import tomlkit

from chromantis_assets.hubs.export import write_hub_file
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.targets import Outlook, all_rows
from chromantis_assets.hubs.validation.findings import Finding
from chromantis_assets.hubs.validation.submission import check_window, is_open, last_values
from chromantis_assets.integrity import sha256
from chromantis_assets.pipeline.method import method_digest
from chromantis_assets.pipeline.production import data_state
from chromantis_assets.pipeline.production.fitting import age_note
from chromantis_assets.pipeline.production.outlooks import Outlooks
from chromantis_assets.pipeline.production.overrides import Override
from chromantis_assets.pipeline.production.releases import Release
from chromantis_assets.pipeline.production.submissions import RECORD_FILE, ROWS_FILE, HubFile, Record
from chromantis_assets.pipeline.workspace import Workspace
from chromantis_models.exceptions import ChromantisError
from chromantis_models.weeks import season_of

SETTINGS_FOLDER = "settings"


@dataclass(frozen=True)
class Order:
    """All that decides a submission's files, besides the data and the release."""

    rounds: list[Round]  # by deadline
    model: str
    file_format: str
    overrides: tuple[Override, ...]
    skipped_hubs: dict[str, str]
    now: datetime


def model_of(workspace: Workspace) -> str:
    settings = workspace.home.settings
    return f"{settings.team}-{settings.production.model}"


def write_submission(
    workspace: Workspace, order: Order, release: Release | None, folder: Path, fallback_because: str | None = None
) -> Record:
    """Without a release, the baseline's."""
    outlooks = {found.deadline: Outlooks(workspace, found, order.overrides, release) for found in order.rounds}
    files, tables, written, skipped = {}, [], [], dict(order.skipped_hubs)
    notes = _release_notes(release, order.rounds[0])
    for found in order.rounds:
        outlook, findings = outlooks[found.deadline].outlook, list[Finding]()
        if not (rows := all_rows(found, outlook)):
            skipped[found.hub] = "none of its targets is forecast"
            continue
        last = last_values(workspace.calendar, found)
        path = write_hub_file(rows, found, order.model, folder, order.file_format, last, findings)
        files[found.hub] = HubFile(
            path=path.relative_to(folder).as_posix(), sha256=sha256(path), deadline=found.deadline
        )
        tables.append(rows.filter(pc.not_equal(rows["output_type"], "sample")))
        written.append((found, outlook))
        findings += check_window(found, order.now) if is_open(found, order.now) else []
        notes += [f"{found.hub}: {finding}" for finding in findings]
        if len(tables[-1]) == len(rows) and any(task.sampling for task in found.tasks):
            notes.append(f"{found.hub}: no samples, because no recipe of the release has a sampled head.")
    if not files:
        raise ChromantisError(
            f"Nothing that the hubs ask for in the round {order.rounds[0].reference_date} is forecast."
        )
    record = Record(
        reference_date=order.rounds[0].reference_date,
        made_at=order.now,
        model=order.model,
        release=release.name if release else None,
        fallback_because=fallback_because,
        files=files,
        skipped_hubs=skipped,
        overrides=order.overrides,
        notes=tuple(notes),
        data_releases=data_state.data_releases(workspace.archive, order.rounds[-1]),
        batches=tuple(name for (name,) in workspace.archive.db.execute("from stored.batches order by 1").fetchall()),
        allow_stale=not all(map(workspace.calendar.is_fresh, order.rounds)),
        method_hash=method_digest(),
        **_state_of_data(workspace, written, order.overrides),
    )
    parquet.write_table(pa.concat_tables(tables), folder / ROWS_FILE)
    (folder / RECORD_FILE).write_text(record.model_dump_json(indent=1), encoding="utf-8")
    _keep_settings(workspace, folder / SETTINGS_FOLDER)
    return record


def _release_notes(release: Release | None, round_: Round) -> list[str]:
    if release is None:
        return []
    notes = list(release.notes)
    if (season := season_of(release.first_round)) != season_of(round_.reference_date):
        notes.append(f"The release was fitted in the season {season}.")
    if note := age_note(release, round_):
        notes.append(note)
    if release.method_hash != method_digest():
        notes.append("The model code has changed since the release was fitted.")
    return notes


def _state_of_data(
    workspace: Workspace, written: list[tuple[Round, Outlook]], overrides: tuple[Override, ...]
) -> dict[str, Any]:
    archive = workspace.archive
    return {
        "freshness": [one for found, _ in written for one in data_state.freshness(archive, found)],
        "unknown_revisions": data_state.unknown_revisions(workspace.calendar, [found for found, _ in written]),
        "masked": [one for pair in written for one in data_state.masked_cells(archive, *pair, overrides)],
        "corrections": [one for pair in written for one in data_state.corrected_weeks(archive, *pair)],
        "omitted": dict(one for pair in written for one in data_state.omitted(archive, *pair, overrides)),
    }


def _keep_settings(workspace: Workspace, folder: Path) -> None:
    """What a reproduction needs of the home's own files, which may change later. The webhook is not among it."""
    home = workspace.home
    folder.mkdir()
    (folder / home.settings_file.name).write_text(tomlkit.dumps(home.settings.model_dump(include={"simulated"})))
    problem = workspace.problem.model_dump(mode="json", exclude_defaults=True)
    (folder / "problem.toml").write_text(tomlkit.dumps(problem), encoding="utf-8")
    if (deadlines := home.path / "deadlines.toml").exists():
        shutil.copy(deadlines, folder)
