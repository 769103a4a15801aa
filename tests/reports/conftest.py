import csv
import shutil
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

import pandas as pd
import pytest
import tomlkit
from dagster import DagsterInstance
from playwright.sync_api import sync_playwright

from chromantis_assets.api import Project
from chromantis_assets.cli.modelling import study
from chromantis_assets.cli.runs import run_backtest
from chromantis_assets.definitions import defs
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.hubs.validation import plausibility
from chromantis_assets.reports.report import write_report
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_models.core.weeks import WEEK
from tests import age_groups, production_worlds, worlds

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
CLINIC_ROUNDS = [date(2025, 1, 11), date(2025, 1, 18), date(2025, 2, 1)]
SCRIPT, FORMULA = "</script><script>window.ran=1</script><b>x</b>", "=1+1"


@dataclass
class Reported:
    home: Home
    hub_files: Path
    report: Path

    def rows(self, hub, location, reference_date):
        (file,) = (self.hub_files / hub).rglob(f"{reference_date}-*.csv")
        return pd.read_csv(file, dtype={"location": str, "output_type_id": str}).query("location == @location")

    def quantiles(self, hub, target, location, reference_date):
        """(horizon, level) from the hub file."""
        rows = self.rows(hub, location, reference_date).query("output_type == 'quantile' and target == @target")
        return rows.astype({"output_type_id": float}).pivot(index="horizon", columns="output_type_id", values="value")


@pytest.fixture(scope="session")
def backtested(ingested_home, tmp_path_factory):
    """A home with a backtest and a study, and its report. Read it, and take `own_home` to write."""
    folder = tmp_path_factory.mktemp("backtested")
    home = Home(shutil.copytree(ingested_home.path, folder / "home"))
    run_backtest(home, "tiny", worlds.SEASON, 1, 0, folder / "hubs")
    recipes = {FORMULA: worlds.TINY, SCRIPT: worlds.TINY | {"forecast_view": "half"}}
    (folder / "views.toml").write_text(tomlkit.dumps({"seasons": [worlds.SEASON], "seeds": 1, "recipes": recipes}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CHROMANTIS_HOME", str(home.path))
        study(str(folder / "views.toml"))
    write_report(Workspace.open(home), folder / "report")
    return Reported(home, folder / "hubs", folder / "report")


@pytest.fixture
def odd_names():
    return SCRIPT, FORMULA


@pytest.fixture
def own_home(backtested, tmp_path):
    return Home(shutil.copytree(backtested.home.path, tmp_path / "home"))


@pytest.fixture(scope="session")
def weekly_run(backtested, tmp_path_factory):
    """That home after Wednesday's job, with one data point overridden."""
    home = Home(shutil.copytree(backtested.home.path, tmp_path_factory.mktemp("weekly") / "home"))
    day = worlds.ROUNDS[1]
    override = {"location": "TX", "week": day - WEEK, "reason": SCRIPT}
    (home.path / "overrides.toml").write_text(tomlkit.dumps({"exclude": [override]}))
    ops = {
        "production_forecast": {"config": {"recipe": "tiny", "seeds": 1}},
        "production_hub_files": {"config": {"folder": str(home.path / "out")}},
    }
    with DagsterInstance.ephemeral() as instance:
        instance.add_dynamic_partitions("round", [str(day)])
        defs.resolve_job_def("production").execute_in_process(
            {"ops": ops}, instance, str(day), resources={"home": HomeResource(path=str(home.path))}
        )
    return Reported(home, home.path / "out", home.path / "report")


@pytest.fixture(scope="session")
def clinics(tmp_path_factory):
    """A user's table with three production rounds, a week left out, and a study over two seasons.

    Texas has reported zeros for 20 weeks by the last round, and New York is left out by an override.
    """
    folder = tmp_path_factory.mktemp("clinics")
    rows = age_groups.counts({"any": 60}, "All", last_week=CLINIC_ROUNDS[-1] - WEEK).query("age == 'All'")
    rows.loc[(rows["location"] == "48") & (rows["week"] >= CLINIC_ROUNDS[-1] - 20 * WEEK), "cases"] = 0
    home = Home(Project.from_frame(rows, targets={"cases": "count"}, national="US", home=folder / "home").home)
    (home.path / "overrides.toml").write_text('exclude = [{ location = "36", reason = "a new system" }]')
    with pytest.MonkeyPatch.context() as patch:
        for day in CLINIC_ROUNDS:
            patch.setattr(plausibility, "FAR_RATIO", 0 if day == CLINIC_ROUNDS[1] else 10)  # the validator warns
            production_worlds.forecast(home, day, datetime.now(UTC), recipe="baseline")
        recipes = {"flat": {"base": "baseline"}, "small": worlds.TINY, "wild": worlds.TINY | {"learning_rate": 1e30}}
        design = {"seasons": ["2023-24", "2024-25"], "seeds": 1, "recipes": recipes}
        (folder / "seasons.toml").write_text(tomlkit.dumps(design))
        patch.setenv("CHROMANTIS_HOME", str(home.path))
        study(str(folder / "seasons.toml"))
    write_report(Workspace.open(home), folder / "report")
    return Reported(home, home.paths.submissions, folder / "report")


@pytest.fixture(scope="session")
def two_weeks(released_home, tmp_path_factory):
    """A mixture's forecasts of two production rounds."""
    folder = tmp_path_factory.mktemp("two weeks")
    home = Home(shutil.copytree(released_home.path, folder / "home"))
    for day in worlds.ROUNDS[:2]:
        production_worlds.forecast(home, day)
    write_report(Workspace.open(home), folder / "report")
    return Reported(home, home.paths.submissions, folder / "report")


@pytest.fixture(scope="module")
def browser():
    if not (path := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip(f"none of {', '.join(BROWSERS)} is on PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
        yield launched
        launched.close()


class Reader:
    """A page as a person uses it."""

    def __init__(self, page):
        self.page, self.faults = page, []
        page.on("console", lambda message: message.type == "error" and self.faults.append(message.text))
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("request", lambda asked: asked.url.startswith(("file:", "blob:")) or self.faults.append(asked.url))

    def open(self, path, view=""):
        self.page.goto(path.as_uri() + view)
        self.wait()

    def paste(self, view):
        """Changes the address of the open page."""
        self.follow(lambda: self.page.goto(self.page.url.partition("#")[0] + view))

    def follow(self, navigate):
        """Waits until the page has heard of a step through the history, and is drawn."""
        self.page.evaluate("void (window.moved = new Promise(done => addEventListener('hashchange', done)))")
        navigate()
        self.page.evaluate("window.moved.then(() => {})")
        self.wait()

    def click(self, selector):
        self.page.click(selector)
        self.wait()

    def chosen(self):
        """The value of each list on the page."""
        return dict(self.page.eval_on_selector_all("select", "lists => lists.map(list => [list.id, list.value])"))

    def sees(self, selector):
        """Whether all of an element is on the screen."""
        box = self.page.locator(selector).bounding_box()
        return box["y"] >= 0 and box["y"] + box["height"] <= self.page.viewport_size["height"]

    def wait(self):
        self.page.wait_for_selector("main:not([aria-busy=true])")

    def choose(self, **choices):
        for name, value in choices.items():
            self.page.select_option(f"#{name}", str(value))
            self.wait()

    def text(self, selector):
        return self.page.inner_text(selector)

    def table(self, name):
        script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
        head, *rows = self.page.eval_on_selector_all(f"#{name} tr", script)
        return pd.DataFrame(rows, columns=head).set_index(head[0])

    def series(self, chart, name):
        """A chart's points, by x."""
        traces = self.page.eval_on_selector(f"#{chart} .canvas", "chart => chart.data")
        (trace,) = (trace for trace in traces if trace.get("name") == name)
        return {x: y for x, y in zip(trace["x"], trace["y"], strict=True) if y is not None}

    def download(self):
        with self.page.expect_download() as download:
            self.page.click("#download")
        with download.value.path().open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))


@pytest.fixture
def reader(browser):
    """Fails the test on a console error, or a request for anything but a file."""
    context = browser.new_context(offline=True, timezone_id="Pacific/Honolulu", viewport={"width": 1200, "height": 800})
    reader = Reader(context.new_page())
    yield reader
    context.close()
    assert reader.faults == []
