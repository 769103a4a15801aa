"""A copy of a home as it stands just before a round's data arrives."""

import os
import shutil
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from pathlib import Path

import pandas as pd
import pyarrow.parquet as parquet

from chromantis_assets.hubs.rounds import Round
from chromantis_assets.production.data_state import asked_targets
from chromantis_assets.production.fitting import newest_round_with_data
from chromantis_assets.production.releases import Releases
from chromantis_assets.production.submissions import round_folder
from chromantis_assets.production.watch import default_round
from chromantis_assets.sources.batch import Batch
from chromantis_assets.sources.releases import Release
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.files import atomic
from chromantis_assets.storage.home import Home
from chromantis_assets.warehouse.manifest import Manifest
from chromantis_assets.warehouse.store import Store, sql
from chromantis_models.core.problem import Target
from chromantis_models.core.weeks import WEEK

BEFORE_THE_DEADLINE = timedelta(minutes=1)
WEEKS_SEARCHED = 26  # for a round that all hubs list


@dataclass
class Feed:
    """The release of one target that is about to arrive."""

    source: str
    priority: int
    rows: pd.DataFrame  # target_end_date, location, value

    @property
    def newest_week(self) -> pd.Timestamp:
        """The last week that has a value."""
        return self.rows.loc[self.rows["value"].notna(), "target_end_date"].max()

    @property
    def is_newest(self) -> "pd.Series[bool]":
        """True for the rows of the newest week."""
        return self.rows["target_end_date"] == self.newest_week


@dataclass(frozen=True)
class Stage:
    """The copy, the round, and the data that has yet to arrive."""

    home: Home
    real_home: Path  # which messages name, since that is where the user would act
    reference_date: date
    now: datetime
    feeds: dict[Target, Feed]
    is_made_up: bool  # the round's week is not out yet, so the week before it is repeated

    def copied_to(self, folder: Path) -> "Stage":
        """The same stage in another folder. Stored files are never edited, so links serve as copies."""
        shutil.copytree(self.home.path, folder, copy_function=os.link)
        feeds = {target: replace(feed, rows=feed.rows.copy()) for target, feed in self.feeds.items()}
        return replace(self, home=Home(folder), feeds=feeds)

    def deliver(self) -> None:
        """Let the feeds arrive, through the same screen as an ingest's."""
        for target, feed in self.feeds.items():
            _add_release(self.home, target, feed, self.now)
        self.feeds.clear()

    def configure(self, hub: str, tasks_json: str) -> None:
        """Let the hub commit another tasks.json."""
        batch = Batch(Store(self.home), hub, priority=0)
        batch.add_entry(
            "hub_documents", hub=hub, path="hub-config/tasks.json", committed_at=self.now, content=tasks_json
        )
        batch.mark_read("the drill's tasks.json")
        batch.commit()


def set_stage(workspace: Workspace, folder: Path, now: datetime) -> Stage:
    """A stage for the coming round or, if that is unlisted or its data far behind, the newest that had data."""
    coming = default_round(workspace, now)
    day = coming if _feeds(workspace, coming, weeks_made_up=1) else _newest_full_round(workspace, coming)
    real = _feeds(workspace, day, weeks_made_up=0)
    feeds = _feeds(workspace, day, weeks_made_up=1) if day == coming else real
    moment = min(found.deadline for found in workspace.calendar.listed(day)) - BEFORE_THE_DEADLINE
    home = _copy(workspace.home, folder, day)
    _withhold(home, feeds, moment)
    return Stage(home, workspace.home.path, day, moment, feeds, is_made_up=len(feeds) > len(real))


def _newest_full_round(workspace: Workspace, latest: date) -> date:
    """Of the recent rounds that the current release can forecast, the newest for which the most hubs had data."""
    calendar, releases = workspace.calendar, Releases(workspace.home)
    newest = newest_round_with_data(workspace, latest)
    first = min(releases[releases.current].first_round, newest) if releases.current else date.min
    days = (day for back in range(WEEKS_SEARCHED) if (day := newest - back * WEEK) >= first)
    return max(days, key=lambda day: (sum(map(calendar.is_fresh, calendar.listed(day))), day))


def _feeds(workspace: Workspace, reference_date: date, *, weeks_made_up: int) -> dict[Target, Feed]:
    """Of the targets that have the round's week, once their newest is repeated that many times at the most."""
    feeds = {}
    for found in workspace.calendar.listed(reference_date):
        for target in asked_targets(workspace.archive, found):
            if not (feed := _published(workspace, target, found)):
                continue
            lacking = (found.origin - feed.newest_week.date()) // WEEK - target.lag
            if lacking > weeks_made_up:
                continue
            if lacking > 0:
                repeated = feed.rows[feed.is_newest].assign(target_end_date=feed.newest_week + WEEK)
                feed.rows = pd.concat([feed.rows, repeated], ignore_index=True)
            feeds[target] = feed
    return feeds


def _published(workspace: Workspace, target: Target, round_: Round) -> Feed | None:
    asked = {"signal": target.name, "deadline": round_.deadline, "origin": round_.origin}
    rows = workspace.archive.query(sql("newest_feed"), **asked).df()
    if rows.empty:
        return None
    return Feed(rows["source"][0], int(rows["priority"][0]), rows[["target_end_date", "location", "value"]])


def _copy(home: Home, folder: Path, reference_date: date) -> Home:
    """With all that a forecast reads. Its settings lead neither to the real outbox nor to the webhook."""
    copy, production = Home(folder), home.settings.production
    paths, last_round = home.paths, round_folder(home, reference_date - WEEK)
    for source in (paths.warehouse, paths.releases, paths.models, paths.recipes, paths.families, last_round):
        if source.is_dir():
            left_out = shutil.ignore_patterns(".*", "*.lock", "derived")
            shutil.copytree(source, folder / source.relative_to(home.path), ignore=left_out)
    for file in home.path.glob("*.toml"):
        shutil.copy(file, folder)
    kept = production.model_dump(mode="json", exclude={"out", "forks", "webhook"}, exclude_none=True)
    for setting in {"recipe", "peak_recipe"} & set(kept):
        if (file := home.paths.given(kept[setting])).is_file():
            kept[setting] = str(file)
    copy.remember(production=kept)
    return copy


def _withhold(home: Home, feeds: dict[Target, Feed], moment: datetime) -> None:
    """Take out the releases that have the feeds' newest weeks, and all later ones."""
    store, withheld, without_history = Store(home), list[str](), []
    with store.connect() as db:
        for target, feed in feeds.items():
            asked = {"signal": target.name, "week": feed.newest_week.date(), "moment": moment}
            releases = db.execute(sql("releases_from_week"), asked).fetchall()
            withheld += [name for name, _, is_later in releases if is_later]
            if all(is_later for _, source, is_later in releases if source == feed.source):
                without_history.append(target)
    for file in store.files("releases"):
        with atomic(file) as temporary:
            filters = [("release", "not in", withheld)] if withheld else None
            parquet.write_table(parquet.read_table(file, filters=filters), temporary)
    Manifest(store.folder).path.unlink(missing_ok=True)
    for target in without_history:  # a table that was exported once: the screen needs a release to compare with
        feed = feeds[target]
        _add_release(home, target, replace(feed, rows=feed.rows[~feed.is_newest]), moment - WEEK)


def _add_release(home: Home, target: Target, feed: Feed, released_at: datetime) -> None:
    batch = Batch(Store(home), feed.source, feed.priority)
    batch.add_release(Release(target.name, None, feed.rows.reset_index(drop=True)), released_at)
    batch.mark_read(f"the drill's {target.name} of {released_at}")
    batch.commit()
