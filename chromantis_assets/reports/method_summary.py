"""How a backtest's scores were obtained, as every page that shows them says it."""

from typing import Any

from chromantis_assets.reports.score_text import describe_method, describe_unknown_revisions
from chromantis_assets.studies.results import StudyResult

INPUTS = {
    "as_published": "inputs as published by each deadline",
    "reported": "reported inputs, with gaps filled from final values",
    "prescribed": "final values with artificial errors as inputs",
    "finalized": "final values as inputs",
}
FOLDS = {"forward": "Forward folds", "leave_one_season_out": "Retrospective folds, which also train on later seasons"}


def summarize_method(method: dict[str, Any]) -> dict[str, Any]:
    return _summary(method) | {"details": "\n".join(describe_method(method)[1:])}


def summarize_study(study: StudyResult) -> dict[str, Any]:
    """The first note of a study that has no `method` names its folds and inputs."""
    design, *notes = dict.fromkeys(study.notes)
    if study.method:
        return _summary(study.method) | {"details": "\n".join([design, *notes])}
    is_plain = design.startswith("forward folds, as_published") and not any("Hindsight" in note for note in notes)
    return {"summary": design, "hindsight": not is_plain, "details": "\n".join(notes)}


def _summary(method: dict[str, Any]) -> dict[str, Any]:
    members, folds = method["members"], FOLDS[method["folds"]]
    if signals := method.get("unknown_revisions"):
        return {"summary": f"{folds}; {describe_unknown_revisions(signals)}", "hindsight": True}
    filled, cells = (sum(member[name] for member in members) for name in ("filled_cells", "newest_cells"))
    warned = any(note.startswith("Hindsight") for member in members for note in member["notes"])
    return {
        "summary": f"{folds}; {INPUTS[method['inputs']]}; "
        f"{filled / max(cells, 1):.1%} of the newest input cells filled from later releases.",
        "hindsight": warned or (method["folds"], method["inputs"]) != ("forward", "as_published"),
    }
