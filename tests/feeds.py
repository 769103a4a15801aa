"""Sources of a few rows each, and questions to the home that ingested them."""

from datetime import date, datetime, timedelta

import tomlkit

from chromantis_assets.simulation.mirror import write_bundle
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.warehouse.store import Store
from tests.eastern import EASTERN

FLU, FLU_ED, COVID = "wk inc flu hosp", "wk inc flu prop ed visits", "wk inc covid hosp"
ADMISSIONS = "target-data/target-hospital-admissions.csv"
STACKED = "target-data/time-series.parquet"
LATER = "2030-01-01 00:00"


def at(text):
    """A time on the Eastern clock."""
    return datetime.fromisoformat(text).replace(tzinfo=EASTERN)


def csv(header, *rows):
    return "".join(f"{line}\n" for line in (header, *rows)).encode()


def admissions(*rows):
    return {ADMISSIONS: csv("date,location,value", *rows)}


def saturdays(last, count):
    return [date.fromisoformat(last) - timedelta(weeks=back) for back in range(count)]


def publish(mirror, commits, hub="flusight"):
    """`commits` maps Eastern times to the files that changed."""
    write_bundle(mirror / "hubs" / f"{hub}.bundle", [(at(time), files) for time, files in commits.items()])
    return mirror


def declare(home, **sources):
    """The FluView exports are off unless they are given, as their repository is a public one."""
    sources.setdefault("fluview", {"enabled": False})
    home.path.mkdir(exist_ok=True)
    (home.path / "sources.toml").write_text(tomlkit.dumps(sources))


def load(home, mirror, now=LATER):
    return ingest(plan_ingest(home, mirror), clock=lambda: at(now))


def notices(summaries):
    return [notice for summary in summaries for notice in summary.notices]


def query(home, statement, *parameters):
    with Store(home).connect() as db:
        return db.execute(statement, parameters).fetchall()


def known(home, signal, time=LATER):
    """{(location, week): value} as published by then."""
    statement = "select location, target_end_date::varchar, value from as_of(?) where signal = ?"
    return {(location, week): value for location, week, value in query(home, statement, at(time), signal)}


def release_times(home, signal):
    rows = query(home, "select epoch(released_at) from releases where signal = ? order by 1", signal)
    return [f"{datetime.fromtimestamp(seconds, EASTERN):%Y-%m-%d %H:%M}" for (seconds,) in rows]


def set_aside(home):
    return [
        reason for (reason,) in query(home, "select set_aside_because from releases order by released_at") if reason
    ]


def stored_files(home):
    return {path: path.read_bytes() for path in (home.path / "warehouse").rglob("*.parquet")}
