"""Making a submission's files again, from its release and from the warehouse as it was then."""

import shutil
import tempfile
from pathlib import Path

from chromantis_assets.production.releases import Releases
from chromantis_assets.production.submissions import Submission
from chromantis_assets.production.writing import SETTINGS_FOLDER, Order, write_submission
from chromantis_assets.stages.names import model_code_digest
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_assets.warehouse.store import Store
from chromantis_models.core.exceptions import ChromantisError


class NotReproduced(ChromantisError):
    """A submission's files cannot be made again as they were."""


def reproduce(home: Home, submission: Submission) -> None:
    """Make a submission's files again, and raise NotReproduced unless each is byte for byte the same."""
    record = submission.record
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(_home_as_it_was(home, submission, Path(scratch, "home")), "reproduction")
        rounds = [found for found in workspace.calendar.listed(record.reference_date) if found.hub in record.files]
        file_formats = {hub: Path(file.path).suffix[1:] for hub, file in record.files.items()}
        rounds.sort(key=lambda found: found.deadline)
        order = Order(rounds, record.model, file_formats, record.overrides, {}, record.made_at)
        release = Releases(home)[record.release] if record.release else None
        again = write_submission(workspace, order, release, Path(scratch, "files"))
        workspace.archive.db.close()
    if differing := [hub for hub, file in record.files.items() if hub not in again.files or again.files[hub] != file]:
        changed = (
            "The model code" if record.method_hash != model_code_digest() else "Chromantis, a library or the machine"
        )
        raise NotReproduced(
            f"The files for {', '.join(differing)} of {record.reference_date} came out differently. {changed} has "
            f"changed since they were written; go back to that version. The originals are in {submission.folder}."
        )


def _home_as_it_was(home: Home, submission: Submission, path: Path) -> Home:
    """Links to the real one's data. A later batch has no `inputs_read` file here, and so is unseen."""
    then = Home(shutil.copytree(submission.folder / SETTINGS_FOLDER, path))
    real, linked = Store(home).folder, Store(then).folder
    (linked / "inputs_read").mkdir(parents=True)
    for entry in real.iterdir():
        if entry.is_dir() and entry.name != "inputs_read":
            (linked / entry.name).symlink_to(entry.resolve())
    for batch in submission.record.batches:
        if not (source := real / "inputs_read" / batch).exists():
            raise NotReproduced(f"The warehouse no longer holds {batch}. Restore {real} from a backup.")
        shutil.copy(source, linked / "inputs_read")
    Releases(then).folder.symlink_to(Releases(home).folder.resolve())
    if home.paths.families.is_dir():
        then.paths.families.symlink_to(home.paths.families.resolve())
    return then
