"""Why a round's forecast moved: which two forecasts to compare, and the answer, which is kept for a whole round."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from chromantis_assets.backtests.results import Backtest
from chromantis_assets.backtests.tracks import quantiles_of
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.production.attribution import PARTS, Attribution
from chromantis_assets.production.backtest_releases import BacktestReleases, backtests_without_hindsight, plain_key
from chromantis_assets.production.outlooks import Outlooks
from chromantis_assets.production.overrides import overrides_for
from chromantis_assets.production.releases import Release, Releases
from chromantis_assets.production.submissions import Submission, round_folder
from chromantis_assets.production.weekly import Choices, Week
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.files import atomic, digest, discard, read_json
from chromantis_assets.storage.integrity import has_whole_format
from chromantis_assets.storage.overrides import Override
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Array
from chromantis_models.core.problem import Target
from chromantis_models.core.weeks import WEEK, season_of

__all__ = ["PARTS", "TABLES", "Explanation", "explain", "explain_backtest_round", "explain_round"]

TABLES = ("parts", "members", "news")
ABOUT_FILE = "about.json"
GROUPED = (
    "The new weeks of unrelated series were swapped in together, so a little of the change from other locations can "
    "count as the new week here. Explaining one location parts the two exactly."
)
NOT_REPRODUCED = (
    "A forecast came out differently from its stored file: data arrived after the file was written, or the code has "
    "changed. The difference is a part of its own."
)


@dataclass(frozen=True)
class Explanation:
    """Why the medians moved between two rounds, for the weeks that both forecast."""

    reference_date: date
    earlier_round: date
    parts: pd.DataFrame  # by series and week: `before`, `now`, and the parts, which add up to their difference
    members: pd.DataFrame  # by series, week and member: its `weight`, `median`, and 95% range from `low` to `high`
    news: pd.DataFrame  # by series: the first new week and the last old one, as expected and as reported
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Side:
    """What one of the two forecasts is made from. Hubs with equal sides share their forecasts."""

    deadline: datetime
    release: Release | None
    overrides: tuple[Override, ...]
    source: Submission | BacktestReleases | None  # which has the forecast stored
    round: Round = field(compare=False)

    @classmethod
    def of(
        cls, workspace: Workspace, target: Target, day: date, source: Submission | BacktestReleases | Release | None
    ) -> "_Side":
        ((round_, _),) = workspace.calendar.by_deadline(day, [target])
        if isinstance(source, Submission):
            release = Releases(workspace.home)[source.record.release] if source.record.release else None
            return cls(round_.deadline, release, source.record.overrides, source, round_)
        if isinstance(source, BacktestReleases):
            return cls(round_.deadline, source.of(day), (), source, round_)
        return cls(round_.deadline, source, overrides_for(workspace.home, day), None, round_)

    def outlooks(self, workspace: Workspace) -> Outlooks:
        folder_of = self.source.folder_of if isinstance(self.source, BacktestReleases) else None
        return Outlooks(workspace, self.round, self.overrides, self.release, folder_of)

    def filed(self, workspace: Workspace) -> Forecast | None:
        problem, day = workspace.problem, self.round.reference_date
        if isinstance(self.source, Submission):
            return Forecast(problem, day, quantiles_of(self.source.rows(), problem))
        return self.source.forecasts[day] if self.source else None


def explain(
    workspace: Workspace,
    reference_date: date,
    targets: Sequence[Target],
    locations: Sequence[str],
    choices: Choices | None = None,
    earlier_release: Release | None = None,
) -> Explanation:
    """The targets' change at the locations since the round before.

    A round that was forecast is taken as it was filed, unless `choices` name a release or a recipe. Failing that, and
    a promoted release, it is the recipe's backtest's. Otherwise the release is the one that `forecast` would use,
    which is fitted if need be, and it serves the earlier round too.
    """
    home, choices = workspace.home, choices or Choices()
    is_chosen = bool(choices.release or choices.recipe)
    if not (earlier := _earlier_round(workspace, reference_date, targets, prefer_filed=not is_chosen)):
        raise ChromantisError(
            f"No earlier round with data forecast any of the weeks of the round {reference_date}, so there is no "
            "change to explain. Choose a later round."
        )
    filed_before, filed_now = ({} if is_chosen else Submission.by_hub(home, day) for day in (earlier, reference_date))
    unfiled = [target for target in targets if target.hub not in filed_now]
    backtest = None
    if unfiled and not (filed_before or earlier_release):
        backtest = _backtest(workspace, (earlier, reference_date), choices)
    chosen = backtest or (_release(workspace, reference_date, unfiled, choices) if unfiled else None)
    sides = {}
    for target in targets:
        now = _Side.of(workspace, target, reference_date, filed_now.get(target.hub) or chosen)
        replayed = backtest if now.source is backtest else None
        source = earlier_release or filed_before.get(target.hub) or replayed or now.release
        sides[target] = _Side.of(workspace, target, earlier, source), now
    return _explained(workspace, _pairs(workspace, sides, locations))


def _pairs(
    workspace: Workspace, sides: dict[Target, tuple[_Side, _Side]], locations: Sequence[str]
) -> list[tuple[_Side, _Side, Array]]:
    """The distinct pairs of sides, each with the (target, location) series that are wanted of it."""
    problem = workspace.problem
    pairs: list[tuple[_Side, _Side, Array]] = []
    for target, both in sides.items():
        if both not in [pair[:2] for pair in pairs]:
            pairs.append((*both, np.zeros((len(problem.targets), len(problem.locations)), bool)))
        wanted = next(pair[2] for pair in pairs if pair[:2] == both)
        wanted[problem.targets.index(target)] = np.isin(problem.locations, locations)
    return pairs


def _backtest(workspace: Workspace, days: tuple[date, date], choices: Choices) -> BacktestReleases | None:
    if choices.release or choices.seeds or (Releases(workspace.home).current and not choices.recipe):
        return None
    key = plain_key(workspace, choices.recipe, season_of(days[1]))
    found = (
        BacktestReleases(workspace, own) for own in backtests_without_hindsight(workspace, key.season) if own.key == key
    )
    return next((own for own in found if all(map(own.of, days))), None)


def _release(workspace: Workspace, day: date, targets: list[Target], choices: Choices) -> Release:
    week = Week(workspace, day, datetime.now(UTC), choices)
    if skipped := [target.hub for target in targets if target.hub in week.order.skipped_hubs]:
        why = week.order.skipped_hubs[skipped[0]]
        raise ChromantisError(f"The round {day} has no forecast for {skipped[0]}: {why}. Choose another round.")
    return week.release()


def _earlier_round(workspace: Workspace, day: date, targets: Sequence[Target], *, prefer_filed: bool) -> date | None:
    """The last that shares a week with the round: among those that were forecast, or else among those with data."""
    horizons, hubs, calendar = workspace.problem.horizons, {target.hub for target in targets}, workspace.calendar
    days = [day - gap * WEEK for gap in sorted({b - a for a in horizons for b in horizons if b > a})]
    filed = (one for one in days if prefer_filed and hubs & Submission.by_hub(workspace.home, one).keys())
    with_data = (one for one in days if any(calendar.brought_news(target, one) for target in targets))
    return next(filed, None) or next(with_data, None)


def _explained(workspace: Workspace, pairs: list[tuple[_Side, _Side, Array]]) -> Explanation:
    tables, notes = [], []
    earlier, day = (side.round.reference_date for side in pairs[0][:2])
    for before, now, wanted in pairs:
        later = now.outlooks(workspace)
        own = Attribution(before.outlooks(workspace), later, wanted)
        if not own.groups:
            continue
        tables.append((own.parts(before.filed(workspace), now.filed(workspace)), own.members(), own.news()))
        if isinstance(now.source, BacktestReleases):
            notes.append("These are the forecasts of the season's backtest.")
        elif before.release != now.release:
            names = (side.release.name if side.release else "the baseline" for side in (before, now))
            notes.append("The release changed from {} to {}.".format(*names))
        elif not before.source:
            notes.append(f"The start is what this release makes of the data of {earlier}, and no stored forecast.")
        notes += [GROUPED] if any(group.sum() > 1 for group in own.groups) else []
        notes += [NOT_REPRODUCED] if tables[-1][0]["unexplained"].any() else []
        notes += later.notes
    if not any(len(parts) for parts, _, _ in tables):
        raise ChromantisError(
            f"The rounds {earlier} and {day} do not both have that forecast: it is excluded, has no history, or the "
            "hub did not ask for it. Choose another location or round."
        )
    parts, members, news = (pd.concat(own, ignore_index=True) for own in zip(*tables, strict=True))
    return Explanation(day, earlier, parts, members, news, tuple(dict.fromkeys(notes)))


def explain_round(workspace: Workspace, reference_date: date, compute: bool = True) -> Explanation | None:
    """The change in every series of a round that was forecast. It is kept beside the round's submissions.

    None if there is nothing to compare or, without `compute`, if it has not been worked out. Nothing is fitted.
    """
    home, filed = workspace.home, Submission.by_hub(workspace.home, reference_date)
    targets = [target for target in workspace.problem.targets if target.hub in filed]
    if not targets or not (earlier := _earlier_round(workspace, reference_date, targets, prefer_filed=True)):
        return None
    compared = [{hub: own.folder.name for hub, own in day.items()} for day in (Submission.by_hub(home, earlier), filed)]
    name = digest(earlier, compared, workspace.problem.model_dump_json(exclude_defaults=True))
    folder = round_folder(home, reference_date) / "explanation" / name
    if (stored := _read(folder, reference_date, earlier)) or not compute:
        return stored
    explanation = explain(workspace, reference_date, targets, workspace.problem.locations)
    for outdated in folder.parent.glob("[!.]*"):
        discard(outdated)
    return _write(folder, explanation)


def explain_backtest_round(
    workspace: Workspace, backtest: Backtest, days: tuple[date, date], compute: bool = True
) -> Explanation | None:
    """Like `explain_round`, between two of a backtest's rounds. None too if it has options, or its fits are gone."""
    (earlier, day), key, problem = days, backtest.key, workspace.problem
    name = digest(backtest.forecasts.path.name, days, problem.model_dump_json(exclude_defaults=True))
    folder = workspace.home.paths.forecasts / f"explanation-{name}"
    if (stored := _read(folder, day, earlier)) or not compute:
        return stored
    sound = [own.key for own in backtests_without_hindsight(workspace, key.season)]
    if key != FoldKey(recipe=key.recipe, period=key.season) or key not in sound:
        return None
    releases = BacktestReleases(workspace, backtest)
    if not all(map(releases.of, days)):
        return None
    is_in_both = map(np.any, releases.forecasts[earlier].is_given & releases.forecasts[day].is_given)
    sides = {
        target: (_Side.of(workspace, target, earlier, releases), _Side.of(workspace, target, day, releases))
        for target in compress(problem.targets, is_in_both)
    }
    return _write(folder, _explained(workspace, _pairs(workspace, sides, problem.locations))) if sides else None


def _read(folder: Path, reference_date: date, earlier: date) -> Explanation | None:
    if not all(has_whole_format(file) for file in (folder / ABOUT_FILE, *_table_files(folder))):
        return None
    notes = tuple(read_json(folder / ABOUT_FILE, "Delete its folder")["notes"])
    parts, members, news = map(pd.read_parquet, _table_files(folder))
    return Explanation(reference_date, earlier, parts, members, news, notes)


def _write(folder: Path, explanation: Explanation) -> Explanation:
    discard(folder)
    with atomic(folder) as temporary:
        temporary.mkdir()
        (temporary / ABOUT_FILE).write_text(json.dumps({"notes": explanation.notes}))
        for table, file in zip(TABLES, _table_files(temporary), strict=True):
            getattr(explanation, table).to_parquet(file)
    return explanation


def _table_files(folder: Path) -> list[Path]:
    return [folder / f"{table}.parquet" for table in TABLES]
