"""How scoring compares with pandas, and how time and memory grow with locations and releases."""

import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from chromantis_assets.hubs.rounds import Calendar
from chromantis_assets.simulation.demo import simulated_home, simulated_problem
from chromantis_assets.simulation.epidemics import SimulatedWorld
from chromantis_assets.simulation.mirror import release_time, write_mirror
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.stages.panels import Panels
from chromantis_assets.warehouse.archive import Archive
from chromantis_assets.warehouse.store import quoted, sql
from chromantis_models.core.panel import Panel, trailing
from chromantis_models.core.weeks import WEEK, season_weeks

PROBLEM = simulated_problem()
MODELS = 39  # × 6 targets × 53 locations × 9 rounds × 4 horizons × 23 levels = 10.3 million rows
ROUNDS = season_weeks("2025-26")[20:29]
FIRST_WEEK, LAST_WEEK = date(2019, 8, 3), date(2025, 11, 15)


def _measured(work: Callable[..., Any], *arguments: Any) -> tuple[float, float, Any]:
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, result


def alone(work: Callable[..., Any], *arguments: Any) -> tuple[float, float, Any]:
    """The seconds, peak gigabytes and result of some work, run in a fresh process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, work, *arguments).result()


def write_forecasts(folder: Path) -> None:
    """Write ten million made-up quantile rows and their observations, for both scorers to read."""
    duckdb.execute("set enable_progress_bar = false")
    tasks = (
        """(select 'target ' || t as target from range(6) r(t)), (select l::varchar as location from range(53) r(l))"""
    )
    duckdb.execute(
        f"""copy (select model, target, reference_date, horizon::integer as horizon, location,
                  'quantile' as output_type,
                  level::varchar as output_type_id, 200 * level + hash(model, location, reference_date) % 50 as value
            from (select 'model ' || m as model from range({MODELS}) r(m)), {tasks}, unnest($rounds) d(reference_date),
                 range(4) h(horizon), unnest($levels) q(level)
            order by model, reference_date, target, location, horizon, level) to {quoted(folder / "rows.parquet")}""",
        {"rounds": ROUNDS, "levels": PROBLEM.quantile_levels},
    )
    duckdb.execute(
        f"""copy (select *, (hash(location, target_end_date) % 250)::double as observed
            from {tasks}, unnest($weeks) w(target_end_date)) to {quoted(folder / "truth.parquet")}""",
        {"weeks": season_weeks("2025-26")},
    )


def score_with_sql(folder: Path) -> float:
    """The mean WIS of those rows, by the query that the platform scores with."""
    db = duckdb.connect()
    db.execute("set enable_progress_bar = false")
    db.execute(f"create view candidates as from {quoted(folder / 'rows.parquet')}")
    db.execute(f"create view scored_truth as select *, 1 as scale from {quoted(folder / 'truth.parquet')}")
    parameters = {"horizons": PROBLEM.horizons, "levels": PROBLEM.quantile_levels, "reference_dates": ROUNDS}
    return float(db.execute(sql("task_scores"), parameters).df()["wis"].mean())


def score_with_pandas(folder: Path) -> float:
    """The mean WIS by vectorised pandas, which works out less than the query: two scores and two coverages."""
    rows, truth = (
        pd.read_parquet(folder / name, "pyarrow", to_pandas_kwargs={"date_as_object": False})
        for name in ("rows.parquet", "truth.parquet")
    )
    rows["target_end_date"] = rows["reference_date"] + pd.to_timedelta(7 * rows["horizon"], "D")
    rows = rows.merge(truth, on=["target", "location", "target_end_date"])
    level, error = rows["output_type_id"].astype(float), rows["observed"] - rows["value"]
    slope = 2 * (level - (error < 0))
    parts = {"wis": slope * error, "log_wis": slope * (np.log1p(rows["observed"]) - np.log1p(rows["value"]))}
    for name, low in (("in_50", 0.25), ("in_95", 0.025)):
        parts[name] = (level == low) & (error >= 0) | (level == 1 - low) & (error <= 0)
    tasks = rows.assign(**parts).groupby(["model", "target", "reference_date", "horizon", "location"])
    return float(tasks[list(parts)].mean()["wis"].mean())


def fit_and_forecast(locations: int) -> float:
    """The seconds to fit two seeds of a short recipe on simulated locations, and to forecast one round."""
    from chromantis_models.examples.folds import Fold
    from chromantis_models.families.fitting import fit_jobs
    from chromantis_models.families.forecaster import Forecaster
    from chromantis_models.families.network.recipe import NetworkRecipe
    from chromantis_models.revisions.jobs import prepare

    start = time.perf_counter()
    world = SimulatedWorld(simulated_problem(("US", *map(str, range(1, locations)))), date(2022, 8, 6), LAST_WEEK, 0)
    values = world.release(LAST_WEEK).astype(np.float32)
    panel = Panel(world.problem, LAST_WEEK, world.population, values, 0.9 * trailing(values, 12))
    job = prepare(NetworkRecipe(epochs=20, corrector_model="chain_ladder"), Fold(panel), range(2))
    Forecaster([fit for _, fit in fit_jobs([job])], [c.corrector for c in job.corrections]).forecast(panel)
    return time.perf_counter() - start


def write_releases(folder: Path, releases: int) -> None:
    """Write a simulated mirror with that many weekly releases."""
    world = SimulatedWorld(PROBLEM, FIRST_WEEK, LAST_WEEK, 0)
    write_mirror(folder / "mirror", world, world.weeks[-releases:], [LAST_WEEK + WEEK])


def ingest_and_query(folder: Path) -> float:
    """The seconds to ingest that mirror and to build one training panel from it."""
    start = time.perf_counter()
    home = simulated_home(folder / "home", PROBLEM)
    ingest(plan_ingest(home, folder / "mirror"))
    Panels(Calendar(Archive(home)), PROBLEM, 12).training(release_time(LAST_WEEK), LAST_WEEK)
    return time.perf_counter() - start


def compare(label: str, small: tuple[float, float, float], large: tuple[float, float, float]) -> None:
    """Print the time and memory of a large run as multiples of a small one's. Both are results of `alone`."""
    _, memory, seconds = np.divide(large, small)
    print(f"{label}: {seconds:.1f} times the time ({large[2]:.1f} s), {memory:.1f} the memory ({large[1]:.2f} GB)")


def main() -> None:
    """Print the three comparisons: scoring, more locations and more releases."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        alone(write_forecasts, folder)
        (ours, memory, score), (theirs, _, expected) = alone(score_with_sql, folder), alone(score_with_pandas, folder)
        assert abs(score - expected) < 1e-6
        print(f"Scoring 10 million rows: {theirs / ours:.1f} times as fast as pandas ({ours:.1f} s, {memory:.2f} GB)")
        compare("Fit and forecast, 530 against 53 locations", alone(fit_and_forecast, 53), alone(fit_and_forecast, 530))
        for releases in (20, 200):
            alone(write_releases, folder / str(releases), releases)
        compare(
            "Ingest and panel, 200 against 20 releases", *(alone(ingest_and_query, folder / n) for n in ("20", "200"))
        )


if __name__ == "__main__":
    main()
