"""Steadiness scores, labelled for the tables that the backtest and study pages share."""

from datetime import date

import pandas as pd

from chromantis_models.core.weeks import season_of


def labelled_steadiness(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with the `table` that each belongs to and its column's `heading`, in place of `cut` and `part`."""
    if rows.empty:
        return rows
    tables, headings = zip(*map(_labels, rows["cut"], rows["part"]), strict=True)
    return rows.drop(columns=["cut", "part"]).assign(table=tables, heading=headings).round(4)


def _labels(cut: str, part: str) -> tuple[str, str]:
    if cut != "month":
        return "By phase of the epidemic", "The nation" if cut == "nation" else part.capitalize()
    middle = date.fromisoformat(f"{part}-15")
    return f"By month of {season_of(middle)}", f"{middle:%b}"
