"""Writes the tables of docs/reference/recipes.md from the schema: `python -m tests.recipe_reference`."""

import inspect
import json
import typing
from pathlib import Path

from chromantis_assets.stages.member_files import HubFilesChoices
from chromantis_models.core.recipe import DataChoices, Mixture
from chromantis_models.examples.choices import AugmentationChoices, ExampleChoices
from chromantis_models.families.boosting.family import BoostingChoices
from chromantis_models.families.chronos2.recipe import Chronos2Choices
from chromantis_models.families.growth.family import GrowthChoices
from chromantis_models.families.network.recipe import NetworkChoices, TrainingChoices
from chromantis_models.families.pretrained.family import TuningChoices
from chromantis_models.families.regressor.family import RegressorChoices
from chromantis_models.revisions.choices import CorrectionChoices, ErrorChoices, HistoryChoices, ViewChoices

LEARNING = "`network`, `boosting` and `sklearn`"
# Each part's heading, and the families that have it.
PARTS = {
    DataChoices: ("Data", "every family that learns"),
    ExampleChoices: ("Examples", LEARNING),
    AugmentationChoices: ("Augmentation", LEARNING),
    HistoryChoices: ("History", LEARNING),
    ErrorChoices: ("Error", LEARNING),
    CorrectionChoices: ("Correction", LEARNING),
    ViewChoices: ("View", LEARNING),
    TuningChoices: ("Tuning", "`pretrained`"),
    GrowthChoices: ("Growth", "`growth`"),
    NetworkChoices: ("Network", "`network`"),
    TrainingChoices: ("Training", "`network`"),
    BoostingChoices: ("Boosting", "`boosting`"),
    RegressorChoices: ("Regressor", "`sklearn`"),
    Chronos2Choices: ("Chronos-2", "`chronos2`"),
    HubFilesChoices: ("Hub files", "`hub_files`"),
    Mixture: ("Mixture", "mixtures"),
}

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "recipes.md"
MARK = "<!-- Generated from here on by `python -m tests.recipe_reference`. -->\n"


def allowed_words(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return list(typing.get_args(annotation))
    return [word for argument in typing.get_args(annotation) for word in allowed_words(argument)]


def one_line(text):
    return " ".join(text.split())


def tables():
    lines = []
    for part, (heading, families) in PARTS.items():
        lines += ["", f"### {heading}", "", f"{one_line(inspect.getdoc(part))} For {families}.", ""]
        lines += ["| Field | Default | Meaning |", "|---|---|---|"]
        for name, field in part.model_fields.items():
            value = (
                None if field.is_required() else json.dumps(field.get_default(call_default_factory=True), default=str)
            )
            default = {None: "required", "null": "unset"}.get(value, f"`{value}`")
            words = ", ".join(f"`{word}`" for word in allowed_words(field.annotation))
            lines.append(f"| `{name}` | {default} | {words and words + '. '}{one_line(field.description)} |")
    return "\n".join(lines) + "\n"


def page():
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + tables()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
