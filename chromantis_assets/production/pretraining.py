"""Remaking the pretrained weights from public data. It goes through homes, so the time rules hold as in any fit."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from chromantis_assets.hubs.joining.joining import join_hub
from chromantis_assets.hubs.joining.local_areas import LOCAL_AREAS
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.stages.panels import BORROWED_WEEKS_ARE_OLDER_THAN
from chromantis_assets.stages.progress import ProgressLog
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.files import atomic
from chromantis_assets.storage.home import Home
from chromantis_assets.warehouse.store import sql
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.panel import Panel
from chromantis_models.core.problem import Problem
from chromantis_models.core.weeks import WEEK, saturday_of
from chromantis_models.families.pretrained.epidemics import RECENT_WEEKS
from chromantis_models.families.pretrained.pretraining import pretrain
from chromantis_models.families.pretrained.weight_files import weights_as_bytes

log = logging.getLogger(__name__)
CUTOFFS = [date(year, 7, 25) for year in range(2022, 2027)]  # just before each season begins
JOINED = ("metrocast", "respicast", LOCAL_AREAS)
FURTHER_MEASURES = (
    "laboratory",
    "wastewater",
)  # epidemics in their own right, though no hub asks for them


def public_homes(folder: Path, mirror: Path | None) -> Iterator[Home]:
    """New homes in the folder, with the CDC's data and that of the hubs that can be joined by name."""
    for name in ("cdc", *JOINED):
        log.info("Ingesting %s", name)
        if name in JOINED:
            join_hub(Home(folder / name), name)
        ingest(plan_ingest(Home(folder / name), mirror))
        yield Home(folder / name)


def corpus(homes: Sequence[Home], cutoff: date) -> list[Panel]:
    """Each home's epidemics, as they were published before the day began."""
    panels = [_known_before(Workspace.open(home), cutoff) for home in homes]
    if not any(panel.observed.any() for panel in panels):
        raise ChromantisError(f"No source has any week from before {cutoff}. Choose a later --cutoff.")
    return panels


def _known_before(workspace: Workspace, cutoff: date) -> Panel:
    """A table without release dates shows later values as if they had been out, so time rule 4 must hold for it."""
    instant, last_week = datetime.combine(cutoff, time(), UTC), saturday_of(cutoff) - WEEK
    panel = workspace.training(_epidemics_of(workspace, instant), RECENT_WEEKS, instant, last_week).panel
    undated = workspace.archive.assumed_signals([instant])
    is_undated = np.array([signal.name in undated for signal in panel.problem.signals])
    is_recent = np.array(panel.weeks) > cutoff - BORROWED_WEEKS_ARE_OLDER_THAN
    return replace(panel, values=np.where((is_recent[:, None] & is_undated)[..., None], np.nan, panel.values))


def _epidemics_of(workspace: Workspace, cutoff: datetime) -> Problem:
    """The home's problem, without the states' epidemics that a joined hub borrows: the CDC's home has them.

    Before a hub's first table of populations, that table serves, as time rule 4 allows.
    """
    problem = workspace.problem
    kept = (s for s in problem.auxiliary if not s.of_states and (s.resembles or s.measure in FURTHER_MEASURES))
    asked = {"deadline": cutoff, "hubs": list(problem.hubs), "reaching_back": list(problem.hubs)}
    populations = dict(workspace.archive.db.execute(sql("populations"), asked).fetchall())
    return problem.model_copy(update={"auxiliary": tuple(kept), "populations": populations | problem.populations})


def write_weights(homes: Sequence[Home], cutoff: date, out: Path) -> Path:
    """Pretrain on what the homes knew at the cutoff, and return the file."""
    log.info("Pretraining on what was published before %s", cutoff)
    weights = pretrain(corpus(homes, cutoff), ProgressLog())
    with atomic(file := out / f"{cutoff}.safetensors") as temporary:
        temporary.write_bytes(weights_as_bytes(weights))
    return file


def remake_weights(mirror: Path | None, cutoffs: Sequence[date], out: Path) -> Iterator[Path]:
    """Fetch the public data into homes that are then thrown away, and write a file for each cutoff."""
    if late := [cutoff for cutoff in cutoffs if cutoff > datetime.now(UTC).date()]:
        raise ChromantisError(f"The cutoff {late[0]} lies in the future. Choose today or an earlier day.")
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as scratch:
        homes = list(public_homes(Path(scratch), mirror))
        for cutoff in cutoffs or CUTOFFS:
            yield write_weights(homes, cutoff, out)
