"""Steadiness scores, labelled for the tables that the backtest and study pages share."""

from collections.abc import Collection
from datetime import date

import pandas as pd

from chromantis_models.core.weeks import season_of, season_weeks


def labelled_steadiness(rows: pd.DataFrame, seasons: Collection[str]) -> pd.DataFrame:
    """The seasons' rows with the `table` that each belongs to and its column's `heading`, for `cut` and `part`."""
    if rows.empty:
        return rows
    labels = [_labels(cut, part, seasons) for cut, part in zip(rows["cut"], rows["part"], strict=True)]
    tables, headings = zip(*labels, strict=True)
    return rows.drop(columns=["cut", "part"]).assign(table=tables, heading=headings)


def _labels(cut: str, part: str, seasons: Collection[str]) -> tuple[str, str]:
    if cut != "month":
        return "By phase of the epidemic", "The nation" if cut == "nation" else part.capitalize()
    middle = date.fromisoformat(f"{part}-15")
    if season_of(middle) in seasons:
        return f"By month of {season_of(middle)}", f"{middle:%b}"
    nearest = min(seasons, key=lambda season: min(abs(week - middle) for week in season_weeks(season)))
    return f"By month of {nearest}", f"{middle:%b %Y}"  # a season can reach a week into its thirteenth month
