"""Writes the tables of docs/recipes.md from the schema: `python -m tests.recipe_reference`."""

import inspect
import json
import typing
from pathlib import Path

from chromantis_models.core import recipe

PAGE = Path(__file__).parents[1] / "docs" / "recipes.md"
MARK = "<!-- Generated from here on by `python -m tests.recipe_reference`. -->\n"


def allowed_words(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return list(typing.get_args(annotation))
    return [word for argument in typing.get_args(annotation) for word in allowed_words(argument)]


def one_line(text):
    return " ".join(text.split())


def tables():
    lines = []
    for part in (*reversed(recipe.Recipe.__bases__), recipe.Mixture):
        lines += ["", f"### {part.__name__.removesuffix('Choices')}", "", one_line(inspect.getdoc(part)), ""]
        lines += ["| Field | Default | Meaning |", "|---|---|---|"]
        for name, field in part.model_fields.items():
            default = "required" if field.is_required() else f"`{json.dumps(field.default)}`".replace("`null`", "unset")
            words = ", ".join(f"`{word}`" for word in allowed_words(field.annotation))
            lines.append(f"| `{name}` | {default} | {words and words + '. '}{one_line(field.description)} |")
    return "\n".join(lines) + "\n"


def page():
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + tables()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
