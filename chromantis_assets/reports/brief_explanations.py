"""Why each of the brief's forecasts moved, as data for the page."""

import logging
from collections.abc import Sequence
from typing import Any

from chromantis_assets.backtests.results import Backtest
from chromantis_assets.production.explanations import TABLES, explain_backtest_round, explain_round
from chromantis_assets.reports.site import Site
from chromantis_assets.stages.workspace import Workspace
from chromantis_models.core.exceptions import cause_of
from chromantis_models.core.forecast import Forecast

log = logging.getLogger(__name__)


def explanation_of(
    site: Site, workspace: Workspace, backtest: Backtest | None, track: Sequence[Forecast], *, compute: bool
) -> dict[str, Any] | None:
    """For the track's last round, the `earlier_round`, `notes` and each target's data file; or else the `fault`.

    That takes several forecasts, so without `compute` only a stored explanation is used.
    """
    *earlier, reference_date = (forecast.reference_date for forecast in track)
    if backtest and not earlier:
        return None
    try:
        if backtest:
            explanation = explain_backtest_round(workspace, backtest, (earlier[-1], reference_date), compute)
        else:
            explanation = explain_round(workspace, reference_date, compute)
    except Exception as error:  # a family can fail in any way, and the rest of the brief still stands
        log.warning("The change in the round %s cannot be explained: %s", reference_date, cause_of(error))
        return {"fault": cause_of(error)}
    if explanation is None:
        return None
    files = {}
    for target in workspace.problem.targets:
        tables = {name: getattr(explanation, name) for name in TABLES}
        own = {name: rows[rows["target"] == target.name].drop(columns="target") for name, rows in tables.items()}
        days = {name: [column for column in ("target_end_date", "old_week") if column in own[name]] for name in own}
        files[target.name] = site.add_data({name: own[name].astype(dict.fromkeys(days[name], str)) for name in own})
    return {"earlier_round": explanation.earlier_round, "notes": explanation.notes, "files": files}
