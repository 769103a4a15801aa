"""The hub's checks of sample trajectories. Each but the count stops the later ones."""

from collections.abc import Iterator

import numpy as np

from chromantis_assets.hubs.config import ModelTask
from chromantis_assets.hubs.validation.cells import Cells, distinct_in_group
from chromantis_assets.hubs.validation.findings import Finding, stop_at
from chromantis_models.core.panel import Array


def check_samples(cells: Cells, owners: list[tuple[ModelTask, Array]], columns: list[str]) -> Iterator[Finding]:
    """The failures of a file's sample rows. `owners` pairs each model task with a mask of its rows."""
    is_sample = cells.is_in("output_type", ["sample"])
    if not is_sample.any():
        return
    samples, owner = cells[is_sample], np.argmax([own[is_sample] for _, own in owners], axis=0)
    spans_tasks = distinct_in_group(samples.groups(["output_type_id"]), owner) > 1
    stop_at(samples.finding("spl_mt_unique", spans_tasks, "A sample's ID may not be used in two of the hub's tasks."))
    for number, (task, _) in enumerate(owners):
        if (owner == number).any():
            yield from _check_task(
                samples[owner == number], task, [c for c in columns if c not in task.derived_task_ids]
            )


def _check_task(cells: Cells, task: ModelTask, columns: list[str]) -> list[Finding]:
    sample = cells.groups(["output_type_id"])
    first_rows = np.unique(sample, return_index=True)[1]
    is_constant = {column: distinct_in_group(sample, cells.codes[column]) == 1 for column in columns}
    # The file's own grouping is that of most of its samples. It may be coarser than the hub's.
    compound = [column for column in columns if is_constant[column][first_rows].mean() > 0.5]
    for column in compound:
        if column in task.compound_task_ids:
            message = f"Most samples have one {column}, and these have several."
            stop_at(cells.finding("spl_compound_tid", ~is_constant[column], message))
        elif np.ptp(cells.codes[column]) > 0:
            message = f"A sample must run across every {column}: give those rows one ID."
            stop_at(cells.finding("spl_compound_taskid_set", is_constant[column], message))

    others = [column for column in columns if column not in compound]
    covered = np.zeros((len(first_rows), (point := cells.groups(others)).max() + 1), bool)
    covered[sample, point] = True
    patterns = np.packbits(covered, axis=1)
    pattern = np.unique(patterns.view(f"V{patterns.shape[1]}").ravel(), return_inverse=True)[1]
    message = f"Every sample must cover the same values of {', '.join(others)}; these differ from most."
    stop_at(cells.finding("spl_non_compound_tid", pattern[sample] != np.bincount(pattern).argmax(), message))

    least, most = task.sampling.get("min_samples_per_task", 1), task.sampling.get("max_samples_per_task", np.inf)
    count = distinct_in_group(cells.groups(compound), sample)
    is_off = (count < least) | (count > most)
    wanted = str(least) if least == most else f"{least} to {most}"
    return cells.finding("spl_n", is_off, f"Each task needs {wanted} samples, not {count[is_off.argmax()]}.")
