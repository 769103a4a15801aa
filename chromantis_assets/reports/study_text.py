"""A study's result as text."""

from typing import Any

import pandas as pd

from chromantis_assets.reports.score_text import describe_unknown_revisions, table
from chromantis_assets.studies.results import StudyResult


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
    notes = list(dict.fromkeys(result.notes))
    if signals := result.method.get("unknown_revisions"):
        notes.append(f"Hindsight: {describe_unknown_revisions(signals)}")
    return "\n\n".join([*blocks, "\n".join(f"- {note}" for note in notes)])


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
        "50%": row["coverage_50"],
        "95%": row["coverage_95"],
        "pairs": row["pairs"],
        "missing": row["missing"],
        "unicorn": "yes" if row["unicorn"] else "no",
    }
