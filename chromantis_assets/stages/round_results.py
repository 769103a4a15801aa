"""A round's small results that need no fit. They are named by what was out by its deadline, so outlast an ingest."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import numpy as np

from chromantis_assets.hubs.rounds import Round
from chromantis_assets.stages.content_digests import code_digest
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.arrays import load_arrays, save_arrays
from chromantis_assets.storage.files import atomic, digest, discard
from chromantis_assets.warehouse.store import sql
from chromantis_models.core.panel import Array


def round_result(
    workspace: Workspace, round_: Round, subject: object, work_out: Callable[[], dict[str, Array]]
) -> dict[str, Array]:
    """The arrays that `work_out` gives. The text of `subject` must tell them from every other result of the round."""
    settings, instants, changes = _history(workspace)
    known = changes[: np.searchsorted(instants, round_.deadline.timestamp(), "right")]
    name = digest(subject, settings, known, round_.reference_date, round_.deadline)
    folder = workspace.home.paths.forecasts / f"round-{name}"
    if folder.exists():
        try:
            return load_arrays(folder)
        except Exception:  # damaged, in whichever library's exception that comes
            discard(folder)
    arrays = work_out()
    with suppress(PermissionError), atomic(folder) as temporary:  # a home that is only readable still answers
        temporary.mkdir()
        save_arrays(temporary, **arrays)
    return arrays


@lru_cache(maxsize=1)
def _history(workspace: Workspace) -> tuple[str, list[float], list[int]]:
    """A digest of all that is not dated, and the instants at which the published values changed, with their hashes."""
    archive = workspace.archive
    populations = archive.db.execute("select sum(hash(populations)) from populations").fetchall()
    problem = workspace.problem.model_dump_json()
    settings = digest(code_digest(), problem, workspace.calendar.hubs, archive.accepted, populations)
    changes = archive.query(sql("changes_by_instant")).fetchall()
    return settings, [instant for instant, _ in changes], [hashed for _, hashed in changes]
