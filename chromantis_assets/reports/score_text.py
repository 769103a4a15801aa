"""Scores as text, for a terminal and for Dagster's metadata."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from tabulate import tabulate

from chromantis_assets.scoring.scorer import Scores
from chromantis_assets.scoring.steadiness import FEWEST_ROUNDS, PHASES
from chromantis_assets.stages.recipes import label_of

RELATIVE = {
    "season": "season", "target": "target", "tasks": "tasks", "missing": "missing",
    "relative": "relative", "log_relative": "log", "coverage_50": "50%", "coverage_95": "95%",
}  # fmt: skip
COMPONENTS = {
    "season": "season", "target": "target",
    "wis": "WIS", "dispersion": "spread", "overprediction": "over", "underprediction": "under",
    "log_wis": "log WIS", "log_dispersion": "spread", "log_overprediction": "over", "log_underprediction": "under",
}  # fmt: skip
NOWCAST_SCORES = {
    "target": "target", "age": "age", "tasks": "tasks", "relative_error": "error", "relative_wis": "WIS",
    "coverage_50": "50%", "coverage_95": "95%", "brier": "trend", "report_brier": "reports' trend",
}  # fmt: skip
PAIRWISE = {
    "season": "season", "target": "target", "model": "model", "tasks": "tasks",
    "pairwise": "natural", "log_pairwise": "log",
}  # fmt: skip
NATION = {name: heading for name, heading in RELATIVE.items() if name != "missing"}
PATHS = {
    "season": "season", "target": "target", "energy": "energy", "variogram": "variogram",
    "joint_energy": "joint\nenergy", "joint_variogram": "joint\nvariogram",
    "change_coverage_50": "change\n50%", "change_coverage_95": "change\n95%",
    "sum_ratio_01": "sum\n1%", "sum_ratio_99": "sum\n99%",
}  # fmt: skip
STEADY_MEASURES = {"log_relative": "log", "coverage_95": "95%"}


def table(frame: pd.DataFrame, columns: dict[str, str], digits: str = ".4f", style: str = "simple") -> str:
    """Some of a frame's columns as a text table. `columns` maps each to its heading; a dash stands for no value."""
    rows = frame[list(columns)].astype(object).where(frame[list(columns)].notna(), None).to_numpy().tolist()
    return tabulate(rows, list(columns.values()), style, floatfmt=digits, missingval="-")


def describe_scores(scores: Scores) -> str:
    """What `score` and `backtest` print: each model's tables, and then the pairwise ranking."""
    blocks = []
    for model, own in scores.targets.groupby("model"):
        blocks.append(f"{model}: WIS relative to the {scores.reference}, on matched tasks\n{table(own, RELATIVE)}")
        blocks.append("\n".join(_composites(scores.composites[scores.composites["model"] == model])))
        blocks.append(
            f"Mean WIS without the nation, and its parts\n{table(own[own['wis'].notna()], COMPONENTS, '.4g')}"
        )
        if len(parts := scores.breakdown[scores.breakdown["model"] == model]):
            columns = {name: name for name in parts.columns if name != "model"}
            blocks.append(f"The log score by horizon, and within two weeks of a peak\n{table(parts, columns, '.3f')}")
        blocks += _steadiness(*(own[own["model"] == model] for own in (scores.steadiness, scores.worst_months)))
        if len(scores.paths) and len(paths := scores.paths[scores.paths["model"] == model]):
            blocks.append(describe_paths(paths))
        if len(scores.strata) and len(strata := scores.strata[scores.strata["model"] == model]):
            columns = {name: RELATIVE.get(name, name) for name in strata.columns if name != "model"}
            blocks.append(f"Summed WIS without the nation, relative, by stratum\n{table(strata, columns, '.3f')}")
    if not scores.pairwise.empty:
        title = "Pairwise relative WIS without the nation, with the baseline at 1 (- is not comparable)"
        blocks.append(f"{title}\n{table(scores.pairwise, PAIRWISE)}")
    return "\n\n".join(blocks) or "Not comparable: no task is shared with a hub's ensemble or baseline."


def _steadiness(cuts: pd.DataFrame, worst_months: pd.DataFrame) -> Iterator[str]:
    """One model's tables by month, by phase and for the nation."""
    keys = ["season", "target"]
    worst = worst_months.assign(part="worst")
    for season, months in cuts[cuts["cut"] == "month"].groupby("season"):
        title = f"The log score and 95% coverage by month of {season}; the worst has {FEWEST_ROUNDS} rounds or more"
        rows = pd.concat([months, worst[worst["season"] == season]])
        yield f"{title}\n{side_by_side(rows, ['target'], [*sorted(set(months['part'])), 'worst'])}"
    if len(phases := cuts[cuts["cut"] == "phase"]):
        yield f"The log score and 95% coverage by epidemic phase\n{side_by_side(phases, keys, PHASES)}"
    if len(nation := cuts[cuts["cut"] == "nation"]):
        yield f"The nation alone\n{table(nation, NATION, '.3f')}"


def side_by_side(cuts: pd.DataFrame, keys: list[str], parts: Sequence[str], style: str = "simple") -> str:
    """A text table with a column for each of the `parts`, and for each key a row of log scores and one of coverage."""
    rows = []
    for key, own in cuts.groupby(keys, sort=False):
        values = own.set_index("part")[list(STEADY_MEASURES)].reindex(list(parts))
        for number, (measure, heading) in enumerate(STEADY_MEASURES.items()):
            rows.append([*("" if number else name for name in key), heading, *values[measure]])
    columns = [*keys, "", *parts]
    return table(pd.DataFrame(rows, columns=columns), {name: name for name in columns}, ".2f", style)


def describe_paths(paths: pd.DataFrame) -> str:
    """One model's scores of sample paths."""
    title = (
        "Sample paths: scores on the log scale, of each place and of all together (lower is better);\n"
        "coverage of a week's change; and percentiles of the parts' sum over their total"
    )
    return f"{title}\n{table(paths, PATHS, '.3g')}"


def describe_nowcast_scores(scores: pd.DataFrame) -> str:
    """What `backtest` prints of the season's nowcasts."""
    title = "Nowcasts: the median's error and the WIS over the report's own error, and the trend's Brier score"
    return f"{title}\n{table(scores, NOWCAST_SCORES, '.3f')}"


def _composites(composites: pd.DataFrame) -> Iterator[str]:
    for row in composites.to_dict("records"):
        if pd.isna(row["composite"]):
            yield f"composite {row['season']}: incomplete ({row['missing']} of {row['tasks']} tasks missing)"
        else:
            yield f"composite {row['season']}: {row['composite']:.4f}"


def describe_unknown_revisions(signals: list[str]) -> str:
    """The warning for signals whose earlier releases are not stored, as a clause that starts in lower case."""
    return (
        f"revisions are unknown for {', '.join(signals)}. Rounds without a stored release saw the newest values, "
        "so the scores may be better than they would have been in real time."
    )


def describe_method(method: dict[str, Any]) -> list[str]:
    """How a backtest's scores were obtained, with every use of hindsight named."""
    folds = "Forward folds" if method["folds"] == "forward" else "Retrospective (leave-one-season-out) folds"
    lines = [f"{folds}, {method['inputs']} inputs."]
    if signals := method.get("unknown_revisions"):
        lines.append(f"Hindsight: {describe_unknown_revisions(signals)}")
    for member in method["members"]:
        if not member["fits"]:
            lines += [f"{label_of(member['recipe'])}: nothing is fitted.", *(f"  {note}" for note in member["notes"])]
            continue
        first, *refits = member["fits"]
        cutoff = f"cutoff {first['cutoff'][:10]}" if first["cutoff"] else f"{first['held_out_season']} held out"
        donors = ", ".join(f"{name} {count}" for name, count in first["error_donors"].items() if count) or "none"
        lines.append(
            f"{label_of(member['recipe'])}: {len(member['seeds'])} seeds, {member['view']} view, {cutoff}"
            + (f" and {len(refits)} refits" if refits else "")
            + f"; seasons {', '.join(first['training_seasons'])}; error donor weeks: {donors}."
        )
        if "weights_cutoff" in first:
            start = first["weights_cutoff"] and f"from weights of {first['weights_cutoff']}"
            lines.append(f"  It started {start or 'from scratch, since no pretrained weights are old enough'}.")
        if first["borrowed_cells"]:
            lines.append(
                f"  {first['borrowed_cells']:,} training cells, 12 weeks old or more, are from later releases."
            )
        if method["inputs"] != "as_published":
            share = member["filled_cells"] / max(member["newest_cells"], 1)
            lines.append(
                f"  Hindsight: {member['filled_cells']:,} of {member['newest_cells']:,} newest input cells "
                f"({share:.0%}) were filled from final values."
            )
        if member["view"] != "raw":
            lines.append(textwrap.indent(describe_correction(first["correction_skill"]), "  "))
        for signal, scores in first.get("generator_rmse", {}).items():
            compared = ", ".join(f"{name} {value:.3f}" for name, value in scores.items())
            lines.append(f"  Error generator's RMSE on held-out blocks, {signal}: {compared}.")
        lines += [f"  {note}" for note in member["notes"]]
    return lines


def describe_correction(skill: list[dict[str, Any]], style: str = "simple") -> str:
    """A table of the mean absolute log error of real reports, as published and as corrected out of fold."""
    if not skill:
        return "No real report could be corrected: without pairs, the correction is the identity."
    frame = pd.DataFrame(skill).assign(reduction=lambda rows: 1 - rows["corrected_error"] / rows["raw_error"])
    return table(frame, {name: name.replace("_", " ") for name in frame.columns}, ".3f", style)
