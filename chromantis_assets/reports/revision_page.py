"""The revision explorer."""

from typing import Any

import numpy as np

from chromantis_assets.reports.error_check import compare_errors, error_generator, newest_panel
from chromantis_assets.reports.names import describe_signal
from chromantis_assets.reports.site import Site
from chromantis_assets.reports.vintages import SETTLED_AFTER_ROUNDS, Vintages
from chromantis_assets.stages.workspace import Workspace
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import Target


def add_revision_page(site: Site, workspace: Workspace, vintages: dict[str, Vintages], files: dict[str, str]) -> None:
    """Add the revision explorer. `files` has the address of each signal's vintages, which the brief reads too."""
    recipe, errors, no_errors = error_generator(workspace), {}, ""
    if any(isinstance(own.signal, Target) for own in vintages.values()):
        try:
            errors = compare_errors(newest_panel(workspace, recipe), recipe)
        except ChromantisError as error:  # such as a location without a population; the releases can still be shown
            no_errors = str(error)
    assumed = workspace.archive.assumed_signals(None)
    signals = [
        describe_signal(own.signal)
        | {"vintages": files[name], "errors": site.add_data(errors[name]) if name in errors else None}
        | {"is_assumed": name in assumed}
        | _availability(own)
        for name, own in vintages.items()
    ]
    site.add_page("revisions", signals=signals, recipe=recipe, no_errors=no_errors, settled=SETTLED_AFTER_ROUNDS)


def _availability(vintages: Vintages) -> dict[str, Any]:
    """For each round, the share of the locations that the signal ever covers which were as fresh as it gets."""
    behind = vintages.weeks_behind[~np.isnan(vintages.weeks_behind).all(axis=1)]
    return {"rounds": vintages.rounds, "on_time": (behind <= vintages.signal.lag).sum(axis=0) / max(len(behind), 1)}
