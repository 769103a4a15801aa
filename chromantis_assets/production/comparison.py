"""Two releases side by side, on one round."""

from datetime import date

import numpy as np
import pandas as pd

from chromantis_assets.formats.places import location_name
from chromantis_assets.production.outlooks import Outlooks
from chromantis_assets.production.releases import Release
from chromantis_assets.stages.workspace import Workspace
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.problem import Problem


def compare(workspace: Workspace, first: Release, second: Release, reference_date: date) -> pd.DataFrame:
    """A row for each target, at the last horizon: the nation's two medians, and how all locations differ."""
    round_ = min(workspace.calendar.require_listed(reference_date), key=lambda found: found.deadline)
    for release in (first, second):
        release.require_old_enough(round_)
    one, other = (_bands(Outlooks(workspace, round_, (), own).outlook.forecast) for own in (first, second))
    both = one.add_suffix("_1").join(other.add_suffix("_2"), how="inner").dropna()
    both["apart"] = (both["log_median_2"] - both["log_median_1"]).abs()
    shown = workspace.problem.leading_location
    name = "nation" if shown == workspace.problem.national else _label(workspace.problem, shown)
    by_target, nation = both.groupby("target", sort=False), both.xs(shown, level="location")
    columns = {
        f"first, {name}": nation["median_1"],
        f"second, {name}": nation["median_2"],
        "medians apart, %": 100 * np.expm1(by_target["apart"].mean()),
        "most apart in": by_target["apart"].idxmax().map(lambda key: _label(workspace.problem, key[1])),
        "90% width, second/first": by_target["log_width_2"].mean() / by_target["log_width_1"].mean(),
    }
    return pd.DataFrame(columns).rename_axis("target").reset_index()


def _label(problem: Problem, code: str) -> str:
    """A location's code; but a name for a stratum, whose code means nothing to a reader."""
    return location_name(problem, code) if problem.strata else code


def _bands(forecast: Forecast) -> pd.DataFrame:
    problem = forecast.problem
    bands = forecast.at_levels(np.array([0.05, 0.5, 0.95]))[:, :, -1]
    logs = np.log(bands + np.array([target.resolution for target in problem.targets])[:, None, None]).reshape(-1, 3)
    series = [[target.name for target in problem.targets], list(problem.locations)]
    columns = {"median": bands[..., 1].ravel(), "log_median": logs[:, 1], "log_width": logs[:, 2] - logs[:, 0]}
    return pd.DataFrame(columns, pd.MultiIndex.from_product(series, names=["target", "location"]))
