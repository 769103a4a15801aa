"""A study's result as text."""

from collections.abc import Iterator
from datetime import date
from itertools import groupby
from typing import Any

import pandas as pd

from chromantis_assets.reports.score_text import describe_unknown_revisions, side_by_side, table
from chromantis_assets.scoring.steadiness import PHASES
from chromantis_assets.studies.results import StudyResult
from chromantis_models.core.weeks import season_of


def describe_study(result: StudyResult, style: str = "simple") -> str:
    """A study's ranking, choices, diagnostics and notes. `style` is one of tabulate's table formats."""
    ranking = pd.DataFrame([_ranking_row(row, result.seasons) for row in result.ranking.to_dict("records")])
    titled = {
        "Composite relative WIS; lower is better. Mean ± SD over seeds": ranking,
        "Choices": result.choices,
        "Other views, as diagnostics": result.diagnostics,
    }
    blocks = [
        f"{title}\n\n{table(frame, {column: column for column in frame.columns}, '.3f', style)}"
        for title, frame in titled.items()
        if not frame.empty
    ]
    blocks[1:1] = _steadiness(result, style)
    notes = list(dict.fromkeys(result.notes))
    if signals := result.method.get("unknown_revisions"):
        notes.append(f"Hindsight: {describe_unknown_revisions(signals)}")
    return "\n\n".join([*blocks, "\n".join(f"- {note}" for note in notes)])


def _steadiness(result: StudyResult, style: str) -> Iterator[str]:
    """The pooled seeds by month, in a table for each season, and by phase and for the nation."""
    if (cuts := result.steadiness).empty:
        return
    title = "Log score and 95% coverage, pooled, as means over the targets"
    months = sorted(set(cuts.loc[cuts["cut"] == "month", "part"]))
    for _, own in groupby(months, lambda month: season_of(date.fromisoformat(f"{month}-15"))):
        yield f"{title}: by month\n\n{side_by_side(cuts, ['recipe'], list(own), style)}"
    others = [part for part in (*PHASES, "nation") if part in set(cuts["part"])]
    title += ": by phase, and for the nation" if "nation" in others else ": by phase"
    yield f"{title}\n\n{side_by_side(cuts, ['recipe'], others, style)}"
    if "worst_month_of" in result.ranking:
        columns = {"recipe": "recipe", "worst_month": "log", "worst_month_of": "of", "worst_coverage_95": "lowest 95%"}
        worst = result.ranking.dropna(subset="worst_month")
        yield f"The worst month of any target\n\n{table(worst, columns, '.3f', style)}"


def _mean_and_sd(mean: float, sd: float) -> str:
    return f"{mean:.3f}" if pd.isna(sd) else f"{mean:.3f} ± {sd:.3f}"


def _ranking_row(row: dict[Any, Any], seasons: list[str]) -> dict[str, Any]:
    cells = {"recipe": row["recipe"], "seeds": row["seeds"]}
    if pd.isna(row["mean"]):
        return cells
    cells["composite"] = _mean_and_sd(row["mean"], row["sd"])
    scored = [season for season in seasons if pd.notna(row[f"mean {season}"])]
    if len(scored) > 1:
        cells |= {season: _mean_and_sd(row[f"mean {season}"], row[f"sd {season}"]) for season in scored}
    if pd.notna(row.get("difference")):
        cells["vs control [95%]"] = f"{row['difference']:+.3f} [{row['low']:+.3f}, {row['high']:+.3f}]"
        cells["seeds better"] = f"{row['seeds_better']:.0f}"
    return cells | {
        "pooled": row["pooled"],
        "worst month": row.get("worst_month"),
        "50%": row["coverage_50"],
        "95%": row["coverage_95"],
        "pairs": row["pairs"],
        "missing": row["missing"],
        "unicorn": "yes" if row["unicorn"] else "no",
    }
