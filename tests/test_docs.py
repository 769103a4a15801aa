import re
from pathlib import Path

import pytest

from chromantis_assets.cli import app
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
    for line in re.findall(r"(?:^|`)chromantis ([a-z-][^`#\n]*)", text, re.MULTILINE):
        command, words = get_command(app), re.sub(r"--home \S+", "", line).split()
        while hasattr(command, "commands") and words:
            command = command.commands[words.pop(0)]
        assert {word for word in words if word.startswith("--")} <= {o for p in command.params for o in p.opts}, line
