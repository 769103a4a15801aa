"""The stretches of weeks that a round's model was not shown, with what each reason means."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import numpy as np

from chromantis_assets.hubs.rounds import Round
from chromantis_assets.production.submissions import MaskedCell
from chromantis_assets.stages.readings import nowcast_reading
from chromantis_assets.stages.round_results import round_result
from chromantis_assets.stages.workspace import Workspace
from chromantis_models.core import jumps, masks
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.panel import Array
from chromantis_models.core.problem import Target
from chromantis_models.core.weeks import WEEK

MEANINGS = {
    masks.PARTIAL_REPORTING: "the problem marks these weeks as incompletely reported",
    masks.FALSE_ZERO: "zero was reported where many cases were to be expected, which points to missing reports",
    masks.IMPLAUSIBLE_DROP: "the newest week is so far below those before it that its report is probably incomplete",
    jumps.JUMP: "the value is far above what the weeks before it and the other locations lead one to expect",
    jumps.IN_TOTAL: "the total includes a location's implausible jump",
    jumps.JUMP_EVERYWHERE: "most locations leapt at once, as they do when a unit changes",
    jumps.COLLAPSE: "most locations collapsed at once, as they do when a release is faulty",
}
REASONS, BELIEVED = list(MEANINGS), -1


@dataclass(frozen=True)
class MaskedRun:
    """Consecutive weeks of one series that are masked for one reason."""

    target: str
    location: str
    reason: str
    first: date
    last: date
    is_excluded: bool = False  # by the user

    @property
    def weeks(self) -> int:
        """The run's length."""
        return (self.last - self.first) // WEEK + 1


def masked_runs(
    workspace: Workspace, reference_date: date, targets: Sequence[Target], recorded: Sequence[MaskedCell] | None = None
) -> list[MaskedRun]:
    """The targets' masks in a round. Only the newest weeks' are ever `recorded`; the others are worked out again."""
    problem, first_age = workspace.problem, 0 if recorded is None else masks.LISTED_WEEKS
    singles = [MaskedRun(c.target, c.location, c.reason, c.week, c.week, c.is_excluded) for c in recorded or ()]
    for round_, closing in workspace.calendar.by_deadline(reference_date, targets):
        try:
            reasons = round_result(workspace, round_, "masks", partial(_screened, workspace, round_))["reasons"]
        except ChromantisError:  # the nowcast needs the same panel, and its notice gives the cause
            continue
        for age, index, place in np.argwhere(reasons != BELIEVED).tolist():
            if age >= first_age and (target := problem.targets[index]) in closing:
                week, reason = round_.origin - age * WEEK, REASONS[reasons[age, index, place]]
                singles.append(MaskedRun(target.name, problem.locations[place], reason, week, week))
    runs: list[MaskedRun] = []
    names = [target.name for target in targets]
    for single in sorted(singles, key=lambda one: (names.index(one.target), one.location, one.first)):
        if runs and replace(runs[-1], first=single.first, last=runs[-1].last + WEEK) == single:
            runs[-1] = replace(runs[-1], last=single.last)
        else:
            runs.append(single)
    return runs


def _screened(workspace: Workspace, round_: Round) -> dict[str, Array]:
    """The `reasons` (age, target, location) for what the screen hid, as positions in REASONS.

    A panel lists only its newest masks. Before those, the screen hides nothing but zeros.
    """
    panel, problem = nowcast_reading(workspace.problem).shown(workspace, round_), workspace.problem
    indices = {target.name: index for index, target in enumerate(problem.targets)}
    places = {code: place for place, code in enumerate(problem.locations)}
    statement = """select signal, location, target_end_date from as_of($deadline)
        where value = 0 and signal in $signals and target_end_date between $first and $last"""
    span = {"first": panel.weeks[0], "last": panel.last_week}
    zeros = workspace.archive.query(statement, deadline=round_.deadline, signals=list(indices), **span).fetchall()
    cells = [(name, code, week, masks.FALSE_ZERO) for name, code, week in zeros]
    cells += [(mask.signal, mask.location, mask.week, mask.reason) for mask in panel.masks]
    reasons = np.full(panel.values.shape, BELIEVED, np.int8)
    for name, code, week, reason in cells:
        is_partial = any(period.first <= week <= period.last for period in problem.targets[indices[name]].masked)
        if code in places and not (is_partial and reason == masks.FALSE_ZERO):
            reasons[(panel.last_week - week) // WEEK, indices[name], places[code]] = REASONS.index(reason)
    return {"reasons": np.where(panel.observed[::-1], np.int8(BELIEVED), reasons)}
