"""How a backtest's scores were obtained, as every page that shows them says it."""

from typing import Any

from chromantis_assets.reports.score_text import describe_method, describe_unknown_revisions
from chromantis_assets.stages.recipes import label_of
from chromantis_assets.studies.results import StudyResult

INPUTS = {
    "as_published": "inputs as published by each deadline",
    "reported": "reported inputs, with gaps filled from final values",
    "prescribed": "final values with artificial errors as inputs",
    "finalized": "final values as inputs",
}
FOLDS = {"forward": "Forward folds", "leave_one_season_out": "Retrospective folds, which also train on later seasons"}


def summarize_method(method: dict[str, Any]) -> dict[str, Any]:
    """A backtest's method for a page: a `summary` line, whether it uses `hindsight`, `warnings` and the `details`."""
    warnings = [f"{label_of(member['recipe'])}: {note}" for member in method["members"] for note in member["notes"]]
    return _summary(method) | {"details": "\n".join(describe_method(method)[1:]), "warnings": warnings}


def summarize_study(study: StudyResult) -> dict[str, Any]:
    """A study's method for a page, in the form of a backtest's. Its first note is its design, and the rest warn."""
    design, *warnings = dict.fromkeys(study.notes)
    return _summary(study.method) | {"details": design, "warnings": warnings}


def _summary(method: dict[str, Any]) -> dict[str, Any]:
    members, folds = method["members"], FOLDS[method["folds"]]
    if signals := method.get("unknown_revisions"):
        return {"summary": f"{folds}; {describe_unknown_revisions(signals)}", "hindsight": True}
    clauses = [folds, INPUTS[method["inputs"]]]
    if all("newest_cells" in member for member in members):
        filled, cells = (sum(member[name] for member in members) for name in ("filled_cells", "newest_cells"))
        clauses.append(f"{filled / max(cells, 1):.1%} of the newest input cells filled from later releases")
    is_real_time = (method["folds"], method["inputs"]) == ("forward", "as_published")
    return {
        "summary": f"{'; '.join(clauses)}.",
        "hindsight": not is_real_time or any(member["has_hindsight"] for member in members),
    }
