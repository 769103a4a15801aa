"""A fold's end products: hub files and scores."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from chromantis_assets.backtests.old_methods import upgraded_method
from chromantis_assets.hubs.export import model_id, rows_for, write_hub_file
from chromantis_assets.hubs.outputs import USUAL_SAMPLES, needed_rows, submitted_paths
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.scoring.path_scores import PATH_SCORES_VERSION, Paths
from chromantis_assets.scoring.scorer import Scorer
from chromantis_assets.stages.forecast_store import StoredForecasts
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.plans import evaluation_of
from chromantis_assets.stages.recipes import label_of
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.files import atomic, digest, read_json, write_text
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.integrity import is_stored
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.panel import Panel
from chromantis_models.core.recipe import DataChoices
from chromantis_models.core.threads import in_threads

TASK_KEYS = ["season", "model", "target", "reference_date", "horizon", "location"]


@dataclass(frozen=True)
class Backtest:
    """The newest scored run of one fold key."""

    key: FoldKey
    model: str
    method: dict[str, Any]  # folds, inputs, and each member's seeds, view, fits, filled cells and notes
    forecasts: StoredForecasts
    tasks_file: Path

    @property
    def tasks(self) -> pd.DataFrame:
        """The scores of each task: a target, round, horizon and location whose outcome is published."""
        return pd.read_parquet(self.tasks_file)

    def rescored(self, workspace: Workspace) -> "Backtest":
        """The same forecasts, scored by the settings and the truth of now."""
        return replace(self, tasks_file=task_scores_file(workspace, self.key, self.forecasts))

    @classmethod
    def load(cls, home: Home, key: FoldKey) -> "Backtest":
        """The key's backtest as `record_backtest` last stored it."""
        fields = read_json(_record(home, key), "Delete it, or run that backtest again")
        forecasts = StoredForecasts(home.paths.given(fields["forecasts"]))
        return cls(
            key, fields["model"], upgraded_method(fields["method"]), forecasts, home.paths.given(fields["tasks"])
        )

    @classmethod
    def all(cls, home: Home) -> list["Backtest"]:
        """Every backtest that the home has a record of, in the order of their keys."""
        return [cls.load(home, FoldKey.parse(file.stem)) for file in sorted(home.paths.backtests.glob("*.json"))]


def _record(home: Home, key: FoldKey) -> Path:
    return home.paths.backtests / f"{key}.json"


def model_name(workspace: Workspace, key: FoldKey) -> str:
    """The name under which the key's forecasts are scored and exported: the team's, then the recipe's."""
    return model_id(workspace.home.settings.team, label_of(key.recipe))


def answered_rounds(rounds: list[Round], stored: StoredForecasts) -> list[tuple[Round, int]]:
    """Each round that has a stored forecast, with its number. The rounds may have changed since it was stored."""
    numbers: dict[tuple[date, datetime], int] = {}
    for day in {found.reference_date for found in rounds}:
        deadlines = sorted({(day, found.deadline) for found in rounds if found.reference_date == day})
        of_day = [number for number, text in enumerate(stored.about["reference_dates"]) if text == str(day)]
        numbers.update(zip(deadlines, of_day, strict=False))
    return [(found, numbers[when]) for found in rounds if (when := (found.reference_date, found.deadline)) in numbers]


def hub_rows(
    workspace: Workspace, key: FoldKey, stored: StoredForecasts, draw: int = 0
) -> Iterator[tuple[Round, pa.Table]]:
    """Each of the key's rounds with the rows of its hub file, if it has any."""
    answered = answered_rounds(workspace.rounds(key), stored)
    tables = in_threads(lambda pair: rows_for(pair[0], stored.forecast(pair[1], draw)), answered)
    return ((found, rows) for (found, _), rows in zip(answered, tables, strict=True) if rows)


def write_hub_files(workspace: Workspace, key: FoldKey, stored: StoredForecasts, folder: Path) -> list[Path]:
    """Write one file for each hub and round under `folder`, laid out as in the hubs. Returns their paths."""
    model = model_name(workspace, key)

    def write(job: tuple[Round, int, Panel | None]) -> Path | None:
        found, number, observed = job
        rows = needed_rows(found, stored.forecast(number), observed)
        file_format = "csv" if "csv" in found.file_formats else "parquet"
        return write_hub_file(rows, found, model, folder, file_format) if rows else None

    answered = answered_rounds(workspace.rounds(key), stored)
    jobs = [(found, number, observed_for_paths(workspace, found)) for found, number in answered]
    return list(filter(None, in_threads(write, jobs)))


def observed_for_paths(workspace: Workspace, round_: Round) -> Panel | None:
    """The published values that a round's sample paths need, if any."""
    targets = workspace.problem.model_copy(update={"auxiliary": ()})
    has_totals = (targets.strata or targets.national) and any(target.unit == "count" for target in targets.targets)
    return workspace.published(targets, DataChoices().history_weeks, round_) if has_totals else None


def omitted_series(workspace: Workspace, stored: StoredForecasts) -> dict[str, list[str]]:
    """For each target that is forecast at all, the locations that the first round asks for and that lack history."""
    problem, first, omitted = stored.problem, stored.forecast(0), {}
    for target, given in zip(problem.targets, first.is_given, strict=True):
        lacking = [location for location, has in zip(problem.locations, given, strict=True) if not has]
        if lacking and (found := workspace.calendar.round(target.hub, first.reference_date)):
            lacking = found.asked_locations(target.name, lacking)
        if lacking and given.any():
            omitted[target.name] = lacking
    return omitted


def _scoring_basis(workspace: Workspace, key: FoldKey) -> str:
    """The digest of the truth and the key's rounds. A round has its deadline, so other moved ones do not count."""

    def work_out() -> str:
        unmoved: dict[str, Any] = {"moved_deadlines": {}}
        rounds = (replace(own, host=own.host.model_copy(update=unmoved)) for own in workspace.rounds(key))
        return digest(Scorer(workspace.archive).basis(key.season), *rounds)

    return workspace.content_digests.of(("scoring", key.period), work_out)


def task_scores_file(workspace: Workspace, key: FoldKey, stored: StoredForecasts) -> Path:
    """The file of the scores of what the hub files hold. Draws of prescribed inputs are scored apart and averaged."""
    model, basis = model_name(workspace, key), _scoring_basis(workspace, key)
    path = workspace.home.paths.scores / f"{digest(stored.path.name, model, basis)}.parquet"
    if not is_stored(path):
        scorer, answered, draws = Scorer(workspace.archive), answered_rounds(workspace.rounds(key), stored), []
        for draw in range(stored.about["draws"]):
            answers = ((found, stored.forecast(number, draw)) for found, number in answered)
            if (scores := scorer.forecast_scores(model, key.season, answers)) is None:
                raise ChromantisError(f"No hub asked for any target of {key}. Choose another season or recipe.")
            draws.append(scores)
        with atomic(path) as temporary:
            pd.concat(draws).groupby(TASK_KEYS, as_index=False).mean().to_parquet(temporary)
    return path


def path_scores(workspace: Workspace, key: FoldKey, stored: StoredForecasts) -> pd.DataFrame:
    """The scores of the sample paths as a hub would get them, by season and target.

    Empty if the problem's series have changed since the forecasts were made.
    """
    if (stored.problem.targets, stored.problem.locations) != (workspace.problem.targets, workspace.problem.locations):
        return pd.DataFrame()
    name = digest("paths", PATH_SCORES_VERSION, stored.path.name, _scoring_basis(workspace, key))
    if not is_stored(path := workspace.home.paths.scores / f"{name}.parquet"):
        scores = Scorer(workspace.archive).path_scores(_submitted_paths(workspace, key, stored), [key.season])
        with atomic(path) as temporary:
            scores.to_parquet(temporary)
    return pd.read_parquet(path)


def _submitted_paths(workspace: Workspace, key: FoldKey, stored: StoredForecasts) -> Iterator[Paths]:
    sharing: dict[int, list[Round]] = {}
    for found, number in answered_rounds(workspace.rounds(key), stored):
        sharing.setdefault(number, []).append(found)
    for number, rounds in sharing.items():
        observed, hubs = observed_for_paths(workspace, rounds[0]), {found.hub for found in rounds}
        for forecast in (stored.forecast(number, draw) for draw in range(stored.about["draws"])):
            count = USUAL_SAMPLES if forecast.paths is None else min(forecast.paths.shape[-1], USUAL_SAMPLES)
            values = submitted_paths(rounds[0], forecast, observed, count)
            for target, own in zip(forecast.problem.targets, values, strict=True):
                if target.hub in hubs:
                    yield Paths(target, forecast.reference_date, own)


def record_backtest(workspace: Workspace, key: FoldKey, stored: StoredForecasts) -> Backtest:
    """Score the key's ensemble, and make it the backtest that reports and commands find under that key."""
    home, evaluation = workspace.home, evaluation_of(workspace, key)
    fields = {
        "model": model_name(workspace, key),
        "method": {
            "folds": evaluation.folds,
            "inputs": key.replay or evaluation.inputs,
            "members": stored.about["members"],
            "unknown_revisions": workspace.archive.assumed_signals(found.deadline for found in workspace.rounds(key)),
        },
        "forecasts": stored.path.relative_to(home.path).as_posix(),
        "tasks": task_scores_file(workspace, key, stored).relative_to(home.path).as_posix(),
    }
    path_scores(workspace, key, stored)
    write_text(_record(home, key), json.dumps(fields, indent=1))
    return Backtest.load(home, key)
