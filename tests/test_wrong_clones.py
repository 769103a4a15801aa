"""`submit` commits only to a clone of the hub that the files are for."""

import json
import subprocess

import pytest

from chromantis_assets.hubs.forks import Fork
from chromantis_assets.hubs.identity import ADMIN_FILE, require_clone_of_hub
from chromantis_assets.production.submitting import submit
from chromantis_assets.stages.workspace import Workspace
from chromantis_models.core.exceptions import ChromantisError
from tests import production_worlds, worlds

DAY = worlds.ROUNDS[0]
NOW = production_worlds.wednesday(DAY)


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@team.example"]
    subprocess.run(["git", *identity, "-C", folder, *arguments], check=True, capture_output=True)


def test_submit_refuses_another_hubs_clone(home, mirror, tmp_path):
    git(tmp_path, "clone", mirror / "hubs" / "rsv.bundle", "fork")
    production_worlds.forecast(home, DAY, recipe="baseline")
    with pytest.raises(ChromantisError, match=r"another hub.*none of the targets of covid"):
        list(submit(Workspace.open(home), DAY, {"covid": tmp_path / "fork"}, NOW))


def test_a_hub_with_the_same_targets_is_told_by_its_name(ingested_home, mirror, tmp_path):
    workspace, folder = Workspace.open(ingested_home), tmp_path / "fork"
    git(tmp_path, "clone", mirror / "hubs" / "rsv.bundle", "fork")
    require_clone_of_hub(Fork(folder, "new"), workspace.calendar.round("rsv", DAY), workspace.archive)
    (folder / ADMIN_FILE).write_text(json.dumps({"name": "A state's RSV hub"}))
    git(folder, "commit", "-am", "Rename")
    with pytest.raises(ChromantisError, match=r"another hub.*A state's RSV hub"):
        require_clone_of_hub(Fork(folder, "new"), workspace.calendar.round("rsv", DAY), workspace.archive)
