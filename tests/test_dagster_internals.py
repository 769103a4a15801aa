"""What Chromantis takes from Dagster beyond its public API."""

import re
from pathlib import Path

import dagster as dg

import chromantis_assets
from chromantis_assets.definitions import dagster_internals, pods


def test_dagster_is_the_version_whose_internals_were_checked():
    assert dg.__version__ == dagster_internals.CHECKED_VERSION, (
        "Dagster was upgraded, and definitions/dagster_internals.py uses parts of it that may change without notice. "
        "Run tests/test_{assets,backfills,lineage,run_queue}.py and `make test-k8s`, and then set CHECKED_VERSION."
    )


def test_only_one_file_imports_dagsters_private_modules():
    private = re.compile(r"^\s*(from|import) dagster\w*(\.\w+)*\._", re.MULTILINE)
    files = Path(chromantis_assets.__file__).parent.rglob("*.py")
    assert [file.name for file in files if private.search(file.read_text())] == ["dagster_internals.py"]


def test_the_methods_that_the_pod_executor_replaces_still_exist():
    for own in (pods.StepPods, pods.PodExecutor):
        replaced = {name for name, value in vars(own).items() if callable(value)} - {"stop_all"}
        assert {name for name in replaced if not hasattr(own.__base__, name)} == set()
