"""Committing a round's files to the user's forks of the hubs. Pushing is left to them."""

import shlex
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from chromantis_assets.hubs.forks import Fork
from chromantis_assets.hubs.identity import require_clone_of_hub
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.team import PLACEHOLDER, metadata_path, metadata_text
from chromantis_assets.hubs.validation.findings import Verdict
from chromantis_assets.hubs.validation.metadata import METADATA_SUFFIXES
from chromantis_assets.hubs.validation.submission import check_file_status, validate
from chromantis_assets.production.submissions import Submission
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.paths import TEAM_FILE
from chromantis_models.core.exceptions import ChromantisError


@dataclass(frozen=True)
class _Change:
    hub: str
    fork: Fork
    files: dict[str, bytes | None]
    message: str
    notes: list[str]


def submit(workspace: Workspace, reference_date: date, forks: dict[str, Path], now: datetime) -> Iterator[str]:
    """Commit the round's files to the forks, yielding lines for the user. All are checked before any commit."""
    home, hubs = workspace.home, workspace.problem.hubs
    if not forks or (set(forks) - set(hubs)):
        raise ChromantisError(
            f"Name your clone of one or more of {', '.join(hubs)}: pass --fork {hubs[0]}=FOLDER, or list them under "
            f"[production.forks] in {home.settings_file}."
        )
    rounds = {found.hub: found for found in workspace.calendar.require_listed(reference_date)}
    Submission.of(home, reference_date)
    standing = Submission.by_hub(home, reference_date)
    ready = [hub for hub in forks if hub in standing and hub in rounds]
    for change in [_change(workspace, rounds[hub], standing[hub], forks[hub], now) for hub in ready]:
        fork = change.fork
        is_new = fork.commit(change.files, change.message)
        yield from (f"{change.hub}: {note}" for note in change.notes)
        if is_new or fork.tip:
            push = shlex.join(["git", "-C", str(fork.folder), "push", "origin", fork.branch])
            yield f"{change.hub}: {'committed' if is_new else 'already committed'}. Push it with: {push}"
        else:
            yield f"{change.hub}: the hub already has this file."
    yield from (f"{hub}: there is no file for this round." for hub in forks if hub not in ready)


def _change(workspace: Workspace, round_: Round, submission: Submission, folder: Path, now: datetime) -> _Change:
    record, forecast, hub = submission.record, submission.content(round_.hub), round_.hub
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, record.files[hub].path)).parent.mkdir(parents=True)
        path.write_bytes(forecast)
        verdict = validate(workspace.calendar, hub, path, now)
    verdict.require_valid(submission.file(hub), "Run `chromantis forecast` again.")
    fork = Fork(folder, f"{record.model}-{record.reference_date}")
    require_clone_of_hub(fork, round_, workspace.archive)
    name = Path(record.files[hub].path).relative_to(hub)
    files: dict[str, bytes | None] = {name.with_suffix(f".{other}").as_posix(): None for other in round_.file_formats}
    files[name.as_posix()] = forecast
    for changed, content in files.items():
        if fork.blob_in_hub(changed) not in (None, content and fork.blob_of(content)):
            Verdict(check_file_status(round_, changed, now)).require_valid(
                f"The change to {hub}", "Nothing was committed."
            )
    metadata = metadata_path(record.model)
    if not any(fork.blob_in_hub(metadata.with_suffix(suffix).as_posix()) for suffix in METADATA_SUFFIXES):
        if not (text := metadata_text(workspace.home, round_, record.model)):
            raise ChromantisError(
                f"The {hub} hub has no {metadata.as_posix()} and needs one. Describe the team in "
                f"{workspace.home.paths.own(TEAM_FILE)}: team_name, website_url and model_contributors."
            )
        if PLACEHOLDER in text:
            raise ChromantisError(f"{workspace.home.paths.own(TEAM_FILE)} still says {PLACEHOLDER}. Describe the team.")
        files[metadata.as_posix()] = text.encode()
    made_by = (
        "This is the flat baseline: the model gave no forecast." if record.is_fallback else f"Release {record.release}."
    )
    notes = [str(note) for note in verdict.notes if note.rule != "metadata_exists"]
    if record.is_fallback:
        notes.append(made_by)
    return _Change(hub, fork, files, f"Add {record.model} forecasts for {record.reference_date}\n\n{made_by}\n", notes)
