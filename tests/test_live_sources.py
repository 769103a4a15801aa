import json
import logging
from dataclasses import dataclass

import pytest

from chromantis_assets.sources.declared import declared_sources
from chromantis_assets.sources.service import Client
from chromantis_assets.storage.home import Home
from chromantis_assets.warehouse.archive import Archive
from chromantis_assets.warehouse.store import sql
from chromantis_models.core.exceptions import ChromantisError
from tests import feeds, services
from tests.feeds import COVID, FLU, FLU_ED, at, known, notices, release_times, stored_files
from tests.services import Answer, as_json

WEEK, NEXT_WEEK = "2025-01-04", "2025-01-11"
PRELIMINARY, FINAL, NSSP, RESP_NET = "mpgq-jmmr", "ua7e-t2fy", "rdmq-nq56", "kvib-3txy"
SECRET = "s3cret-t0ken"


def nhsn(place, week, covid):
    counts = {"totalconfc19newadm": covid, "totalconfflunewadm": "1.0", "totalconfrsvnewadm": "2.0"}
    return {"weekendingdate": f"{week}T00:00:00.000", "jurisdiction": place} | counts


def publish_everything(socrata, delphi):
    socrata.publish(PRELIMINARY, "2025-01-08 11:50", [nhsn("USA", WEEK, 900), nhsn("AL", WEEK, 9)])
    socrata.publish(FINAL, "2025-01-10 11:05", [nhsn("USA", WEEK, 950), nhsn("AL", WEEK, 8)])
    shares = {f"percent_visits_{name}": "0.8" for name in ("influenza", "covid", "rsv")}
    places = [("United States", "All"), ("Alabama", "All"), ("Alabama", "Bibb")]
    socrata.publish(
        NSSP, "2025-01-10 10:00", [{"week_end": WEEK, "geography": g, "county": c} | shares for g, c in places]
    )
    total = {"date": f"{WEEK}T00:00:00.000", "date_type": "Week Ending Date", "state": "Overall", "estimate": 9.5}
    total |= {"data_type": "Weekly Rate", "rate_type": "Observed", "age_category": "Overall", "sex": "All"}
    total |= {"race": "All", "surveillance_network": "FluSurv-NET"}
    strata = {"date_type": "Month", "data_type": "Cumulative Rate", "rate_type": "Age-Adjusted", "sex": "Male"}
    strata |= {"age_category": "65+ yr", "race": "Hispanic", "surveillance_network": "Combined"}
    rates = [total, total | {"surveillance_network": "RSV-NET", "estimate": 3.5}, total | {"state": "Utah"}]
    rates += [total | {column: entry, "estimate": 40} for column, entry in strata.items()]
    socrata.publish(RESP_NET, "2025-01-10 09:00", rates)
    for signal, values in {"ili": (5.0, 6.0), "wili": (5.5, "")}.items():
        delphi.report("fluview_ilinet", signal, "2025-01-10", *zip(("us", "al"), [WEEK] * 2, values, strict=True))
    delphi.report("fluview_resp_lab_clinical", "pct_positive", "2025-01-10", ("us", WEEK, 18.6), ("al", WEEK, 20))
    for pathogen in ("influenza", "covid", "rsv"):
        delphi.report("nssp", f"pct_ed_visits_{pathogen}", "2025-01-08", ("us", WEEK, 0.7), ("ak", WEEK, 0.5))
    for pathogen in ("flu", "covid", "rsv"):
        delphi.report("nhsn", f"confirmed_admissions_{pathogen}_ew", "2025-01-08", ("ak", WEEK, 4))


@dataclass
class Live:
    home: Home
    hubs: list
    socrata: services.Socrata
    delphi: services.Delphi

    def declare(self, socrata=None, delphi=None):
        """A service is off unless it is given its changes."""
        servers = {"socrata": (self.socrata, socrata), "delphi": (self.delphi, delphi)}
        settings = {
            name: {"url": server.url, "enabled": changes is not None, "first_retry_seconds": 0.001} | (changes or {})
            for name, (server, changes) in servers.items()
        }
        feeds.declare(self.home, hubs=self.hubs, **settings)

    def only(self, name, changes=None, **fields):
        kind = name.partition("-")[0]
        sources = getattr(declared_sources(), kind).sources
        entries = [{"name": s.name, "enabled": s.name == name} | (fields if s.name == name else {}) for s in sources]
        self.declare(**{kind: {"sources": entries} | (changes or {})})

    def load(self, now=feeds.LATER):
        return notices(feeds.load(self.home, None, now))


@pytest.fixture(scope="module")
def hubs(tmp_path_factory):
    mirror = feeds.publish(tmp_path_factory.mktemp("hubs"), {"2025-01-08 13:00": feeds.admissions(f"{WEEK},US,300")})
    return [{"name": hub.name, "url": str(mirror / "hubs" / "flusight.bundle")} for hub in declared_sources().hubs]


@pytest.fixture
def live(tmp_path, hubs, monkeypatch):
    for name in ("SOCRATA_APP_TOKEN", "DELPHI_EPIDATA_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with services.Socrata() as socrata, services.Delphi() as delphi:
        publish_everything(socrata, delphi)
        live = Live(Home(tmp_path / "home"), hubs, socrata, delphi)
        live.declare({}, {})
        yield live


@pytest.fixture
def waits(monkeypatch):
    """Retries count their seconds, and do not sit them out."""
    asked = []

    def sleep(client, seconds):
        asked.append(seconds)
        client._waited += seconds

    monkeypatch.setattr(Client, "_sleep", sleep)
    return asked


def failing(part, answers):
    """Gives these answers to the first requests whose path has `part`."""
    answers = iter(answers)
    return lambda request, answer: next(answers, answer) if part in request.path else answer


def test_a_default_ingest_has_every_training_signal_without_a_key_and_within_the_anonymous_limit(live, chromantis):
    done = chromantis(live.home, "ingest")
    assert (done.returncode, "Notice" in done.stderr) == (0, False), done.stderr
    assert all(known(live.home, target.name) for target in live.home.problem.targets)
    assert known(live.home, "ili") == {("US", WEEK): 0.055, ("01", WEEK): 0.06}  # weighted for the nation only
    assert known(live.home, "flu positivity") == {("US", WEEK): 0.186, ("01", WEEK): 0.2}
    assert known(live.home, "flu network rate") == {("US", WEEK): 9.5, ("49", WEEK): 9.5}
    assert known(live.home, "rsv network rate") == {("US", WEEK): 3.5}
    assert known(live.home, FLU_ED) == {("US", WEEK): 0.007, ("02", WEEK): 0.005, ("01", WEEK): 0.008}
    assert known(live.home, FLU)["US", WEEK] == 300  # the hub's
    assert len(live.delphi.asked("archive")) <= 5
    assert not any({"token", "X-App-Token"} & set(r.headers) for r in live.delphi.requests + live.socrata.requests)


def test_a_second_ingest_downloads_no_rows_and_changes_nothing(live):
    live.load()
    before, downloads = stored_files(live.home), (live.socrata.asked("resource"), live.delphi.asked("archive"))
    assert live.load() == []
    assert stored_files(live.home) == before
    assert (live.socrata.asked("resource"), live.delphi.asked("archive")) == downloads


def test_a_mirror_ingest_asks_no_service(live, tmp_path):
    feeds.load(live.home, feeds.publish(tmp_path, {"2025-01-08 13:00": feeds.admissions(f"{WEEK},US,300")}))
    assert live.socrata.requests == live.delphi.requests == []


def test_preliminary_and_final_admissions_count_from_their_updates_and_the_newer_one_stands(live):
    live.only("socrata-nhsn")
    live.load()
    live.socrata.publish(PRELIMINARY, "2025-01-15 12:10", [nhsn("USA", WEEK, 990), nhsn("AL", WEEK, 8)])
    live.load()
    times = ["2025-01-08 11:49", "2025-01-08 11:50", "2025-01-10 11:05", "2025-01-15 12:10"]
    assert [known(live.home, COVID, time).get(("US", WEEK)) for time in times] == [None, 900, 950, 990]


def test_every_page_is_read_and_an_absent_field_is_not_a_zero(live):
    weeks = feeds.saturdays(WEEK, 5)
    rows = [nhsn(place, week, 7) for week in weeks for place in ("USA", "Region 4")] + [nhsn("AS", WEEK, None)] * 2
    live.socrata.publish(PRELIMINARY, "2025-01-08 11:50", rows)
    live.only("socrata-nhsn", {"page_rows": 3}, datasets=[PRELIMINARY])
    assert live.load() == []
    assert known(live.home, COVID) == {("US", str(week)): 7 for week in weeks}


@pytest.mark.parametrize(
    "fault",
    [
        lambda answer: Answer(answer.body[:20], headers={"Content-Length": len(answer.body)}),
        lambda answer: Answer(answer.body[:20]),
        lambda answer: Answer(b"<html>Down for maintenance</html>"),
        lambda answer: as_json({"error": True, "message": "Internal error"}, 500),
    ],
    ids=["connection lost", "cut short", "not data", "server error"],
)
def test_a_failed_page_stores_no_release_and_the_next_ingest_makes_up_for_it(live, fault):
    live.only("socrata-nhsn", {"page_rows": 1}, datasets=[PRELIMINARY])
    live.socrata.interfere = lambda request, answer: fault(answer) if request.query.get("$offset") == "1" else answer
    assert "socrata-nhsn was not read" in live.load()[0]
    assert release_times(live.home, COVID) == []
    live.socrata.interfere = failing("resource", [fault(as_json([nhsn("USA", WEEK, 1)]))])  # retried
    assert live.load() == []
    assert known(live.home, COVID) == {("US", WEEK): 900, ("01", WEEK): 9}


def test_a_partial_page_that_is_well_formed_is_not_taken_for_the_last(live):
    def first_row(request, answer):
        return as_json(json.loads(answer.body)[:1]) if "resource" in request.path else answer

    live.only("socrata-nhsn", datasets=[PRELIMINARY])
    live.socrata.interfere = first_row
    assert live.load() == []
    assert known(live.home, COVID) == {("US", WEEK): 900, ("01", WEEK): 9}


def test_pages_of_two_versions_are_never_mixed(live):
    def update_midway(request, answer):
        if request.query.get("$offset") == "0":
            live.socrata.publish(PRELIMINARY, "2025-01-08 15:00", [nhsn("USA", WEEK, 800), nhsn("AL", WEEK, 5)])
        return answer

    live.only("socrata-nhsn", {"page_rows": 1}, datasets=[PRELIMINARY])
    live.socrata.interfere = update_midway
    live.load()
    assert release_times(live.home, COVID) == ["2025-01-08 15:00"]
    assert known(live.home, COVID) == {("US", WEEK): 800, ("01", WEEK): 5}


def test_a_lost_dataset_or_column_is_named_and_holds_up_no_other(live):
    del live.socrata.datasets[PRELIMINARY]
    live.socrata.publish(NSSP, "2025-01-10 10:00", [{"week_end": WEEK, "geography": "Alabama", "county": "All"}])
    live.declare(socrata={})
    lost_dataset, lost_column = live.load()
    assert f"for {PRELIMINARY}, 127.0.0.1 answered 404 ('No such dataset')" in lost_dataset
    assert "lacks the column percent_visits_influenza" in lost_column
    assert known(live.home, COVID)["US", WEEK] == 950


def test_an_archive_of_changes_is_joined_as_of_each_day_and_only_new_reports_are_fetched(live):
    def report(time, *cells, **keys):
        live.delphi.report("nhsn", "confirmed_admissions_covid_ew", time, *cells, **keys)

    live.only("delphi-nhsn")
    report("2025-01-08T00:00:00Z", *(("us", week, 100) for week in feeds.saturdays(WEEK, 9)), ("al", WEEK, ""))
    report("2025-01-08", ("al", WEEK, 0), fill_method="fill_zero")
    report("2025-01-08", ("4", WEEK, 50), geo_type="hhs")
    report("2025-01-10T00:00:00", ("us", WEEK, 110))
    live.load()
    report("2025-01-15T18:30:00", ("us", NEXT_WEEK, 120))
    live.load()
    assert live.delphi.asked("archive")[-1].query["report_time_query"] == ">2025-01-09"
    assert release_times(live.home, COVID) == ["2025-01-08 12:00", "2025-01-10 12:00", "2025-01-15 13:30"]
    assert known(live.home, COVID, "2025-01-10 11:59")["US", WEEK] == 100
    history = {("US", str(week)): 100 for week in feeds.saturdays(WEEK, 9)}
    assert known(live.home, COVID) == history | {("US", WEEK): 110, ("US", NEXT_WEEK): 120, ("02", WEEK): 4}


def test_rows_added_to_a_stored_report_count_from_when_they_were_seen_and_undo_no_later_report(live):
    live.only("delphi-labs")
    live.load("2025-01-10 09:00")
    source = ("fluview_resp_lab_clinical", "pct_positive")
    live.delphi.report(*source, "2025-01-10", ("ak", WEEK, 30))
    live.delphi.report(*source, "2025-01-17", ("us", WEEK, 19))
    live.load("2025-01-18 08:00")
    assert known(live.home, "flu positivity", "2025-01-10 09:00") == {("US", WEEK): 0.186, ("01", WEEK): 0.2}
    assert known(live.home, "flu positivity", "2025-01-18 07:59") == {("US", WEEK): 0.19, ("01", WEEK): 0.2}
    assert known(live.home, "flu positivity") == {("US", WEEK): 0.19, ("01", WEEK): 0.2, ("02", WEEK): 0.3}


def test_history_fetched_today_is_lent_for_training_only(live):
    live.socrata.publish(PRELIMINARY, "2025-01-08 11:50", [nhsn("USA", "2022-01-01", 77), nhsn("USA", WEEK, 9)])
    live.only("socrata-nhsn")
    live.load()
    axes = {"deadline": at("2024-10-02 23:00"), "first_week": "2020-01-04", "last_week": "2024-09-28"}
    archive = Archive(live.home)
    archive.define_axes(signal=[COVID], location=["US"])
    lent = archive.query(sql("panel_values"), borrow_until="2024-07-10", **axes).fetchall()
    assert [row[3:] for row in lent] == [(77, True)]
    assert known(live.home, COVID, "2024-10-02 23:00") == {}


def test_delphi_pages_are_followed_but_not_to_another_host(live):
    live.only("delphi-ilinet", {"paged": True})
    with services.Delphi() as stranger:
        elsewhere = {"Link": f'<{stranger.url}/archive/?source=nhsn>; rel="next"'}
        live.delphi.interfere = lambda request, answer: Answer(answer.body, headers=elsewhere)
        assert "another host" in live.load()[0]
        assert stranger.requests == []
    live.delphi.interfere = lambda request, answer: answer
    live.load()
    assert known(live.home, "ili") == {("US", WEEK): 0.055, ("01", WEEK): 0.06}
    assert any("cursor" in request.query for request in live.delphi.requests)


@pytest.mark.parametrize("cut", [lambda body: body[:-2], lambda body: body + b"nssp,2025\n"], ids=["number", "row"])
def test_a_stream_that_breaks_off_stores_nothing_of_the_source(live, cut):
    live.only("delphi-nssp")
    live.delphi.interfere = lambda r, answer: (
        Answer(cut(answer.body)) if r.query.get("geo_type") == "nation" else answer
    )
    assert "delphi-nssp was not read" in live.load()[0]
    assert release_times(live.home, FLU_ED) == []


def test_a_signal_that_delphi_names_otherwise_gets_a_notice_with_its_names(live):
    live.delphi.report(
        "flusurv", "rate_all", "2025-01-10", ("network_all", WEEK, 9.1), geo_type="site", age_group="all"
    )
    live.delphi.report("flusurv", "rate_all", "2025-01-10", ("network_all", WEEK, 30), geo_type="site", age_group="65+")
    live.only("delphi-flusurv")
    assert "flusurv has no signal rate_overall; name one of rate_all" in live.load()[0]
    live.only("delphi-flusurv", values={"rate_all": "flusurv"})
    assert live.load() == []
    assert known(live.home, "flusurv") == {("US", WEEK): 9.1}


@pytest.mark.parametrize(("geo_type", "geo_value"), [("nation", "us"), ("nation", "network_all"), ("site", "us")])
def test_flusurv_has_a_nation_under_either_name(live, geo_type, geo_value):
    live.delphi.report("flusurv", "rate_overall", "2025-01-10", (geo_value, WEEK, 9.1), geo_type=geo_type)
    live.delphi.report("flusurv", "rate_overall", "2025-01-10", ("network_eip", WEEK, 7), geo_type="site")
    live.only("delphi-flusurv")
    assert live.load() == []
    assert known(live.home, "flusurv") == {("US", WEEK): 9.1}


def test_new_york_is_the_state_without_the_city(live):
    signals = {("fluview_ilinet", "ili"): "ili", ("fluview_resp_lab_clinical", "pct_positive"): "flu positivity"}
    for theirs in signals:
        live.delphi.report(*theirs, "2025-01-10", ("ny", WEEK, 5), fill_method="nyc_plus_ny_minus_nyc")
        live.delphi.report(*theirs, "2025-01-10", ("ny_minus_nyc", WEEK, 3), ("nyc", WEEK, 7))
        live.delphi.report(*theirs, "2025-01-17", ("ny_minus_nyc", NEXT_WEEK, 4))
        live.delphi.report(*theirs, "2025-01-17", ("ny", NEXT_WEEK, 6), fill_method="")
    live.declare(delphi={})
    assert live.load() == []
    for ours in signals.values():
        assert [known(live.home, ours)["36", week] for week in (WEEK, NEXT_WEEK)] == [0.03, 0.04]
    assert feeds.set_aside(live.home) == []


def test_a_home_that_had_lost_new_york_gets_each_of_its_reports_at_its_own_time(live):
    source = ("fluview_resp_lab_clinical", "pct_positive")
    live.delphi.report(*source, "2025-01-10", ("ny_minus_nyc", WEEK, 3))
    live.delphi.report(*source, "2025-01-17", ("ny_minus_nyc", WEEK, 4), ("us", WEEK, 19), ("al", WEEK, 21))
    live.delphi.report(*source, "2025-01-24", ("ny_minus_nyc", WEEK, 5))
    live.only("delphi-labs", state_names={})
    live.load("2025-01-25 08:00")
    days = ("2025-01-11", "2025-01-18", "2025-01-25")
    before = [known(live.home, "flu positivity", day) for day in days]
    assert ("36", WEEK) not in before[-1]

    live.only("delphi-labs")
    assert live.load() == []
    expected = [seen | {("36", WEEK): value} for seen, value in zip(before, (0.03, 0.04, 0.05), strict=True)]
    assert [known(live.home, "flu positivity", day) for day in days] == expected
    assert feeds.set_aside(live.home) == []


def test_a_week_of_claims_is_its_saturday_whose_fill_method_is_blank_and_a_missing_signal_is_noted(live):
    days = [("al", f"2025-01-{day:02d}", day) for day in range(3, 15)]
    live.delphi.report("claims_inpatient", "claims_inpatient_adm_pct_claims_flu", "2025-01-15", *days, fill_method="")
    live.only("delphi-claims")
    assert "has no signal claims_inpatient_adm_pct_claims_covid" in live.load()[0]
    assert known(live.home, "flu inpatient claims") == {("01", WEEK): 0.04, ("01", NEXT_WEEK): 0.11}
    assert release_times(live.home, "flu inpatient claims") == ["2025-01-15 12:00"]


def test_claims_that_a_home_had_smoothed_twice_stand_at_no_time_and_are_kept(live):
    def report(time, days):
        cells = [("al", f"2025-01-{day:02d}", day) for day in days]
        live.delphi.report("claims_inpatient", "claims_inpatient_adm_pct_claims_flu", time, *cells)

    claims, saturday = "flu inpatient claims", "2025-01-18"
    live.only("delphi-claims", daily="mean")
    for time, days in {"2025-01-13": range(5, 13), "2025-01-20": range(13, 20)}.items():
        report(time, days)
        live.load(f"{time} 15:00")
    assert known(live.home, claims) == {("01", NEXT_WEEK): 0.08, ("01", saturday): 0.15}

    live.only("delphi-claims")
    live.load("2025-01-21 09:00")
    report("2025-01-27", range(20, 27))
    live.load("2025-01-27 15:00")
    assert known(live.home, claims, "2025-01-21 09:00") == {("01", NEXT_WEEK): 0.11, ("01", saturday): 0.18}
    ever = feeds.query(live.home, "select value from revisions where signal = ? order by 1", claims)
    assert ever == [(0.11,), (0.18,), (0.25,)]
    assert ["already covered a week" in reason for reason in feeds.set_aside(live.home)] == [True, True]
    assert feeds.query(live.home, "select count(*) from stored.observations where value in (0.08, 0.15)") == [(3,)]
    assert feeds.query(live.home, sql("broken_newest_releases")) == []


@pytest.mark.parametrize("name", ["socrata-wastewater", "delphi-wastewater"])
def test_wastewater_is_the_median_of_a_states_sites_and_a_missing_pathogen_is_noted(live, name):
    levels = {
        ("Alabama", "Influenza A virus"): [1, 1, 2, 30, None],
        ("Alaska", "Influenza A virus"): [None],
        ("U.S. Virgin Islands", "Influenza A virus"): [2],
        ("Alabama", "SARS-CoV-2"): [4.5],
    }
    sites = [
        {"state_territory": state, "week_end": WEEK, "pathogen_target": pathogen, "site_wval": level}
        for (state, pathogen), of_sites in levels.items()
        for level in of_sites
    ]
    live.socrata.publish("atcp-73re", "2025-01-10 10:00", sites)
    switch = {name.partition("-")[0]: {"sources": [{"name": name, "enabled": True}]}}
    live.declare(**{"socrata": {}} | switch)
    (notice,) = live.load()
    assert "atcp-73re has no rows for rsv wastewater" in notice
    assert known(live.home, "flu wastewater") == {("01", WEEK): 1.5}
    assert known(live.home, "covid wastewater") == {("01", WEEK): 4.5}


@pytest.mark.parametrize("status", [429, 202, 503])
def test_a_request_to_wait_is_respected(live, waits, status):
    live.only("delphi-labs")
    live.delphi.interfere = failing("archive", [Answer(status=status, headers={"Retry-After": "42"})])
    assert (live.load(), waits) == ([], [42])
    assert known(live.home, "flu positivity")


def test_a_long_rate_limit_is_not_sat_out_and_the_service_is_asked_no_more(live, waits):
    live.declare(delphi={})
    live.delphi.interfere = lambda request, answer: Answer(status=429, headers={"Retry-After": "3600"})
    said = live.load()
    assert (len(said), waits, len(live.delphi.requests)) == (4, [], 1)
    assert "DELPHI_EPIDATA_KEY" in said[0]


def test_an_update_waits_less_than_a_first_load(live, waits):
    live.only("delphi-labs")
    live.load()
    live.delphi.interfere = failing("metadata", [Answer(status=429, headers={"Retry-After": "42"})])
    assert "rate limit" in live.load()[0]
    assert waits == []


def test_an_endless_rate_limit_without_a_time_is_backed_off_from_and_given_up(live, waits):
    live.only("delphi-labs", {"first_retry_seconds": 1})
    live.delphi.interfere = lambda request, answer: Answer(status=429)
    assert "rate limit" in live.load()[0]
    assert waits == [1, 2, 4, 8, 16, 32]


def test_services_that_hang_or_refuse_connections_give_notices_and_the_hubs_are_stored(live, chromantis):
    with services.Socrata() as gone:
        pass
    live.declare({"url": gone.url}, {"timeout_seconds": 0.2})
    live.delphi.interfere = live.delphi.hang
    done = chromantis(live.home, "ingest")
    assert (done.returncode, done.stderr.count("Notice:")) == (0, 7), done.stderr
    assert "did not answer in time" in done.stderr
    assert "cannot be reached" in done.stderr
    assert len(live.delphi.requests) == 1
    assert known(live.home, FLU) == {("US", WEEK): 300}


def test_a_reply_that_no_reader_foresaw_is_a_notice(live):
    live.only("socrata-nssp")
    live.socrata.interfere = lambda request, answer: as_json({"rowsUpdatedAt": 1, "columns": [None]})
    assert "was not understood" in live.load()[0]


def test_a_hub_that_is_down_stops_the_ingest_and_its_password_is_not_shown(live):
    live.hubs = [*live.hubs[:2], {"name": "rsv", "url": f"file://me:{SECRET}@localhost/{live.home.path}/none"}]
    live.declare({}, {})
    with pytest.raises(ChromantisError, match="Cannot read the rsv hub") as raised:
        live.load()
    assert SECRET not in str(raised.value)
    assert list(live.home.path.iterdir()) == [live.home.path / "sources.toml"]


@pytest.mark.parametrize("token", [f"{SECRET}\n", f"{SECRET}\nsecond line"])
def test_tokens_go_in_headers_and_reach_no_log_message_or_file(live, monkeypatch, caplog, token):
    for name in ("SOCRATA_APP_TOKEN", "DELPHI_EPIDATA_KEY"):
        monkeypatch.setenv(name, token)
    for server in (live.socrata, live.delphi):
        server.interfere = lambda request, answer: as_json({"message": f"Bad token {SECRET}"}, 403)
    caplog.set_level(logging.DEBUG)
    said = live.load()
    assert len(said) == 7
    assert all("correct or unset" in notice for notice in said)
    assert SECRET not in caplog.text + "".join(said)
    assert not any(SECRET.encode() in path.read_bytes() for path in live.home.path.rglob("*") if path.is_file())
    if token.strip() == SECRET:
        assert live.socrata.requests[0].headers["X-App-Token"] == live.delphi.requests[0].headers["token"] == SECRET


@pytest.mark.xdist_group("real data")
def test_the_recorded_replies_are_read(live, shared):
    replies = {path.name: path.read_bytes() for path in (shared / "api-replies").iterdir()}
    admissions = json.loads(replies["socrata_ua7e-t2fy.json-6bcbbe.json"])
    live.socrata.publish(FINAL, "2025-01-10 11:05", admissions)
    live.only("socrata-nhsn", datasets=[FINAL])
    assert live.load() == []
    assert known(live.home, COVID)["06", "2024-01-06"] == float(admissions[0]["totalconfc19newadm"])

    live.only("delphi-nssp", geo_types=["nation"])
    names = {"/metadata/": "delphi_v5_metadata_nssp.json", "/archive/": "delphi_v5_archive_nssp_last4rows.csv"}
    live.delphi.interfere = lambda request, answer: Answer(replies[names[request.path]])
    assert live.load() == []
    assert list(dict(sorted(known(live.home, FLU_ED).items())).values()) == [0.0088, 0.0105, 0.0177, 0.0309]
    assert release_times(live.home, FLU_ED) == ["2024-12-27 12:00"]

    county = json.loads(replies["socrata_rdmq-nq56.json-89fcec.json"])[0] | {"county": "All"}
    live.only("socrata-nssp")
    view = Answer(replies["socrata_views_rdmq-nq56.json"])
    pages = {None: view, "0": as_json([county]), "1": as_json([])}
    live.socrata.interfere = lambda request, answer: pages[request.query.get("$offset")]
    assert live.load() == []
    assert known(live.home, FLU_ED)["45", "2022-10-01"] == 0.0054


@pytest.mark.parametrize("header", [True, False])
def test_an_answer_without_rows_is_no_news_in_an_update_and_a_fault_in_a_first_load(live, header):
    def without_rows(request, answer):
        return Answer(answer.body.splitlines(keepends=True)[0] * header) if "archive" in request.path else answer

    live.only("delphi-nssp")
    live.delphi.interfere = without_rows
    assert "has no rows" in live.load()[0]
    live.delphi.interfere = lambda request, answer: answer
    live.load()
    live.delphi.report("nssp", "pct_ed_visits_ari", "2025-01-15", ("us", WEEK, 20))
    live.delphi.interfere = without_rows
    assert live.load() == []
    assert release_times(live.home, FLU_ED) == ["2025-01-08 12:00"]
