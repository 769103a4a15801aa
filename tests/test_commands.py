import pytest

from chromantis_assets.storage.home import Home
from chromantis_models.core.weeks import WEEK
from tests import worlds

FLU = "wk inc flu hosp"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_as_of_prints_the_release_of_that_round(chromantis, ingested_home, world):
    origin = worlds.ROUNDS[0] - WEEK
    done = chromantis(ingested_home, "as-of", FLU, "--round", worlds.ROUNDS[0])
    lines = done.stdout.splitlines()
    assert lines[0] == "location,target_end_date,value"
    assert f"US,{origin},{world.release(origin)[-1, 0, 0]:.0f}" in lines
    assert max(line.split(",")[1] for line in lines[1:]) == str(origin)


def test_as_of_says_when_a_round_had_no_release(chromantis, ingested_home):
    done = chromantis(ingested_home, "as-of", FLU, "--round", worlds.ROUND_WITHOUT_RELEASE)
    assert (done.returncode, done.stdout) == (1, "")
    assert "no release was published" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ingest", "--mirror", "{tmp}/nowhere"], "nowhere is not a folder"),
        (["ingest", "--mirror", "{tmp}/broken"], "Cannot read the flusight hub"),
        (["backtest", "--season", "2019-20", "--out", "{tmp}/out"], "Choose one of 2025-26"),
        (["backtest", "--season", "2025", "--out", "{tmp}/out"], "is not a season"),
        (["backtest", "--season", "2025-26", "--recipe", "{tmp}/typo.toml", "--out", "{tmp}/out"], "mean 'width'"),
        (["backtest", "--season", "2025-26", "--recipe", "C9", "--out", "{tmp}/out"], "no recipe or file named"),
        (["backtest", "--season", "2025-26", "--out", "{tmp}/typo.toml/out"], "not a writable folder"),
        (["as-of", FLU, "--round", "2025-12-03"], "Did you mean 2025-12-06"),
        (["score", "{tmp}/broken"], "holds no hub files"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(chromantis, home, tmp_path, arguments, message):
    (tmp_path / "typo.toml").write_text("widht = 64")
    (tmp_path / "broken" / "hubs").mkdir(parents=True)
    (tmp_path / "broken" / "hubs" / "flusight.bundle").write_text("not a bundle")
    chromantis(home, "as-of", FLU, "--round", worlds.ROUNDS[0])  # fills the cache that any ingest leaves
    before = contents(tmp_path)
    done = chromantis(home, *(argument.format(tmp=tmp_path) for argument in arguments))
    assert done.returncode == 1
    assert message in done.stderr
    assert len(done.stderr.strip().splitlines()) == 1
    assert contents(tmp_path) == before


def test_a_failed_first_command_creates_no_home(chromantis, tmp_path):
    home = Home(tmp_path / "new")
    assert "chromantis ingest" in chromantis(home, "backtest", "--season", "2025-26", "--out", tmp_path).stderr
    assert chromantis(home, "ingest", "--mirror", tmp_path).returncode == 1
    assert not home.path.exists()


def test_backtest_writes_every_hub_and_score_agrees_with_it(chromantis, home, tmp_path):
    done = chromantis(home, "backtest", "--season", worlds.SEASON, "--recipe", "tiny", "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert f"No release, skipped: {worlds.ROUND_WITHOUT_RELEASE}" in done.stdout
    assert {path.relative_to(tmp_path / "out").as_posix() for path in (tmp_path / "out").rglob("*.csv")} == {
        f"{hub}/model-output/simulated-tiny/{day}-simulated-tiny.csv"
        for hub in ("flusight", "covid", "rsv")
        for day in worlds.ROUNDS
        if day != worlds.ROUND_WITHOUT_RELEASE
    }
    scored = chromantis(home, "score", tmp_path / "out")
    assert "composite 2025-26: " in scored.stdout
    assert "incomplete" not in scored.stdout
    assert scored.stdout in done.stdout
