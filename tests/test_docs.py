import re
from pathlib import Path

import pytest

from chromantis_assets.cli import app
from chromantis_assets.home import Home
from chromantis_assets.pipeline.recipes import RecipeBook
from chromantis_assets.pipeline.study_files import resolve_study
from tests import recipe_reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_recipe_reference_is_true_to_the_schema():
    assert recipe_reference.PAGE.read_text(encoding="utf-8") == recipe_reference.page()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_take_the_flags_shown(page):
    from typer.main import get_command

    text = page.read_text(encoding="utf-8")
    for link in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    for line in re.findall(r"(?:^|`)chromantis ([a-z][^`#\n]*)", text, re.MULTILINE):
        command, words = get_command(app), line.split()
        while hasattr(command, "commands") and words:
            command = command.commands[words.pop(0)]
        assert {word for word in words if word.startswith("--")} <= {o for p in command.params for o in p.opts}, line


def test_the_example_recipe_and_study_are_valid(tmp_path):
    book = RecipeBook(Home(tmp_path))
    for name in ("recipes", "studies"):
        example = re.search(r"```toml\n(.*?)```", (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8"), re.DOTALL)
        (tmp_path / f"{name}.toml").write_text(example[1], encoding="utf-8")
    assert len(book.members(book.resolve(str(tmp_path / "recipes.toml")))) == 1
    assert len(resolve_study(book, str(tmp_path / "studies.toml"), []).recipes) == 4
