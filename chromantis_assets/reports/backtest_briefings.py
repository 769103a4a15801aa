"""A backtest's rounds as briefs, for a home without production forecasts."""

from contextlib import suppress
from datetime import date

import numpy as np

from chromantis_assets.backtests.results import Backtest
from chromantis_assets.backtests.tracks import aligned, backtest_track
from chromantis_assets.production.data_state import freshness, masked_cells
from chromantis_assets.reports.briefings import CORRECTED_AGES, Briefing, Notice, no_corrections
from chromantis_assets.reports.masked_runs import MaskedRun, masked_runs
from chromantis_assets.reports.method_summary import summarize_method
from chromantis_assets.stages.plans import FoldPlan
from chromantis_assets.stages.training import correctors
from chromantis_assets.stages.workspace import Workspace
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.panel import Array
from chromantis_models.revisions.views import newest_reports

UNCHECKED = Notice(
    "Unchecked", "Masked and corrected weeks are not shown: the backtest's recipe has changed, or it corrects nothing."
)

Inputs = dict[tuple[str, date], tuple[list[MaskedRun], Array]]  # by target and round: corrected is (location, age)


def backtest_briefings(workspace: Workspace, backtest: Backtest) -> list[Briefing]:
    """A briefing for each of the backtest's rounds, oldest first, with the masks and corrections worked out again."""
    inputs: Inputs = {}
    with suppress(ChromantisError):  # its recipe is gone or no longer fits the problem: the forecasts still stand
        inputs = _inputs(workspace, backtest)
    method, briefings = summarize_method(backtest.method), []
    for forecast in backtest_track(workspace, backtest):
        day, briefing = forecast.reference_date, Briefing(forecast, method, no_corrections(workspace.problem))
        if not inputs:
            briefing.notices.append(UNCHECKED)
        for found in workspace.calendar.listed(day):
            briefing.freshness.extend(freshness(workspace.archive, found))
        for index, target in enumerate(workspace.problem.targets):
            if (target.name, day) in inputs and forecast.is_given[index].any():
                masked, briefing.corrected[index] = inputs[target.name, day]
                briefing.masked.extend(masked)
        briefings.append(briefing)
    return briefings


def _inputs(workspace: Workspace, backtest: Backtest) -> Inputs:
    """The masks and corrections of one member's first seed, preferably one that forecasts from corrected reports."""
    inputs: Inputs = {}
    members = {member["recipe"]: member for member in backtest.method["members"]}
    plans = [
        plan
        for plan in FoldPlan.of_members(workspace, backtest.key)
        if plan.key.recipe in members and plan.fits[0].revised
    ]
    for plan in sorted(plans, key=lambda plan: plan.view == "raw")[:1]:
        for fit in plan.fits:
            (model,), problem = correctors(fit, members[plan.key.recipe]["seeds"][:1]), fit.problem
            for found in fit.rounds:
                panel = fit.published(found)
                reports = newest_reports(panel)
                is_corrected = np.zeros(reports.windows.shape[1:], bool)
                is_corrected[list(model.regressors), :, : model.weeks] = True
                corrected = np.where(is_corrected, reports.shifted(model.corrections(reports))[0], np.nan)
                by_target = aligned(corrected[: len(problem.targets), :, :CORRECTED_AGES], problem, workspace.problem)
                runs = masked_runs(workspace, found, problem.targets, masked_cells(panel, problem.targets))
                for target, own in zip(workspace.problem.targets, by_target, strict=True):
                    deadline = workspace.calendar.hubs[target.hub].deadline(found.reference_date)
                    if target in problem.targets and deadline == found.deadline:
                        inputs[target.name, found.reference_date] = (
                            [run for run in runs if run.target == target.name],
                            own,
                        )
    return inputs
