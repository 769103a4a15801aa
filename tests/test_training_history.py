"""A live home gets the mirror's history from the FluView exports, and `status` says what a home lacks of it."""

import gzip
import io
import zipfile

import pytest

from chromantis_assets.reports.history_gaps import describe_history, history_gaps
from chromantis_assets.sources.declared import declared_sources
from chromantis_assets.storage.home import Home
from tests import feeds, services
from tests.feeds import FLU, csv, known, notices, release_times

STATE, NATIONAL = (f"fluview/ilinet/FluViewPhase2Data_{kind}.zip" for kind in ("state", "national"))
COMMITTED = "2025-08-13 15:30"
POSITIVITY = "flu positivity"
OFF = {"enabled": False}


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, table in files.items():
            archive.writestr(name, table)
    return content.getvalue()


def tables(*places, prefix="ICL"):
    def table(columns, cells):
        return csv("A title", f"REGION TYPE,REGION,YEAR,WEEK,{columns}", *(f"T,{place},{cells}" for place in places))

    return {
        "ILINet.csv": table("% WEIGHTED ILI,%UNWEIGHTED ILI", "2011,1,4,3"),
        f"{prefix}_NREVSS_Combined_prior_to_2015_16.csv": table("PERCENT POSITIVE", "2011,1,25"),
        f"{prefix}_NREVSS_Clinical_Labs.csv": table("PERCENT POSITIVE", "2016,1,10"),
        f"{prefix}_NREVSS_Public_Health_Labs.csv": table("TOTAL SPECIMENS", "2016,1,99"),
    }


EXPORTS = {STATE: zipped(tables("New York", "New York City")), NATIONAL: zipped(tables("X"))}


@pytest.fixture(scope="module")
def hubs(tmp_path_factory):
    mirror = feeds.publish(tmp_path_factory.mktemp("hubs"), {"2025-01-08 13:00": feeds.admissions("2025-01-04,US,300")})
    return [{"name": hub.name, "url": str(mirror / "hubs" / "flusight.bundle")} for hub in declared_sources().hubs]


@pytest.fixture
def own(tmp_path):
    return Home(tmp_path / "home")


@pytest.fixture
def load(own, hubs, tmp_path):
    """Ingests with a repository that holds these files, or with none. Returns the notices."""

    def run(files, delphi=OFF):
        repository = tmp_path / "hubs" / "exports.bundle"
        repository.unlink(missing_ok=True)
        if files:
            feeds.publish(tmp_path, {COMMITTED: files}, "exports")
        feeds.declare(own, hubs=hubs, socrata=OFF, delphi=delphi, fluview={"url": str(repository)})
        return notices(feeds.load(own, None))

    return run


def test_the_exports_give_the_early_history_from_their_commit_and_are_read_once(own, load):
    in_a_folder = {f"export/{name.upper()}": table for name, table in tables("X", prefix="WHO").items()}
    assert load(EXPORTS | {NATIONAL: zipped(in_a_folder | {"__MACOSX/._ILINet.csv": b"\0"})}) == []
    assert known(own, "ili") == {("36", "2011-01-08"): 0.03, ("US", "2011-01-08"): 0.04}
    weeks = {"2011-01-08": 0.25, "2016-01-09": 0.1}
    assert known(own, POSITIVITY) == {(place, week): value for place in ("36", "US") for week, value in weeks.items()}
    assert release_times(own, POSITIVITY) == [COMMITTED] * 4
    assert load(None) == []


def test_delphi_revises_what_the_exports_hold(own, load, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with services.Delphi() as delphi:
        delphi.report("fluview_resp_lab_clinical", "pct_positive", "2025-10-03", ("us", "2016-01-09", 11))
        load(EXPORTS, {"url": delphi.url})
    assert known(own, POSITIVITY)["US", "2016-01-09"] == 0.11
    assert known(own, POSITIVITY)["US", "2011-01-08"] == 0.25


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (None, "exports.bundle cannot be read"),
        ({STATE: EXPORTS[STATE]}, "national.zip is not in the repository"),
        (EXPORTS | {NATIONAL: EXPORTS[NATIONAL][:-30]}, "national.zip is not a whole zip file"),
        (EXPORTS | {NATIONAL: zipped({"Other.csv": b""})}, "name one of Other.csv"),
        (EXPORTS | {NATIONAL: zipped({"ILINet.csv": csv("YEAR,WEEK")})}, "holds ILINet.csv, which lacks the column"),
    ],
    ids=["no repository", "no file", "cut short", "no member", "no column"],
)
def test_a_fault_in_the_exports_is_a_notice_and_the_next_ingest_makes_up_for_it(own, load, files, message):
    assert message in load(files)[0]
    assert known(own, FLU) == {("US", "2025-01-04"): 300}
    assert ("US", "2011-01-08") not in known(own, POSITIVITY)
    assert load(EXPORTS) == []
    assert known(own, POSITIVITY)["US", "2011-01-08"] == 0.25


def test_status_names_the_weeks_and_locations_that_are_lacking_and_the_remedy(own, load, chromantis):
    load({STATE: EXPORTS[STATE]})
    done = chromantis(own, "status")
    assert done.returncode == 0, done.stderr
    said = done.stdout
    assert "1997-10-04 to 2015-10-03 (from fluview-early-labs-national): all of United States\n" in said
    assert "(from fluview-early-labs): 260 of 261 weeks, and all of Alabama, Alaska" in said
    assert "(from socrata-respnet): all of 14 locations\n    Set `enabled = true` for [socrata]" in said
    assert "Run `chromantis ingest`, which says why" in said


def test_a_simulated_home_is_not_held_to_the_real_history(ingested_home):
    assert list(describe_history(ingested_home)) == ["Training history: simulated"]


@pytest.mark.xdist_group("real data")
def test_the_mirror_lacks_nothing_and_the_real_exports_give_a_live_home_its_values(own, load, shared, real_home):
    def export(kind):
        files = (shared / "data" / "fluview").glob(f"{kind}_*")
        return zipped({f.stem.removeprefix(f"{kind}_"): gzip.decompress(f.read_bytes()) for f in files})

    assert list(history_gaps(real_home)) == []
    assert load({STATE: export("state"), NATIONAL: export("national")}) == []
    for signal in ("ili", POSITIVITY):
        assert known(own, signal) == known(real_home, signal)
