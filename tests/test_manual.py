"""The manual's examples, run as they are written, on simulated data and with every recipe cut short."""

import re
import shlex
from datetime import date, time

import duckdb
import pandas as pd

from chromantis_assets.hubs.registry import Hubs
from chromantis_assets.hubs.rounds import Calendar
from chromantis_assets.hubs.team import metadata_text
from chromantis_assets.sources.declared import declared_sources
from chromantis_assets.stages.recipes import RecipeBook
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.overrides import Overrides
from chromantis_assets.warehouse.archive import Archive
from tests import commands, counties, feeds, manual, worlds

# tests/installed.py runs the demo. Releases have names that only a run can know, and tests of their own.
NOT_RUN = ("chromantis demo", "chromantis release")


def run_page(page, home, folder, changes=None):
    """Runs the page's commands, without what follows a pipe, and returns all that they printed."""
    lines = [line for block in manual.blocks(page, "sh") for line in block.splitlines()]
    script = "\n".join(line for line in lines if line.startswith("chromantis ") and not line.startswith(NOT_RUN))
    for old, new in (changes or {}).items():
        script = script.replace(old, new)
    assert script
    arguments = (shlex.split(line.partition("|")[0], comments=True)[1:] for line in script.splitlines())
    return "".join(commands.run(home, *own, folder=folder, tiny=True) for own in arguments)


def test_the_tutorial_runs_and_prints_what_it_explains(home, mirror, tmp_path):
    home.remember(mirror=str(mirror))
    output = run_page("tutorial.md", home, tmp_path, {"2025-11-22": str(worlds.ROUNDS[0])})
    for text in ("so one is fitted first", "Forward folds, as_published inputs.", "composite 2025-26: "):
        assert text in output
        assert text in "".join(manual.blocks("tutorial.md", "text"))
    assert len(list(tmp_path.glob("out/*/model-output/*/*.csv"))) == 3
    assert len(list(tmp_path.glob("backtest/*/model-output/*/*.csv"))) == 3 * (len(worlds.ROUNDS) - 1)
    assert (tmp_path / "report" / "index.html").exists()
    assert "warehouse files" in run_page("tasks/recover.md", home, tmp_path)


def test_a_changed_recipe_is_backtested_replayed_and_studied(home, tmp_path):
    pages, output = ("tasks/change-recipe.md", "tasks/compare-recipes.md"), ""
    for page in pages:
        manual.write_files(page, tmp_path)
        output += run_page(page, home, tmp_path)
    assert "corrected view" in output
    assert "vs control" in output
    assert RecipeBook(home).resolve(str(tmp_path / "mixed.toml"))


def test_the_recipes_of_added_models_are_valid(home, tmp_path):
    page = "tasks/add-model.md"
    manual.write_files(page, tmp_path)
    (tmp_path / "our-forecasts").mkdir()
    home.paths.families.mkdir()
    (home.paths.families / "trend.py").write_text(manual.blocks(page, "python")[0])
    assert len({RecipeBook(home).resolve(str(file)) for file in tmp_path.glob("*.toml")}) == 4


def test_the_examples_of_settings_files_are_valid(home):
    home.settings_file.unlink()
    for page in ("tasks/wednesdays.md", "tasks/bad-week.md", "reference/settings.md", "reference/sources.md"):
        manual.write_files(page, home.path)
    home = Home(home.path)
    assert home.settings.production.automatic
    assert not declared_sources(home).socrata.enabled
    assert Hubs.of(home)["flusight"].deadline(date(2026, 12, 26)).date() == date(2026, 12, 28)
    overrides = Overrides.from_file(home.path / "overrides.toml")
    assert (len(overrides.accept), len(overrides.exclude)) == (2, 1)
    for round_ in Calendar(Archive(home)).listed(worlds.ROUNDS[0]):
        assert "Our Team" in metadata_text(home, round_, "ourteam-default")


def test_the_worked_example_forecasts_a_hundred_counties(tmp_path):
    run_page("tasks/own-table.md", Home(tmp_path / "unused"), tmp_path)
    (file,) = tmp_path.glob("out/local/model-output/*/*.csv")
    rows = pd.read_csv(file, dtype={"location": str})
    assert (len(rows), rows["location"].nunique(), rows["location"].min()) == (100 * 4 * 23, 100, "03001")
    assert "revisions are unknown" in (tmp_path / "report" / "backtests.html").read_text()


def test_the_declarations_of_own_tables_read_such_tables(tmp_path):
    manual.write_files("tasks/own-table.md", tmp_path)
    with pd.ExcelWriter(tmp_path / "counties.xlsx") as book:
        for sheet in ("Counties", "Admissions"):
            counties.rows().to_excel(book, sheet_name=sheet)
    (tmp_path / "tests.csv").write_bytes(feeds.csv("week,county,reported_on,positive", "2024-09-14,3001,2024-09-25,12"))
    feeds.load(Home(tmp_path), None)
    assert feeds.known(Home(tmp_path), "positive tests") == {("03001", "2024-09-14"): 0.12}


def test_the_declarations_of_another_hub_are_valid(tmp_path):
    manual.write_files("tasks/other-hub.md", tmp_path)
    assert declared_sources(Home(tmp_path)).hubs[-1].name == "metro"
    assert Hubs.of(Home(tmp_path))["metro"].closing_time == time(20)


def test_the_sql_examples_return_rows_of_the_warehouse(ingested_home):
    as_of, set_aside = manual.blocks("reference/storage.md", "sql")
    with duckdb.connect(ingested_home.paths.catalog, read_only=True) as catalog:
        assert catalog.sql(as_of).fetchall()[0][0] == date(2026, 1, 3)
        assert catalog.sql(set_aside).fetchall() == []


def test_the_python_example_runs_without_dagster(tmp_path):
    (example,) = manual.blocks("tasks/python.md", "python")
    script = f"import sys\nfrom tests.commands import cut_recipes_short\ncut_recipes_short()\n{example}"
    output = commands.python(f"{script}\nassert 'dagster' not in sys.modules", tmp_path)
    assert re.search(r"Flu admissions +\d\.\d+", output)
    assert (tmp_path / "forecast.png").exists()
