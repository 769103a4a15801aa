import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from chromantis_assets.hubs.rounds import Calendar
from chromantis_assets.production.fitting import Blueprint
from chromantis_assets.production.releases import Releases
from chromantis_assets.simulation.demo import simulated_home
from chromantis_assets.simulation.mirror import write_mirror
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_assets.warehouse.archive import Archive
from tests import worlds
from tests.production_worlds import set_up_production

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """No test reaches the network or the user's own home, by Python or by git."""
    look_up = socket.getaddrinfo

    def loopback_only(host, *arguments, **options):
        assert host in (None, "localhost", "127.0.0.1", "::1"), f"a test tried to reach {host}"
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.setenv("CHROMANTIS_HOME", str(tmp_path / "unused-home"))


@pytest.fixture(scope="session")
def world():
    return worlds.small_world()


@pytest.fixture(scope="session")
def mirror(world, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mirror")
    write_mirror(folder, world, worlds.ORIGINS, worlds.ROUNDS)
    return folder


@pytest.fixture(scope="session")
def ingested_home(world, mirror, tmp_path_factory):
    """Shared between tests: read it, and take `home` to write."""
    home = simulated_home(tmp_path_factory.mktemp("ingested"), world.problem)
    ingest(plan_ingest(home, mirror))
    worlds.save_recipe(home, "tiny")
    return home


@pytest.fixture
def home(ingested_home, tmp_path):
    """A private copy of a home that holds the small world and the recipe `tiny`."""
    return Home(shutil.copytree(ingested_home.path, tmp_path / "home"))


@pytest.fixture(scope="module")
def calendar(ingested_home):
    return Calendar(Archive(ingested_home))


@pytest.fixture(scope="module")
def round_(calendar):
    """FluSight's first round."""
    return calendar.round("flusight", worlds.ROUNDS[0])


@pytest.fixture(scope="session")
def released_home(ingested_home, tmp_path_factory):
    """Set up for production, with a release of the first round. Shared between tests: copy it to write."""
    home = set_up_production(Home(shutil.copytree(ingested_home.path, tmp_path_factory.mktemp("released") / "home")))
    Releases(home).promote(Blueprint(Workspace.open(home)).fit(worlds.ROUNDS[0]).name)
    return home


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "hubs" / "flusight.bundle").exists():
        pytest.skip(f"the real data is not in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def real_home(shared, tmp_path_factory):
    """The real data, ingested once for the whole run. Mark its tests `xdist_group("real data")`."""
    home = Home(tmp_path_factory.mktemp("real"))
    ingest(plan_ingest(home, shared))
    return home


@pytest.fixture
def chromantis():
    """Runs the command line in a process of its own, as a user would."""

    def run(home, *arguments):
        environment = os.environ | {"CHROMANTIS_HOME": str(home.path)}
        command = [sys.executable, "-m", "chromantis_assets", *map(str, arguments)]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=280)

    return run
