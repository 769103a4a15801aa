"""How much of a round's data a model reads."""

from dataclasses import dataclass, field

from chromantis_assets.hubs.rounds import Round
from chromantis_assets.stages.exclusions import with_overrides
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.overrides import Override
from chromantis_models.core.panel import Panel
from chromantis_models.core.problem import Problem
from chromantis_models.core.recipe import Recipe

NOWCAST_REPORT_WEEKS = 12


@dataclass(frozen=True)
class Reading:
    """A panel's signals, the ages of its reports, and its length."""

    problem: Problem = field(hash=False)
    history_weeks: int
    weeks: int

    def shown(self, workspace: Workspace, round_: Round, overrides: tuple[Override, ...] = ()) -> Panel:
        """That much of what was published by the round's deadline, without what is masked or excluded."""
        return with_overrides(workspace.published(self.problem, self.history_weeks, round_, self.weeks), overrides)


def nowcast_reading(problem: Problem) -> Reading:
    """What the nowcast reads: the targets, for as many weeks as the models, so that both mask the same values."""
    return Reading(problem.model_copy(update={"auxiliary": ()}), NOWCAST_REPORT_WEEKS, Recipe.weeks_read)
