import os
import secrets
import shutil
import subprocess

import dagster as dg
import pytest

from chromantis_assets.simulation.demo import simulated_home
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.storage.home import Home
from deploy.k8s.tests import stand_ins
from deploy.k8s.tests.driver import apply, kubectl, listed, wait_for
from tests.conftest import chromantis, mirror, offline, world  # noqa: F401
from tests.manifests import OVERLAYS, Manifests


@pytest.fixture(scope="session", autouse=True)
def only_in_the_test_cluster():
    """These tests must never act on whichever cluster kubectl happens to point at."""
    if os.environ.get("KUBECONFIG") != f"{os.environ.get('CLUSTER_FOLDER')}/kubeconfig":
        pytest.exit("Run these tests with `make test-k8s`, which starts a cluster for them.", returncode=2)


@pytest.fixture(scope="session")
def shared_home(world, mirror):  # noqa: F811
    stand_ins.HOME.mkdir()
    home = simulated_home(stand_ins.HOME, world.problem)
    ingest(plan_ingest(home, mirror))
    home.paths.recipes.mkdir(exist_ok=True)  # before the pods' user gets the home: both write recipes there
    return home


@pytest.fixture
def laptop_home(shared_home, tmp_path):
    """The same data, and none of the cluster's results."""
    results = shutil.ignore_patterns("models", "forecasts", "dagster", "studies")
    return Home(shutil.copytree(shared_home.path, tmp_path / "laptop", ignore=results))


@pytest.fixture(scope="session")
def instance(shared_home, tmp_path_factory):
    """Deploys the CPU overlay, and connects to its database."""
    manifests = stand_ins.for_one_node(Manifests.render(OVERLAYS / "cpu"))
    stand_ins.import_images(manifests)
    password = secrets.token_hex(16)
    apply([*manifests.of_kind("Namespace"), *stand_ins.volumes()])
    kubectl("create", "secret", "generic", "chromantis-postgres", f"--from-literal=postgresql-password={password}")
    apply(manifests)
    try:
        wait_for(lambda: ready_pods() == len(manifests.pods), "the services", pause=2)
        storage = {"postgres": {"postgres_url": f"postgresql://dagster:{password}@127.0.0.1/dagster"}}
        folder = str(tmp_path_factory.mktemp("instance"))
        with dg.DagsterInstance.local_temp(folder, overrides={"storage": storage}) as opened:
            wait_for(lambda: opened.get_dynamic_partitions("seed"), "the sensor's first tick", seconds=120)
            yield opened
    except AssertionError:
        describe_pods()
        raise


def ready_pods():
    containers = [status for pod in listed("pods") for status in pod["status"].get("containerStatuses", [])]
    assert all(container["restartCount"] < 3 for container in containers), "A service keeps crashing."
    return sum(container["ready"] for container in containers)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except Exception:
        describe_pods()  # the cluster will be gone by the time anyone reads the report
        raise


def describe_pods():
    print(kubectl("get", "pods"), kubectl("get", "events", "--field-selector", "type=Warning"), sep="\n")
    for pod in listed("pods"):
        name = pod["metadata"]["name"]
        log = subprocess.run(["kubectl", "logs", name, "--tail", "20"], capture_output=True, text=True, timeout=60)
        print(f"--- {name}\n{log.stdout}")
