"""The stretches of weeks that a round's model was not shown, with what each reason means."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from chromantis_assets.hubs.rounds import Round
from chromantis_assets.production.submissions import MaskedCell
from chromantis_assets.stages.baselines import BASELINE_WEEKS
from chromantis_assets.stages.workspace import Workspace
from chromantis_models.core import jumps, masks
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
    workspace: Workspace, round_: Round | None, targets: Sequence[Target], listed: Iterable[MaskedCell]
) -> list[MaskedRun]:
    """The targets' masks in a round. Records list only the newest weeks', so the older ones are worked out again."""
    singles = [MaskedRun(c.target, c.location, c.reason, c.week, c.week, c.is_excluded) for c in listed]
    if round_:  # the hub may no longer list it
        singles += _older_false_zeros(workspace, round_, targets)
    runs: list[MaskedRun] = []
    names = [target.name for target in targets]
    for single in sorted(singles, key=lambda one: (names.index(one.target), one.location, one.first)):
        if runs and replace(runs[-1], first=single.first, last=runs[-1].last + WEEK) == single:
            runs[-1] = replace(runs[-1], last=single.last)
        else:
            runs.append(single)
    return runs


def _older_false_zeros(workspace: Workspace, round_: Round, targets: Sequence[Target]) -> Iterator[MaskedRun]:
    """No other fault is screened for beyond the listed weeks."""
    problem = workspace.problem.model_copy(update={"auxiliary": ()})
    statement = """select signal, location, target_end_date from as_of($deadline)
        where value = 0 and signal in $signals and target_end_date between $first and $last"""
    zeros = workspace.archive.query(
        statement,
        deadline=round_.deadline,
        signals=[target.name for target in targets],
        first=round_.origin - (BASELINE_WEEKS - 1) * WEEK,
        last=round_.origin - masks.LISTED_WEEKS * WEEK,
    ).fetchall()
    if not zeros:
        return
    is_believed = workspace.published(problem, 1, round_, BASELINE_WEEKS).observed[::-1]
    places = {code: index for index, code in enumerate(problem.locations)}
    signals = {target.name: index for index, target in enumerate(problem.targets)}
    for name, code, week in zeros:
        is_hidden = code in places and not is_believed[(round_.origin - week) // WEEK, signals[name], places[code]]
        if is_hidden and not any(own.first <= week <= own.last for own in problem.targets[signals[name]].masked):
            yield MaskedRun(name, code, masks.FALSE_ZERO, week, week)
