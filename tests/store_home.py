"""Writes a small simulated home to `tests/stored_homes/NAME.tar.xz`, which every later version must open.

Run `python -m tests.store_home NAME` when a release stores something new. Never replace an archive.
"""

import os
import sys
import tarfile
import tempfile
from datetime import date
from pathlib import Path

import tomlkit

from chromantis_assets.cli.modelling import study
from chromantis_assets.cli.production import forecast
from chromantis_assets.cli.releases import promote
from chromantis_assets.cli.runs import run_backtest
from chromantis_assets.definitions import models, results
from chromantis_assets.simulation.demo import simulated_home, simulated_problem
from chromantis_assets.simulation.epidemics import SimulatedWorld
from chromantis_assets.simulation.mirror import write_mirror
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.storage.home import Home
from tests import feeds, production_worlds, worlds

FOLDER = Path(__file__).with_name("stored_homes")
ROUNDS = worlds.ROUNDS[:2]
ORIGINS = [week for week in worlds.ORIGINS if date(2025, 9, 1) < week < date(2026, 1, 1)]
REMADE = ("cache", "derived", "warehouse.duckdb", "outbox")


def fill(folder):
    models.PLOTTED_FOLDS = results.PLOTTED_FOLDS = 0  # the plots would be half of the archive
    problem = simulated_problem(("US", "06", "36"))
    problem = problem.model_copy(update={"targets": tuple(t for t in problem.targets if t.pathogen == "flu")})
    world = SimulatedWorld(problem, date(2025, 2, 1), ORIGINS[-1], seed=5)
    write_mirror(folder / "mirror", world, ORIGINS, ROUNDS)
    home = simulated_home(folder / "home", problem)
    (home.path / "own.csv").write_bytes(feeds.csv("date,location,name,population,ill", "2025-11-29,06,Coast,4e7,2"))
    table = {"name": "own", "path": "own.csv", "values": {"ill": "kinsa"}, "assume_on_time": True}
    feeds.declare(home, locations={"path": "own.csv", "name": "name"}, tables=[table])
    ingest(plan_ingest(home, folder / "mirror"))
    home = Home(home.path)
    home.remember(mirror=None)

    small = {"seeds": 1, "width": 4, "error_maturity_weeks": 4}
    worlds.save_recipe(home, "quantiles", **small)
    worlds.save_recipe(home, "sampled", **small, head="sampled", corrector_model="mlp")
    worlds.save_recipe(home, "boosted", **small, family="boosting", corrector_model="chain_ladder")
    (home.paths.recipes / "untuned.toml").write_text("base = 'pretrained'\ntuning_steps = 0")
    members = {"quantiles": 2, "sampled": 1, "boosted": 1, "untuned": 1, "growth": 1}
    (home.paths.recipes / "mixed.toml").write_text(tomlkit.dumps({"members": members}))
    home.remember(production={"recipe": "mixed", "peak_recipe": "sampled"})
    run_backtest(home, "mixed", worlds.SEASON, None, 0, folder / "out")
    design = {"seasons": [worlds.SEASON], "seeds": 1, "recipes": {"small": worlds.TINY | small}}
    (folder / "stored.toml").write_text(tomlkit.dumps(design))
    os.environ["CHROMANTIS_HOME"] = str(home.path)
    study(str(folder / "stored.toml"))
    promote(production_worlds.forecast(home, ROUNDS[0]).record.release)
    forecast(folder / "out", str(ROUNDS[0]))  # a run of the weekly assets, for the Dagster instance
    return home


def kept(member):
    return None if Path(member.name).name in REMADE or member.name.endswith(".lock") else member


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        tarfile.open(FOLDER / f"{sys.argv[1]}.tar.xz", "x:xz", preset=9) as archive,
    ):
        archive.add(fill(Path(scratch)).path, "home", filter=kept)
