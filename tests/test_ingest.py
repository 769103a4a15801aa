import gzip
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import duckdb
import pandas as pd
import pytest

from chromantis_assets.storage.home import Home
from chromantis_assets.warehouse.archive import Archive
from chromantis_assets.warehouse.store import Store
from chromantis_models.core.exceptions import ChromantisError
from tests.feeds import (
    COVID,
    FLU,
    FLU_ED,
    STACKED,
    admissions,
    at,
    csv,
    declare,
    known,
    load,
    publish,
    query,
    release_times,
    set_aside,
    stored_files,
)

WEEK, NEXT_WEEK = "2025-01-04", "2025-01-11"
FIRST = {"2025-01-08 12:01": admissions(f"{WEEK},US,10", f"{WEEK},01,1")}
SECOND = {"2025-01-15 12:01": admissions(f"{WEEK},US,12", f"{WEEK},01,1", f"{NEXT_WEEK},US,20", f"{NEXT_WEEK},01,2")}
ILINET = "data/fluview/national_ILINet.csv.gz"


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


@pytest.fixture
def mirror(tmp_path):
    return publish(tmp_path / "mirror", FIRST)


def stacked(*rows, week="target_end_date"):
    """The COVID hub's file. Each row is (as_of, week, value), for the nation."""
    table = pd.DataFrame(rows, columns=["as_of", week, "observation"]).assign(location="US", target=COVID)
    return {STACKED: table.to_parquet()}


def put(mirror, path, content):
    (mirror / path).parent.mkdir(parents=True, exist_ok=True)
    (mirror / path).write_bytes(content)


def ilinet(*rows):
    return gzip.compress(csv("A title line\nYEAR,WEEK,% WEIGHTED ILI", *rows))


def nhsn(*rows):
    """Each row is (snapshot, week, jurisdiction, flu admissions)."""
    table = pd.DataFrame(rows, columns=["snapshot", "weekendingdate", "jurisdiction", "totalconfflunewadm"])
    return table.assign(totalconfc19newadm=1, totalconfrsvnewadm=1).to_parquet()


def git(*arguments):
    return subprocess.run(["git", *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def test_ingesting_again_changes_nothing(home, mirror):
    put(mirror, ILINET, ilinet("2025,1,5"))
    load(home, mirror)
    before = stored_files(home)
    assert sum(summary.releases for summary in load(home, mirror)) == 0
    assert stored_files(home) == before


def test_a_grown_bundle_adds_only_its_news_and_gives_what_one_ingest_gives(home, mirror, tmp_path):
    old, new = ("2025-01-08", WEEK, 5), ("2025-01-15", WEEK, 6)
    covid = {"2025-01-08 14:00": stacked(old)}
    load(home, publish(mirror, covid, "covid"))
    before = stored_files(home)
    publish(mirror, FIRST | SECOND)
    summaries = load(home, publish(mirror, covid | {"2025-01-15 14:00": stacked(old, new)}, "covid"))
    assert [summary.releases for summary in summaries] == [1, 1]
    assert before.items() <= stored_files(home).items()
    load(at_once := Home(tmp_path / "at-once"), mirror)
    everything = "select columns(*)::varchar from revisions order by all"
    assert query(home, everything) == query(at_once, everything)
    assert release_times(home, COVID) == ["2025-01-08 12:00", "2025-01-15 14:00"]


def test_a_squashed_history_neither_repeats_nor_backdates_releases(home, mirror):
    wrong, right, new = ("2025-01-08", WEEK, 50), ("2025-01-08", WEEK, 5), ("2025-01-15", WEEK, 6)
    load(home, publish(mirror, {"2025-01-08 14:00": stacked(wrong), "2025-01-09 10:00": stacked(right)}, "covid"))
    load(home, publish(mirror, {"2025-01-20 09:00": stacked(right, new)}, "covid"))
    assert release_times(home, COVID) == ["2025-01-08 12:00", "2025-01-09 10:00", "2025-01-15 12:00"]
    assert known(home, COVID, "2025-01-08 23:00") == {("US", WEEK): 50}
    assert set_aside(home) == []


def test_other_content_for_a_stored_time_becomes_a_release_of_its_own(home, mirror):
    load(home, mirror)
    publish(mirror, {"2025-01-08 12:01": admissions(f"{WEEK},US,12", f"{WEEK},01,1")})
    load(home, mirror, now="2025-01-09 08:00")
    load(home, mirror, now="2025-01-10 08:00")
    assert release_times(home, FLU) == ["2025-01-08 12:01", "2025-01-09 08:00"]
    assert [known(home, FLU, time)["US", WEEK] for time in ("2025-01-08 23:00", "2025-01-09 08:00")] == [10, 12]


def test_a_correction_that_is_taken_back_is_a_third_release(home, mirror):
    values = {"2025-01-08 14:00": 5, "2025-01-08 15:00": 50, "2025-01-08 16:00": 5}
    load(home, publish(mirror, {time: stacked(("2025-01-08", WEEK, n)) for time, n in values.items()}, "covid"))
    assert {time: known(home, COVID, time)["US", WEEK] for time in values} == values


def test_a_rewritten_old_release_does_not_replace_a_newer_one(home, mirror):
    new = ("2025-01-15", WEEK, 6)
    commits = {f"2025-01-{day} 14:00": stacked(("2025-01-08", WEEK, n), new) for day, n in ((15, 5), (16, 99))}
    load(home, publish(mirror, commits, "covid"))
    assert [known(home, COVID, time)["US", WEEK] for time in ("2025-01-08 23:00", "2025-01-17 00:00")] == [5, 6]
    assert "rewrites the release of 2025-01-08" in set_aside(home)[0]


def test_a_remote_hub_is_fetched_without_the_files_that_are_not_read(home, mirror, tmp_path, monkeypatch):
    header = "reference_date,target,horizon,location,output_type,output_type_id,value"
    forecasts = {
        f"model-output/{model}/{NEXT_WEEK}-{model}.csv": csv(header, f"{NEXT_WEEK},{FLU},0,US,quantile,0.5,{value}")
        for model, value in (("FluSight-ensemble", 11), ("Other-model", 13))
    }
    commits, remote = FIRST | {"2025-01-09 09:00": forecasts}, tmp_path / "remote.git"
    git("clone", "--bare", publish(mirror, commits) / "hubs" / "flusight.bundle", remote)
    for setting in ("uploadpack.allowFilter", "uploadpack.allowAnySHA1InWant"):
        git("-C", remote, "config", setting, "true")
    (tmp_path / "gitconfig").write_text("[log]\nshowRoot = false\n[color]\nui = always\n")  # a user's own
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))

    def read(**flusight):
        hubs = [{"name": name, "url": remote.as_uri()} for name in ("flusight", "covid", "rsv")]
        declare(home, hubs=[hubs[0] | flusight, *hubs[1:]], socrata={"enabled": False}, delphi={"enabled": False})
        load(home, None)
        return query(home, "select model, value from hub_forecasts order by all")

    assert read() == [("FluSight-ensemble", 11)]
    (copy,) = (home.path / "cache" / "git").iterdir()
    assert git("-C", copy, "cat-file", "--batch-all-objects", "--batch-check").count(" blob ") == 2

    git("-C", remote, "fetch", publish(mirror, commits | SECOND) / "hubs" / "flusight.bundle", "main:main")
    (copy / "refs" / "heads" / "published.lock").touch()  # as a killed git leaves it
    assert read(other_models=["Other-model"]) == [("FluSight-ensemble", 11), ("Other-model", 13)]
    assert release_times(home, FLU) == ["2025-01-08 12:01", "2025-01-15 12:01"]


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        (ILINET, ilinet("2025,1,5")[:-9], "is not a whole gzip file"),
        (ILINET, ilinet("2025,1,five"), "'five', which is not a plain number"),
        (ILINET, ilinet("2024,53,5"), "impossible MMWR week"),
        ("data/nhsn/admissions.parquet", nhsn(("2025-01-08", WEEK, "USA", 1))[:-50], "is not readable as Parquet"),
    ],
    ids=["gzip", "number", "week", "parquet"],
)
def test_a_corrupt_table_gets_one_message_and_leaves_the_home_as_it_was(
    home, mirror, chromantis, path, content, message
):
    load(home, mirror)
    put(publish(mirror, FIRST | SECOND), path, content)
    before = {file: file.is_file() and file.read_bytes() for file in home.path.rglob("*")}
    done = chromantis(home, "ingest")
    (said,) = done.stderr.splitlines()
    assert (done.returncode, path in said, message in said) == (1, True, True), said
    assert {file: file.is_file() and file.read_bytes() for file in home.path.rglob("*")} == before


def test_a_bundle_that_is_cut_short_stores_nothing_of_any_source(home, mirror):
    bundle = publish(mirror, {"2025-01-08 14:00": stacked(("2025-01-08", WEEK, 5))}, "covid") / "hubs" / "covid.bundle"
    bundle.write_bytes(bundle.read_bytes()[:-100])
    with pytest.raises(ChromantisError, match=r"Cannot read the covid hub .* Copy the bundle again"):
        load(home, mirror)
    assert stored_files(home) == {}


def test_a_hub_that_has_stopped_answering_keeps_no_other_from_being_read(home, mirror):
    bundle = publish(mirror, {"2025-01-08 14:00": stacked(("2025-01-08", WEEK, 5))}, "covid") / "hubs" / "covid.bundle"
    load(home, mirror)
    bundle.write_text("not a bundle")
    failures = {summary.source: summary.hub_failure for summary in load(home, publish(mirror, FIRST | SECOND))}
    assert (failures["flusight"], "Cannot read the covid hub" in failures["covid"]) == (None, True)
    assert known(home, FLU)["US", NEXT_WEEK] == 20
    (mirror / "hubs" / "flusight.bundle").write_text("nor this")
    with pytest.raises(ChromantisError, match="Cannot read the flusight hub"):
        load(home, mirror)


KILLED_INGEST = """
import os, pathlib, signal, sys
from chromantis_assets.storage.home import Home
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest

rename = pathlib.Path.replace

def die_before(temporary, path):
    if path.parent.name == "inputs_read":
        os.kill(os.getpid(), signal.SIGKILL)
    return rename(temporary, path)

pathlib.Path.replace = die_before
ingest(plan_ingest(Home(pathlib.Path(sys.argv[1])), pathlib.Path(sys.argv[2])))
"""


def test_a_killed_ingest_shows_nothing_and_the_next_one_clears_up(home, mirror):
    load(home, mirror)
    publish(mirror, FIRST | SECOND)
    killed = subprocess.run([sys.executable, "-c", KILLED_INGEST, home.path, mirror], timeout=120)
    assert killed.returncode == -signal.SIGKILL
    assert len(Store(home).files("observations")) == 2
    assert known(home, FLU) == {("US", WEEK): 10, ("01", WEEK): 1}
    load(home, publish(mirror, FIRST | SECOND | {"2025-01-16 09:00": admissions(f"{NEXT_WEEK},US,21")}))
    assert release_times(home, FLU) == ["2025-01-08 12:01", "2025-01-15 12:01", "2025-01-16 09:00"]
    assert len(Store(home).files("observations")) == 2
    assert list(home.path.rglob("*.tmp")) == []


def test_ingests_at_once_store_each_release_once(home, mirror):
    publish(mirror, FIRST | SECOND)
    with ThreadPoolExecutor(3) as pool:
        counts = [summary.releases for (summary,) in pool.map(lambda _: load(home, mirror), range(3))]
    assert sorted(counts) == [0, 0, 2]
    assert query(home, "select count(*) from observations") == [(6,)]


CLIENT = "import duckdb, sys; print(len(duckdb.connect(sys.argv[1]).sql('select value from as_of(now())').fetchall()))"


def test_a_plain_client_opens_the_catalog_during_an_ingest_and_an_open_one_holds_up_nothing(home, mirror, monkeypatch):
    def plain_client():
        command = [sys.executable, "-I", "-c", CLIENT, home.path / "warehouse.duckdb"]
        return int(subprocess.run(command, capture_output=True, check=True, cwd=os.sep, timeout=120).stdout)

    load(home, mirror)
    append, seen, report = Store.append, [], Archive(home)
    with monkeypatch.context() as patch:
        patch.setattr(Store, "append", lambda *arguments: (append(*arguments), seen.append(plain_client())))
        load(home, publish(mirror, FIRST | SECOND))
    assert set(seen) == {2}
    assert len(report.as_of(FLU, datetime.now(UTC))) == 2  # a run that began earlier keeps its data

    with duckdb.connect(home.path / "warehouse.duckdb") as held:  # with its write lock
        load(home, publish(mirror, FIRST | SECOND | {"2025-01-16 09:00": admissions(f"{NEXT_WEEK},02,3")}))
        assert held.sql("select count(*) from as_of(now())").fetchall() == [(4,)]
        assert plain_client() == 5


def test_a_fips_code_without_its_zero_is_the_same_place(home, mirror):
    populations = {"auxiliary-data/locations.csv": csv("location,population", "1,5000000", "USA,330000000")}
    load(home, publish(mirror, {"2025-01-01 09:00": populations} | FIRST))
    joined = "select location, population from observations join populations using (location) order by all"
    assert query(home, joined) == [("01", 5e6), ("US", 3.3e8)]


def test_a_release_counts_from_its_commit_whatever_its_as_of_says(home, mirror):
    old, saturday = ("2025-04-16", "2025-04-12", 5), ("2025-04-19", "2025-04-19", 6)
    commits = {"2025-04-16 13:00": stacked(old), "2025-04-23 13:00": stacked(old, saturday)}
    load(home, publish(mirror, commits, "covid"))
    assert ("US", "2025-04-19") not in known(home, COVID, "2025-04-21 23:00")
    assert known(home, COVID, "2025-04-23 13:00")["US", "2025-04-19"] == 6


def test_the_deadline_is_an_instant(home, mirror):
    load(home, publish(mirror, FIRST | {"2025-01-08 23:30": admissions(f"{WEEK},US,12", f"{WEEK},01,1")}))
    archive, deadline = Archive(home), at("2025-01-08 23:00")
    assert ("US", date(2025, 1, 4), 10) in archive.as_of(FLU, deadline)
    with pytest.raises(ValueError, match="time zone"):
        archive.as_of(FLU, deadline.replace(tzinfo=None))


def test_every_correction_is_kept_downward_ones_too(home, mirror):
    values = {"2024-11-20 12:00": 3997, "2024-11-21 12:00": 2886, "2025-11-19 12:00": 2608}
    load(home, publish(mirror, {time: admissions(f"2024-11-16,US,{value}") for time, value in values.items()}))
    assert {time: known(home, FLU, time)["US", "2024-11-16"] for time in values} == values


def test_a_renamed_week_column_is_no_new_release(home, mirror):
    row = ("2025-01-08", WEEK, 5)
    load(
        home,
        publish(mirror, {"2025-01-08 14:00": stacked(row, week="date"), "2025-01-09 14:00": stacked(row)}, "covid"),
    )
    assert release_times(home, COVID) == ["2025-01-08 12:00"]


def test_a_percentage_is_converted_by_its_declared_unit_and_not_by_its_size(home, mirror):
    shares = {"target-data/target-ed-visits-prop.csv": csv("date,location,value", f"{WEEK},US,0.8")}
    row = {"as_of": "2025-01-10", "week_end": WEEK, "geography": "Alabama", "pathogen": "Flu", "percent_visits": 0.8}
    put(mirror, "data/nssp/ed_percent_rounded.parquet", pd.DataFrame([row]).to_parquet())
    load(home, publish(mirror, {"2025-01-08 12:00": shares}))
    assert known(home, FLU_ED) == {("US", WEEK): 0.8, ("01", WEEK): 0.008}


def test_mmwr_weeks_are_keyed_by_their_saturday_through_week_53(home, mirror):
    put(mirror, ILINET, ilinet("2025,52,1", "2025,53,2", "2026,1,3", "2026,52,4"))
    load(home, mirror, now="2027-01-08 15:00")
    weeks = {"2025-12-27": 0.01, "2026-01-03": 0.02, "2026-01-10": 0.03, "2027-01-02": 0.04}
    assert known(home, "ili") == {("US", week): value for week, value in weeks.items()}
    assert release_times(home, "ili") == ["2027-01-08 15:00"]  # newer than the export that is declared


def test_a_missing_value_is_never_a_zero_and_a_withdrawn_one_is_gone(home, mirror):
    first = admissions(f"{WEEK},US,10", f"{WEEK},01,NA", f"{WEEK},02,", f"{WEEK},04,0", f"{WEEK},05,3")
    second = admissions(f"{WEEK},US,10", f"{WEEK},05,NA")
    load(home, publish(mirror, {"2025-01-08 12:00": first, "2025-01-15 12:00": second}))
    assert known(home, FLU, "2025-01-08 23:00") == {("US", WEEK): 10, ("04", WEEK): 0, ("05", WEEK): 3}
    assert known(home, FLU) == {("US", WEEK): 10, ("04", WEEK): 0}


def test_a_hub_outranks_a_newer_source_which_fills_only_what_it_lacks(home, mirror):
    put(mirror, "data/nhsn/admissions.parquet", nhsn(("2025-01-10", WEEK, "USA", 99), ("2025-01-10", WEEK, "AK", 7)))
    put(mirror, "data/nhsn/releases.csv", csv("snapshot,data_updated_at", "2025-01-10,2025-01-10T20:57:00+0000"))
    load(home, mirror)
    assert known(home, FLU) == {("US", WEEK): 10, ("01", WEEK): 1, ("02", WEEK): 7}
    assert ("02", WEEK) not in known(home, FLU, "2025-01-10 15:56")


def test_a_mirror_export_with_revised_values_is_a_release_of_the_day_that_it_was_seen(home, mirror):
    for value, now in ((5, "2025-09-01 09:00"), (6, "2025-09-08 09:00")):
        put(mirror, ILINET, ilinet(f"2025,1,{value}"))
        load(home, mirror, now)
    assert release_times(home, "ili") == ["2025-08-13 12:00", "2025-09-08 09:00"]
    assert known(home, "ili") == {("US", WEEK): 0.06}
