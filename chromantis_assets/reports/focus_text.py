"""The forecast for the one location that a home is about, for the terminal."""

import pandas as pd
from tabulate import tabulate

from chromantis_assets.formats.places import location_name
from chromantis_assets.reports.names import signal_title
from chromantis_models.core.problem import Problem, Target


def describe_focus(rows: pd.DataFrame, problem: Problem) -> str:
    """A table of the median and the 95% range by week and target, from one round's hubverse rows."""
    place = problem.leading_location
    own = rows[(rows["location"] == place) & (rows["output_type"] == "quantile")]
    levels = own.assign(level=pd.to_numeric(own["output_type_id"]).round(6))
    columns = {
        signal_title(target): quantiles.pivot(index="target_end_date", columns="level", values="value")
        .reindex(columns=[0.5, 0.025, 0.975])
        .apply(_spoken, axis=1, target=target)
        for target in problem.targets
        if len(quantiles := levels[levels["target"] == target.name])
    }
    if not columns:
        return f"{location_name(problem, place)} has no forecast in this round."
    table = pd.DataFrame(columns).rename_axis("Week ending").fillna("–").reset_index()
    heading = f"{location_name(problem, place)}, which is {problem.focus} in the file: the median and the 95% range"
    return f"{heading}\n{tabulate(table.to_numpy().tolist(), list(table.columns), disable_numparse=True)}"


def _spoken(quantiles: "pd.Series[float]", target: Target) -> str:
    style = {"proportion": ".2%", "count": ",.0f", "rate": ",.1f"}[target.unit]
    median, low, high = (format(value, style) for value in quantiles)
    return median if quantiles.isna().any() else f"{median} ({low} to {high})"
