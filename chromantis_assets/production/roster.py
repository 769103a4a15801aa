"""Which hubs can be given a file in a round, and why the others cannot."""

from dataclasses import dataclass, field
from datetime import date

from chromantis_assets.hubs.compatibility import obstacle
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.production import data_state
from chromantis_assets.production.troubles import describe_set_aside
from chromantis_assets.stages.workspace import Workspace
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import WEEK

FILE_FORMATS = ("csv", "parquet")


class StaleData(ChromantisError):
    """No hub has the data that the round needs: it has not come, or was set aside."""

    def __init__(self, message: str, alert_kind: str = "stale") -> None:
        super().__init__(message)
        self.alert_kind = alert_kind


@dataclass
class Roster:
    """The hubs of one round."""

    rounds: list[Round] = field(default_factory=list)  # of those that get a file, by deadline
    skipped: dict[str, str] = field(default_factory=dict)  # by hub, why it gets none
    unanswerable: list[str] = field(default_factory=list)  # the skipped that ask for what cannot be given
    set_aside: list[str] = field(default_factory=list)  # the skipped whose data failed the screen


def roster(workspace: Workspace, reference_date: date, *, allow_stale: bool) -> Roster:
    """The hubs that get a file in the round, and why the others get none. Raises unless some hub gets one."""
    listed = sorted(workspace.calendar.require_listed(reference_date), key=lambda found: found.deadline)
    hubs = Roster(skipped=dict.fromkeys(workspace.problem.hubs, "its configuration does not list the round yet"))
    for found in listed:
        states = list(data_state.freshness(workspace.archive, found))
        weeks = [one.newest_week for one in states if one.newest_week]
        goes_on = found.host.forecasts_without_news and workspace.calendar.has_data_for(found)
        if demand := obstacle(found, workspace.problem) or _format_obstacle(found):
            hubs.skipped[found.hub] = f"the hub {demand}"
            hubs.unanswerable.append(found.hub)
        elif any(one.weeks_behind == 0 for one in states) or (weeks and (allow_stale or goes_on)):
            hubs.rounds.append(found)
            del hubs.skipped[found.hub]
        elif whole := [one for one in data_state.set_aside(workspace.archive, found) if one.cells is None]:
            said = describe_set_aside(whole, workspace.archive.accepted, found.host)
            hubs.skipped[found.hub] = said.removesuffix(".")
            hubs.set_aside.append(found.hub)
        else:
            hubs.skipped[found.hub] = f"its data is stale, ending {max(weeks)}" if weeks else "it has no data"
    if not hubs.rounds:
        raise _refusal(workspace, listed, hubs)
    return hubs


def _refusal(workspace: Workspace, listed: list[Round], hubs: Roster) -> ChromantisError:
    first, reasons = listed[0], "; ".join(f"{hub}: {why}" for hub, why in hubs.skipped.items())
    if len(hubs.unanswerable) == len(listed):
        return ChromantisError(f"No hub can be given a file for the round {first.reference_date}. {reasons}.")
    if hubs.set_aside:
        return StaleData(
            f"No hub has sound data for the round {first.reference_date}. Wait for a corrected release and run "
            f"`chromantis ingest`, or pass --allow-stale to forecast from the older weeks. {reasons}",
            alert_kind="data",
        )
    lag = min(target.lag for target in workspace.problem.targets)
    return StaleData(
        f"There was no release for the round {first.reference_date} by {first.host.spoken(first.deadline)}, so it is "
        f"skipped: it needs the week of {first.origin - lag * WEEK} ({reasons}). Wait and run `chromantis "
        "ingest`, or pass --allow-stale to forecast from the older weeks. If the data always comes this "
        "late, give the target a `lag` in problem.toml."
    )


def _format_obstacle(round_: Round) -> str | None:
    if set(FILE_FORMATS) & set(round_.file_formats):
        return None
    return f"takes only {' or '.join(round_.file_formats)} files, which Chromantis does not write"


def file_formats(rounds: list[Round], preferred: str) -> dict[str, str]:
    """Each hub's file format: the preferred one or, where the hub does not take it, another that it does."""
    if preferred not in FILE_FORMATS:
        raise ChromantisError(f"Chromantis writes {' or '.join(FILE_FORMATS)}, not {preferred}.")
    return {
        found.hub: next(name for name in (preferred, *FILE_FORMATS) if name in found.file_formats) for found in rounds
    }
