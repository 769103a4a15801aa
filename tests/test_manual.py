"""The manual's examples, run as they are written, on simulated data and with every recipe cut short."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from chromantis_assets.sources.declared import declared_sources
from chromantis_assets.storage.home import Home
from tests import commands, counties, feeds, worlds

ROOT = Path(__file__).parents[1]
# The simulated world has one season with rounds.
IN_THE_SMALL_WORLD = {
    "2026-01-10": str(worlds.ROUNDS[1]),
    '"2024-25", ': "",
    "forecast --out": "forecast --round 2025-12-13 --out",
}
# tests/installed.py runs the first two; the third needs the network; the others are hours of study.
NOT_RUN = ("chromantis demo", "chromantis ui", "--public", "artificial_vintaging")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def run_page(page, home, folder, changes):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("chromantis ")]
    lines = [line for line in lines if not any(text in line for text in NOT_RUN)]
    assert lines
    for line in lines:
        commands.run(home, *shlex.split(adapted(line, changes), comments=True)[1:], folder=folder, tiny=True)


def adapted(text, changes):
    for old, new in changes.items():
        text = text.replace(old, new)
    return text


@pytest.mark.parametrize(
    "pages",
    [["README.md", "docs/reports.md", "docs/data.md", "docs/recovery.md"], ["docs/recipes.md", "docs/studies.md"]],
    ids=lambda pages: pages[0],
)
def test_the_commands_run(pages, home, mirror, tmp_path):
    changes = IN_THE_SMALL_WORLD | {"--mirror DIR": f"--mirror {mirror}"}
    for page in pages:
        if examples := blocks(page, "toml"):
            (tmp_path / "mine.toml").write_text(adapted(examples[0], changes))
        run_page(page, home, tmp_path, changes)
    assert len(list(tmp_path.glob("out/*/model-output/*/*.csv"))) >= 3 * (len(worlds.ROUNDS) - 1)


def test_the_worked_example_forecasts_a_hundred_counties(tmp_path):
    run_page("docs/own-data.md", Home(tmp_path / "unused"), tmp_path, {})
    (file,) = tmp_path.glob("out/local/model-output/*/*.csv")
    rows = pd.read_csv(file, dtype={"location": str})
    assert (len(rows), rows["location"].nunique(), rows["location"].min()) == (100 * 4 * 23, 100, "03001")
    assert "revisions are unknown" in (tmp_path / "report" / "backtests.html").read_text()


def test_the_declarations_of_own_data_read_such_tables(tmp_path):
    problem, tables, hub = blocks("docs/own-data.md", "toml")
    (tmp_path / "problem.toml").write_text(problem)
    (tmp_path / "sources.toml").write_text(tables + hub)
    with pd.ExcelWriter(tmp_path / "counties.xlsx") as book:
        for sheet in ("Counties", "Admissions"):
            counties.rows().to_excel(book, sheet_name=sheet)
    (tmp_path / "tests.csv").write_bytes(feeds.csv("week,county,reported_on,positive", "2024-09-14,3001,2024-09-25,12"))
    feeds.load(Home(tmp_path), None)
    assert feeds.known(Home(tmp_path), "positive tests") == {("03001", "2024-09-14"): 0.12}
    assert declared_sources(Home(tmp_path)).hubs[-1].name == "metro"


def test_the_python_example_runs_without_dagster(tmp_path):
    (example,) = blocks("docs/python.md", "python")
    script = f"import sys\nfrom tests.commands import cut_recipes_short\ncut_recipes_short()\n{example}"
    output = commands.python(f"{script}\nassert 'dagster' not in sys.modules", tmp_path)
    assert re.search(r"Flu admissions +\d\.\d+", output)
    assert (tmp_path / "forecast.png").exists()
