"""The manual's text: its links, its flags and its terms. test_manual.py runs its examples."""

import re
import subprocess

import pytest
from typer.main import get_command

from chromantis_assets.cli import app
from tests import recipe_reference
from tests.manual import DOCS, ROOT

MANUAL = sorted(DOCS.rglob("*.md"))
PAGES = [ROOT / "README.md", *MANUAL]
# The glossary's headings that a newcomer could not guess, each with the words that use it.
TERMS = {
    "hub": r"hubs?(?! ensemble)",
    "round": r"rounds?",
    "reference-date": r"reference dates?",
    "origin": r"origins?",
    "horizon": r"horizons?",
    "home": r"homes?",
    "signal": r"signals?",
    "target": r"targets?",
    "covariate": r"covariates?",
    "problem": r"problem",
    "release": r"(?:data |model )?releases?",
    "ingest": r"ingest(?:s|ed)?",
    "warehouse": r"warehouse",
    "mirror": r"mirror",
    "set-aside": r"sets? aside",
    "mask": r"mask(?:s|ed)?",
    "stale": r"stale",
    "panel": r"panels?",
    "family": r"family|families",
    "recipe": r"recipes?",
    "mixture": r"mixtures?",
    "fit": r"fits?",
    "seed": r"seeds?",
    "stack": r"stacks?",
    "correction": r"corrections?",
    "artificial-errors": r"artificial errors",
    "view": r"(?<!SQL )views?",
    "quantile": r"quantiles?",
    "sample-path": r"sample paths?",
    "baseline": r"baseline",
    "backtest": r"backtest(?:s|ed)?",
    "fold": r"folds?",
    "cutoff": r"cutoff",
    "hindsight": r"hindsight",
    "wis": r"WIS",
    "hub-ensemble": r"hub ensemble",
    "composite": r"composites?",
    "coverage": r"coverage",
    "asset": r"assets?",
    "partition": r"partitions?",
    "backfill": r"backfills?",
    "sensor": r"sensors?",
}
CODE = r"(?s:```.*?```)|`[^`\n]+`"


def by_name(page):
    return str(page.relative_to(ROOT))


def blanked(text, pattern):
    return re.sub(pattern, lambda found: " " * len(found[0]), text, flags=re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", blanked(page.read_text(encoding="utf-8"), r"(?s:```.*?```)"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the repository."""
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", blanked(page.read_text(encoding="utf-8"), CODE))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def first_unexplained(text, words):
    """The first use of the words in prose, unless it is in a link, or in bold as where a page explains a term."""
    prose = blanked(text, rf"{CODE}|^#+ .*|^\|.*\n\|---|(?<=\])\([^)]*\)")
    use = re.search(rf"(?<![\w/-])(?:{words})(?![\w/-])", prose, re.IGNORECASE)
    explained = re.finditer(r"\[[^\]]*\]|\*\*.*?\*\*", prose)
    return None if use and any(span.start() < use.start() < span.end() for span in explained) else use


def test_the_recipe_reference_is_true_to_the_schema():
    assert recipe_reference.PAGE.read_text(encoding="utf-8") == recipe_reference.page()


@pytest.mark.parametrize("page", PAGES, ids=by_name)
def test_links_lead_to_a_file_and_to_a_heading_in_it(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file), f"{file.name} has no heading {anchor}"


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert set(MANUAL) - {file for file, _ in links(index)} == {index}


def test_the_pages_that_the_code_names_exist():
    folders = ["chromantis_assets", "chromantis_models", "benchmarks", "deploy", "sql", "tests"]
    search = ["grep", "-rIohE", r"docs/[a-z/-]+\.md", *folders]
    named = set(subprocess.run(search, cwd=ROOT, capture_output=True, text=True, check=True).stdout.split())
    assert [page for page in named if not (ROOT / page).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=by_name)
def test_commands_take_the_flags_shown(page):
    text = re.sub(r"(?s)```text.*?```", "", page.read_text(encoding="utf-8"))
    for line in re.findall(r"(?:^|`)chromantis ([a-z-][^`#|\n]*)", text, re.MULTILINE):
        command, words = get_command(app), re.sub(r"--home \S+", "", line).split()
        while hasattr(command, "commands") and words:
            command = command.commands[words.pop(0)]
        assert {word for word in words if word.startswith("--")} <= {o for p in command.params for o in p.opts}, line


def test_the_reference_has_every_command():
    text = (DOCS / "reference" / "commands.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `chromantis ([a-z-]+)", text, re.MULTILINE)) == set(get_command(app).commands)


def test_the_glossary_has_every_term():
    assert set(TERMS) <= anchors(DOCS / "glossary.md")


@pytest.mark.parametrize("page", [page for page in MANUAL if page.stem not in ("glossary", "README")], ids=by_name)
def test_a_term_is_explained_or_linked_where_a_page_first_uses_it(page):
    text = page.read_text(encoding="utf-8")
    assert [term for term, words in TERMS.items() if first_unexplained(text, words)] == []
