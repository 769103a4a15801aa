"""The backtest report: each season's leaderboard, breakdowns, calibration and fans."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
from duckdb import DuckDBPyConnection

from chromantis_assets.backtests.results import Backtest, path_scores
from chromantis_assets.backtests.tracks import backtest_track, can_be_shown
from chromantis_assets.reports.method_summary import summarize_method
from chromantis_assets.reports.names import describe_signal
from chromantis_assets.reports.site import Site
from chromantis_assets.reports.steadiness_rows import labelled_steadiness
from chromantis_assets.reports.tracks import bands, ensemble_bands, track_rows
from chromantis_assets.scoring.comparison import TASK, Comparison, ratios_of_sums
from chromantis_assets.scoring.scorer import Scorer, Scores, truth_file
from chromantis_assets.scoring.steadiness import FEWEST_ROUNDS
from chromantis_assets.stages.baselines import OWN_BASELINE
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.warehouse.store import sql
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.weeks import season_weeks

BACKTESTS_PER_SEASON = 6  # each adds about a megabyte, and comparing more is the job of a study
CHART_DECIMALS = 4
CHOSEN_ON = ("2023-24", "2024-25", "2025-26")  # the seasons whose scores guided the built-in recipes
SHARED_TYPES = {"reference_date": "datetime64[us]", "in_50": "float64", "in_95": "float64"}


def season_backtests(workspace: Workspace) -> list[Backtest]:
    """The home's backtests of whole seasons: the default recipe's first, then the newest."""
    home = workspace.home

    def rank(backtest: Backtest) -> tuple[bool, float]:
        key = backtest.key
        return str(key) != f"default@{key.season}", -(home.paths.backtests / f"{key}.json").stat().st_mtime

    return sorted((backtest for backtest in Backtest.all(home) if not backtest.key.reference_date), key=rank)


def add_backtest_page(site: Site, workspace: Workspace, backtests: list[Backtest]) -> None:
    """Add the page that compares the backtests with the hubs' models, for each season that has a reference."""
    seasons = [
        _season(site, workspace, season, [backtest for backtest in backtests if backtest.key.season == season])
        for season in reversed(workspace.calendar.seasons)
    ]
    site.add_page(
        "backtests",
        seasons=[season for season in seasons if season],
        targets=[describe_signal(target) for target in workspace.problem.targets],
        horizons=workspace.problem.horizons,
        national_weight=workspace.problem.national_weight,
        chosen_on=CHOSEN_ON,
        fewest_rounds=FEWEST_ROUNDS,
    )


def _options(backtest: Backtest) -> list[str]:
    options = backtest.key.model_dump(exclude={"recipe", "period"}, exclude_none=True)
    return [f"{name}={value}" for name, value in options.items()]


def _labelled(backtests: list[Backtest], taken: set[str]) -> dict[str, Backtest]:
    """The backtests by distinct labels. Runs of one recipe differ by options, and versions of one file by keys."""
    labels = [" ".join([backtest.model, *_options(backtest)]) for backtest in backtests]
    uses = Counter([*labels, *taken])
    return {label if uses[label] == 1 else str(b.key): b for label, b in zip(labels, backtests, strict=True)}


def _season(site: Site, workspace: Workspace, season: str, backtests: list[Backtest]) -> dict[str, Any] | None:
    scorer = Scorer(workspace.archive)
    # Our own baseline takes a while to work out, and alone it says nothing.
    files = scorer.reference_scores_files(season) if backtests else [scorer.hub_scores_file(season)]
    hub_tasks = pd.concat(map(pd.read_parquet, files))
    roles = dict(hub_tasks[["model", "role"]].drop_duplicates().to_numpy().tolist())
    usable = [b for b in backtests if can_be_shown(b, workspace.problem)]
    if not {"ensemble", "baseline"} & set(roles.values()):
        return None
    notes = [
        f"{b.key} is left out: its files are outdated or damaged. Run it again." for b in backtests if b not in usable
    ]
    rescored = []
    for backtest in usable[:BACKTESTS_PER_SEASON]:
        try:
            rescored.append(backtest.rescored(workspace))
        except ChromantisError as error:
            notes.append(f"{backtest.key} is left out. {error}")
    if len(usable) > BACKTESTS_PER_SEASON:
        notes.append(
            f"{len(rescored)} of this season's {len(usable)} backtests are shown: the default recipe's and the newest. "
            "To show another, run its backtest again, which reuses its fits."
        )
    ours = _labelled(rescored, set(roles))
    tracks = {label: track for label, backtest in ours.items() if (track := backtest_track(workspace, backtest))}
    parts = [hub_tasks.drop(columns="role"), *(backtest.tasks.assign(model=label) for label, backtest in ours.items())]
    tasks = pd.concat(part.astype(SHARED_TYPES) for part in parts if len(part))
    return {
        "name": season,
        "models": [{"name": label, "role": "ours"} | summarize_method(b.method) for label, b in ours.items()]
        + [{"name": name, "role": role} for name, role in sorted(roles.items())],
        "hub_models": sorted(set(roles) - {OWN_BASELINE}),
        "notes": notes,
        "guided_the_default": season in CHOSEN_ON and not workspace.home.settings.simulated,
        **_scores(scorer, season, tasks, tracks),
        "paths": [row for label, backtest in ours.items() for row in _path_rows(workspace, label, backtest)],
        **_fans(site, workspace, season, tracks),
    }


def _scores(scorer: Scorer, season: str, tasks: pd.DataFrame, tracks: dict[str, list[Forecast]]) -> dict[str, Any]:
    scores = scorer.compare(tasks)
    board = scores.targets[scores.targets["missing"] < scores.targets["tasks"]]
    pairwise = scores.pairwise[["target", "model", "pairwise", "log_pairwise"]]
    return {
        "reference": scores.reference,
        "board": board.merge(pairwise, "left", ["target", "model"]),
        "composites": scores.composites[["model", "composite"]].dropna(),
        "breakdowns": [row for model, own in scores.comparisons.items() for row in _breakdowns(model, own)],
        "steadiness": _steadiness(scores, season),
        "calibration": _calibration(scorer.db, season, scores, tracks),
    }


def _steadiness(scores: Scores, season: str) -> pd.DataFrame:
    rows = scores.steadiness
    return rows if rows.empty else labelled_steadiness(rows.assign(is_short=rows["rounds"] < FEWEST_ROUNDS), [season])


def _path_rows(workspace: Workspace, label: str, backtest: Backtest) -> list[dict[Any, Any]]:
    scores = path_scores(workspace, backtest.key, backtest.forecasts).assign(model=label)
    return scores.astype(object).where(scores.notna(), None).to_dict("records")


def _calibration(
    db: DuckDBPyConnection, season: str, scores: Scores, tracks: dict[str, list[Forecast]]
) -> pd.DataFrame:
    """Each model's calibration curves, on the tasks of its coverage. They need every quantile, which scores lack."""
    compared = pd.concat(
        own.states[[*TASK, "observed"]].assign(model=model) for model, own in scores.comparisons.items()
    )
    db.register("compared_tasks", pa.Table.from_pandas(compared.astype({"reference_date": "date32[pyarrow]"})))
    tables = ["hub_forecasts"]
    if tracks:
        db.register("shown_rows", pa.concat_tables(track_rows(track, label) for label, track in tracks.items()))
        tables.append("shown_rows")
    columns = "model, target, reference_date, horizon, location, output_type, output_type_id, value"
    rows = " union all ".join(f"select {columns} from {table}" for table in tables)
    db.execute(f"create or replace temp view candidates as {rows}")
    weeks = season_weeks(season)
    return db.execute(sql("report_calibration"), {"first_round": weeks[0], "last_round": weeks[-1]}).df()


def _breakdowns(model: str, compared: Comparison) -> Iterator[dict[str, Any]]:
    """For each target and way to cut its tasks, the `keys` of the groups and each score's ratios in that order."""
    cuts = {
        "all": ratios_of_sums(compared.states),
        "horizon": ratios_of_sums(compared.states, ["horizon"]),
        "round": ratios_of_sums(compared.states, ["reference_date"]),
        "location": ratios_of_sums(compared.matched, ["location"]),  # the nation counts only as a location of its own
    }
    for cut, table in cuts.items():
        targets, keys = table.index.get_level_values("target"), table.index.get_level_values(-1).astype(str)
        ratios = table.to_numpy().round(CHART_DECIMALS)
        for target in targets.unique():
            is_own = targets == target
            by_score = dict(zip(table.columns, ratios[is_own].T, strict=True))
            yield {"model": model, "target": target, "cut": cut, "keys": keys[is_own].tolist()} | by_score


def _fans(site: Site, workspace: Workspace, season: str, tracks: dict[str, list[Forecast]]) -> dict[str, Any]:
    """By target, the files of the final values with the ensemble's fans, and of each of our models' fans."""
    problem = workspace.problem
    rounds = sorted({found.reference_date for found in workspace.calendar.scored_rounds(season)})
    truth, outcomes = pd.read_parquet(truth_file(workspace.archive, season)), []
    for target, ensemble in zip(problem.targets, ensemble_bands(workspace, rounds), strict=True):
        final = truth[truth["target"] == target.name].pivot_table("observed", "location", "target_end_date")
        values = final.reindex(list(problem.locations)).to_numpy(float)
        outcomes.append(site.add_data({"weeks": list(final), "final": values, "rounds": rounds, "bands": ensemble}))
    fans = [
        {
            "model": label,
            "files": [site.add_data({"rounds": [f.reference_date for f in track], "bands": b}) for b in bands(track)],
        }
        for label, track in tracks.items()
    ]
    return {"rounds": rounds, "outcomes": outcomes, "fans": fans}
