"""How a backtest's scores were obtained, as every page that shows them says it."""

import re
from typing import Any

from chromantis_assets.pipeline.studies import StudyResult
from chromantis_assets.reports.score_text import describe_method

INPUTS = {
    "as_published": "inputs as published by each deadline",
    "reported": "reported inputs, with gaps filled from final values",
    "prescribed": "final values with artificial errors as inputs",
    "finalized": "final values as inputs",
}
FOLDS = {"forward": "Forward folds", "leave_one_season_out": "Retrospective folds, which also train on later seasons"}


def summarize_method(method: dict[str, Any]) -> dict[str, Any]:
    members, is_forward = method["members"], method["folds"] == "forward"
    filled, cells = (sum(member[name] for member in members) for name in ("filled_cells", "newest_cells"))
    warned = any(note.startswith("Hindsight") for member in members for note in member["notes"])
    return {
        "summary": f"{FOLDS[method['folds']]}; {INPUTS[method['inputs']]}; "
        f"{filled / max(cells, 1):.1%} of the newest input cells filled from later releases.",
        "hindsight": warned or not is_forward or method["inputs"] != "as_published",
        "details": "\n".join(describe_method(method)[1:]),
    }


def summarize_study(study: StudyResult) -> dict[str, Any]:
    """A study's first note names its folds and inputs, and later ones each recipe's share of filled cells."""
    design, *notes = dict.fromkeys(study.notes)
    shares = sorted({int(share) for note in notes for share in re.findall(r"(\d+)% of the newest input cells", note)})
    filled = "–".join(map(str, dict.fromkeys(shares[:1] + shares[-1:]))) or "0"
    words = design
    for folds, text in FOLDS.items():
        words = re.sub(f"^{folds} folds,", f"{text};", words)
    for inputs, text in INPUTS.items():
        words = words.replace(f"; {inputs} inputs;", f"; {text};", 1)
    return {
        "summary": f"{words} {filled}% of the newest input cells filled from later releases.",
        "hindsight": not design.startswith("forward folds, as_published") or any("Hindsight" in note for note in notes),
        "details": "\n".join(notes),
    }
