"""The screen's alarms over every real release in a mirror, and how many of them were false.

    python -m benchmarks.screen MIRROR

An alarm is a masked value in a release's newest week. It is false if the value that the source finally gave lies
nearer to the masked one than to the last believed one, from which the forecast started instead.
"""

import io
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

from chromantis_assets.sources.batch import Batch
from chromantis_assets.sources.git import Repository
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.sources.releases import Release
from chromantis_assets.sources.table_rows import KEY
from chromantis_assets.storage.clock import Dating
from chromantis_assets.storage.home import Home
from chromantis_assets.warehouse.store import Store
from chromantis_models.core.masks import PARTIAL_REPORTING, apply_masks
from chromantis_models.core.panel import Panel
from chromantis_models.core.problem import Problem, Target
from chromantis_models.core.weeks import WEEK

WEEKS = 104
OTHER_HUBS = {
    "metrocast": ["target-data/latest-data.csv"],
    "respicast": ["target-data/latest-ILI_incidence.csv", "target-data/latest-ARI_incidence.csv"],
}


def other_hubs_releases(mirror: Path, hub: str, folder: Path) -> Iterator[tuple[datetime, str, pd.DataFrame]]:
    """Each version of the hub's target data, by target. MetroCast's percentages become proportions."""
    repository = Repository(str(mirror / "hubs" / f"{hub}.bundle"), folder / hub)
    versions = repository.versions(OTHER_HUBS[hub])
    for version, content in zip(versions, repository.read(versions), strict=True):
        rows = pd.read_csv(io.BytesIO(content)).rename(columns={"truth_date": "target_end_date"})
        with suppress(KeyError):  # one version is another table altogether
            value = rows["observation"] / 100 if hub == "metrocast" else rows["value"]
            weeks = pd.to_datetime(rows["target_end_date"]) - pd.Timedelta(days=int(hub == "respicast"))
            for target, own in rows.assign(target_end_date=weeks, value=value).groupby("target"):
                yield version.committed_at, str(target), own


def age_group_releases(mirror: Path) -> Iterator[tuple[datetime, str, pd.DataFrame]]:
    """RSV-NET's releases, with each age group as a signal."""
    rows = pd.read_parquet(mirror / "data" / "respnet" / "rsv_by_age.parquet")
    rows = rows.assign(target_end_date=pd.to_datetime(rows["week_ending"]), location=rows["site"], value=rows["rate"])
    for (day, age), own in rows.groupby(["as_of", "age"]):
        yield Dating().released_on(date.fromisoformat(str(day)[:10])), f"RSV-NET, {age}", own


def load(mirror: Path, folder: Path) -> Store:
    """A warehouse with the CDC's sources, and with the others put through the same ingest screen."""
    home = Home(folder / "home")
    ingest(plan_ingest(home, mirror))
    sources = {hub: other_hubs_releases(mirror, hub, folder) for hub in OTHER_HUBS}
    for source, releases in (sources | {"rsvnet": age_group_releases(mirror)}).items():
        batch = Batch(Store(home), source, priority=0)
        for released_at, signal, rows in releases:
            batch.add_release(Release(signal, None, rows[[*KEY, "value"]].drop_duplicates()), released_at)
        batch.mark_read(source)
        batch.commit()
    return Store(home)


def alarms(changes: pd.DataFrame, problem: Problem, populations: dict[str, float]) -> Iterator[dict[str, object]]:
    """`changes` has the problem's rows of the `revisions` view. Each instant at which one begins is screened."""
    series = pd.MultiIndex.from_product([[target.name for target in problem.targets], problem.locations])
    people = np.array([populations.get(location, 1e6) for location in problem.locations])

    def as_of(instant: float) -> pd.DataFrame:
        standing = changes[(changes["since"] <= instant) & (instant < changes["until"])]
        cells = standing.drop_duplicates(["signal", *KEY]).set_index(["target_end_date", "signal", "location"])
        return cells["value"].unstack(["signal", "location"]).reindex(columns=series)

    final = as_of(changes["since"].max())
    for instant in sorted(set(changes["since"])):
        table = as_of(instant)
        weeks = pd.date_range(end=table.index.max(), periods=WEEKS, freq=pd.Timedelta(WEEK))
        values = table.reindex(weeks).to_numpy(np.float32).reshape(WEEKS, len(problem.targets), -1)
        panel = apply_masks(Panel(problem, weeks[-1].date(), people, values, np.full_like(values[..., None], np.nan)))
        for mask in panel.masks:
            if mask.week == panel.last_week and mask.reason != PARTIAL_REPORTING:
                cell = series.get_loc((mask.signal, mask.location))
                believed = pd.Series(panel.values.reshape(WEEKS, -1)[:, cell]).dropna()
                yield vars(mask) | {
                    "last": believed.iloc[-1] if len(believed) else np.nan,
                    "final": final.loc[weeks[-1]].iloc[cell],
                    "one_case": panel.one_case.ravel()[cell],
                }


def screened_problems(store: Store) -> Iterator[tuple[str, Problem]]:
    """The CDC's targets together, and each other signal with several releases by itself."""
    yield "CDC hubs, NHSN, NSSP", store.home.problem.model_copy(update={"auxiliary": ()})
    statement = """select source, signal, list(distinct location order by location) from observations
        where source in ('metrocast', 'respicast', 'rsvnet') group by all order by all"""
    for source, signal, locations in store.snapshot.execute(statement).fetchall():
        target = Target(name=signal, pathogen=signal, unit="proportion" if source == "metrocast" else "rate")
        yield source, Problem(targets=(target,), locations=locations)


def main(mirror: Path) -> None:
    """Print what the ingest sets aside, and then the masks."""
    with tempfile.TemporaryDirectory() as scratch:
        store = load(mirror, Path(scratch))
        db = store.snapshot
        statement = """select source, count(*) as releases, count(set_aside_because) as whole,
            count(*) filter (set_aside_because is null and release in (select release from set_aside_cells)) as in_part
            from releases group by all having releases > 2 order by all"""
        print(tabulate(db.execute(statement).df(), "keys", showindex=False))
        statement = """select source, signal, released_at::date, set_aside_because from releases
            where set_aside_because is not null union select source, signal, released_at::date, reason
            from set_aside_cells where is_rescaled order by all"""
        print(tabulate(db.execute(statement).fetchall()))
        populations = dict(db.execute("select location, max(population) from populations group by all").fetchall())
        statement = """select signal, location, target_end_date, value, epoch(released_at) as since,
            if(isfinite(superseded_at), epoch(superseded_at), 'infinity'::double) as until
            from revisions where list_contains(?, signal) order by priority"""
        found = []
        for source, problem in screened_problems(store):
            changes = db.execute(statement, [[target.name for target in problem.targets]]).df()
            found += [alarm | {"source": source} for alarm in alarms(changes, problem, populations)]
    rows = pd.DataFrame(found).drop_duplicates(["signal", "location", "week", "value"])
    masked, last, final = (np.log(rows[name] + rows["one_case"]) for name in ("value", "last", "final"))
    rows["false"] = abs(final - masked) < abs(final - last)
    totals = rows.groupby(["source", "reason"]).agg(alarms=("false", "size"), false=("false", "sum"))
    print(tabulate(totals.reset_index(), "keys", showindex=False))
    print(tabulate(rows[rows["false"]].drop(columns=["one_case", "false"]), "keys", showindex=False))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
