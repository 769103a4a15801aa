"""Hard faults: nothing is lost, nothing half-written is read, and a rerun finishes the job.

Rewritten hub histories are in test_ingest.py, and failing services in test_live_sources.py.
"""

import random
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

import dagster as dg
import pytest
import torch

from chromantis_assets.cli.runs import run_backtest
from chromantis_assets.definitions.runner import open_instance
from chromantis_assets.production.verification import verify
from chromantis_assets.simulation.demo import simulated_home
from chromantis_assets.storage.home import Home
from chromantis_assets.warehouse.store import Store
from chromantis_models.families.network.stack import Stack
from tests import feeds, production_worlds, worlds
from tests.commands import Command, run

pytestmark = pytest.mark.xdist_group("faults")
OBSERVATIONS = "select * replace (epoch(released_at) as released_at) from observations order by all"


def jobs(mirror, out):
    return {
        "ingest": ["ingest", "--mirror", mirror],
        "backtest": ["backtest", "--season", worlds.SEASON, "--recipe", "tiny", "--out", out],
        "forecast": ["forecast", "--round", worlds.ROUNDS[1], "--out", out],
    }


def new_home(folder, world):
    home = production_worlds.set_up_production(simulated_home(folder / "home", world.problem))
    worlds.save_recipe(home, "tiny", history_correction=True, corrector_model="chain_ladder")
    return home


def hub_files(out):
    return {file.relative_to(out): file.read_bytes() for file in out.rglob("[!.]*.*")}


def faults(home):
    return [fault for check in verify(home) for fault in check.faults]


@dataclass
class Undisturbed:
    home: Home
    files: dict[Path, bytes]


@pytest.fixture(scope="module")
def undisturbed(world, mirror, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    home = new_home(folder, world)
    for arguments in jobs(mirror, folder / "out").values():
        run(home, *arguments)
    return Undisturbed(home, hub_files(folder / "out"))


@pytest.fixture
def finished(undisturbed, tmp_path):
    return Home(shutil.copytree(undisturbed.home.path, tmp_path / "home"))


def assert_nothing_wrong_is_seen(home, out, undisturbed):
    assert faults(home) == []
    assert hub_files(out).items() <= undisturbed.files.items()
    by_source = "select source, count(*) from observations group by all"
    assert set(feeds.query(home, by_source)) <= set(feeds.query(undisturbed.home, by_source))


def assert_finished(home, out, undisturbed):
    assert hub_files(out) == undisturbed.files
    assert feeds.query(home, OBSERVATIONS) == feeds.query(undisturbed.home, OBSERVATIONS)
    assert faults(home) == []
    assert [path for folder in (home.path, out) for path in folder.rglob(".*.tmp*")] == []


def test_kill_9_at_random_moments_of_ingest_training_and_export(world, mirror, undisturbed, tmp_path):
    home, out, chance = new_home(tmp_path, world), tmp_path / "out", random.Random(9)
    for arguments in jobs(mirror, out).values():
        for kills in range(100):
            # Each attempt may get further than the last, so the kills fall on every stage.
            moment = 1 + 3 * kills + chance.randrange(3), chance.choice([0, chance.uniform(0, 0.1)])
            ended = Command(home, *arguments, kill_at=moment).wait()
            if ended.code != -signal.SIGKILL:
                break
            assert_nothing_wrong_is_seen(home, out, undisturbed)
        assert (ended.code, kills > 2) == (0, True), ended.output
    assert_finished(home, out, undisturbed)
    with open_instance(home) as instance:
        assert instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])) == []


def test_a_full_disk_gets_one_message(world, mirror, undisturbed, tmp_path):
    """A limit on the size of files makes writes fail partway, as a full disk does."""
    home, out = new_home(tmp_path, world), tmp_path / "out"
    for arguments in jobs(mirror, out).values():
        for largest_file in (0, 30_000, 150_000):
            ended = Command(home, *arguments, largest_file=largest_file).wait()
            assert (ended.code, "Traceback" in ended.output) == (1, False), ended.output
            assert "free disk space" in ended.output.splitlines()[-1]
            assert_nothing_wrong_is_seen(home, out, undisturbed)
        run(home, *arguments)
    assert_finished(home, out, undisturbed)


def test_commands_at_once_on_one_home_give_what_they_give_alone(world, mirror, undisturbed, tmp_path):
    home, out = new_home(tmp_path, world), tmp_path / "out"
    commands = jobs(mirror, out)
    for names in (["ingest", "ingest"], ["backtest", "backtest", "forecast", "forecast", "ingest"]):
        for ended in [command.wait() for command in [Command(home, *commands[name]) for name in names]]:
            assert ended.code == 0, ended.output
    assert_finished(home, out, undisturbed)


def truncate(files):
    files = list(files)
    for file in files:
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    return files


def test_truncated_fits_and_results_are_named_and_made_again(finished, mirror, undisturbed, tmp_path):
    patterns = ("models/*/*/*.safetensors", "forecasts/*.*", "forecasts/*/*.zst", "scores/*", "warehouse/derived/*/*/*")
    damaged = truncate(file for pattern in patterns for file in finished.path.glob(pattern))
    status = Command(finished, "status", "--verify").wait()
    assert status.code == 1
    assert all(str(file) in status.output for file in damaged if "derived" not in file.parts and file.suffix != ".zst")
    assert "will be made again" in run(finished, *jobs(mirror, tmp_path / "out")["backtest"])
    assert hub_files(tmp_path / "out") == {f: data for f, data in undisturbed.files.items() if "tiny" in f.name}


def test_a_damaged_release_is_not_used_and_creating_it_again_restores_it(finished, mirror, undisturbed, tmp_path):
    truncate(finished.path.glob("releases/pinned/*/fit.safetensors"))
    forecast = jobs(mirror, tmp_path / "out")["forecast"]
    ended = Command(finished, *forecast).wait()
    assert (ended.code, "is not the file that its release pinned" in ended.output) == (1, True)
    run(finished, "release", "create", "--round", worlds.ROUNDS[1])
    run(finished, *forecast)
    assert hub_files(tmp_path / "out").items() <= undisturbed.files.items()


@pytest.mark.parametrize("damage", [lambda file: truncate([file]), Path.unlink], ids=["truncated", "deleted"])
def test_a_damaged_warehouse_file_stops_every_reader_until_the_repair(finished, undisturbed, damage):
    file = Store(finished).files("observations")[0]
    damage(file)
    for cached in finished.path.glob("cache/git/*/objects/pack/*.pack"):
        cached.chmod(0o600)
        damage(cached)
    for arguments in (["ingest"], ["status"], ["as-of", production_worlds.FLU, "--round", worlds.ROUNDS[0]]):
        ended = Command(finished, *arguments).wait()
        assert (ended.code, f"{file} is damaged or missing" in ended.output) == (1, True)
    run(finished, "ingest", "--repair")
    assert feeds.query(finished, OBSERVATIONS) == feeds.query(undisturbed.home, OBSERVATIONS)
    assert (finished.path / "warehouse" / "damaged" / file.stem / "releases.parquet").exists()


@pytest.mark.parametrize(
    "pattern", ["warehouse/observations/*", "models/fits/*/*.safetensors", "releases/pinned/*/fit.json", "**/*.csv.gz"]
)
def test_verification_notices_one_changed_byte(finished, pattern):
    file = next(finished.path.glob(pattern))
    content = bytearray(file.read_bytes())
    content[-20] ^= 1
    file.write_bytes(content)
    (fault,) = faults(finished)
    assert str(file) in fault


def test_status_shows_freshness_quarantine_fits_and_the_release(finished, tmp_path):
    feeds.load(finished, feeds.publish(tmp_path, {"2026-03-04 12:00": feeds.admissions("2026-02-28,US,-1")}))
    run(finished, "release", "create", "--round", worlds.ROUNDS[1])
    status = run(finished, "status", "--verify")
    assert f"{production_worlds.FLU} {worlds.ORIGINS[-1]}" in " ".join(status.split())
    for text in ("never read): 1", "values are negative", "Fits: 5", f"Current release: mixed-{worlds.ROUNDS[1]}"):
        assert text in status


def test_a_nan_loss_in_one_seed_costs_only_that_seed(home, tmp_path, monkeypatch):
    worlds.save_recipe(home, "tiny", corrector_model="chain_ladder")
    trainer = Stack.trainer

    def poisoned(stack, *arguments):
        made = trainer(stack, *arguments)
        made.optimizer.weights[[member == "3/0" for member in stack.members], 0] = torch.nan
        return made

    monkeypatch.setattr(Stack, "trainer", poisoned)
    backtest = run_backtest(home, "tiny", worlds.SEASON, 4, 0, tmp_path / "with")
    (member,) = backtest.method["members"]
    assert (member["seeds"], "without the seeds 3: diverged" in member["notes"][0]) == ([0, 1, 2], True)
    run_backtest(home, "tiny", worlds.SEASON, 3, 0, tmp_path / "without")
    assert hub_files(tmp_path / "with") == hub_files(tmp_path / "without")
    record = production_worlds.forecast(home, worlds.ROUNDS[0], recipe="tiny", seeds=4).record
    assert (record.is_fallback, any("diverged" in note for note in record.notes)) == (False, True)
