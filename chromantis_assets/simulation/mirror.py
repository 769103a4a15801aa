"""A simulated world, published as git bundles laid out like the real hubs'."""

import io
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv

from chromantis_assets.hubs.registry import built_in_hub
from chromantis_assets.hubs.rows import quantile_rows
from chromantis_assets.simulation.epidemics import SimulatedWorld
from chromantis_assets.simulation.hub_configuration import hub_configuration
from chromantis_assets.sources.declared import HubSource, declared_sources
from chromantis_assets.storage.clock import Dating
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Panel
from chromantis_models.core.weeks import WEEK
from chromantis_models.families.baseline import baseline_forecast

Commit = tuple[datetime, dict[str, bytes]]
DAYS_TO_RELEASE = 4


def release_time(origin: date) -> datetime:
    """When the simulated hubs publish the week of `origin`."""
    return Dating().released_on(origin + timedelta(days=DAYS_TO_RELEASE))


def write_mirror(folder: Path, world: SimulatedWorld, origins: Sequence[date], rounds: Sequence[date]) -> None:
    """Each of `origins` is the newest week of one release. The hubs list `rounds`, and their models forecast
    those that had a release."""
    for hub, commits in hub_histories(world, origins, rounds).items():
        write_bundle(folder / "hubs" / f"{hub}.bundle", commits)


def hub_histories(world: SimulatedWorld, origins: Sequence[date], rounds: Sequence[date]) -> dict[str, list[Commit]]:
    """The commits of each of the problem's simulated hubs, oldest first, by the hub's name."""
    forecasts = [_reference_forecasts(world, day - WEEK) for day in rounds if day - WEEK in origins]
    histories = {}
    for hub in declared_sources().hubs:
        if hub.name in world.problem.hubs:
            setup = (release_time(origins[0]) - WEEK, hub_configuration(built_in_hub(hub.name), world, rounds))
            commits = [setup, *_target_data(hub, world, origins), *_submissions(hub, forecasts)]
            histories[hub.name] = sorted(commits, key=lambda commit: commit[0])
    return histories


def write_bundle(path: Path, commits: Iterable[Commit]) -> None:
    """Write a git bundle whose branch `main` has these commits, with their times."""
    stream = io.BytesIO()
    for committed_at, files in commits:
        stream.write(b"commit refs/heads/main\ncommitter Simulator <> %d +0000\ndata 0\n" % committed_at.timestamp())
        for name, content in files.items():
            stream.write(b"M 644 inline %s\ndata %d\n%s\n" % (name.encode(), len(content), content))
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as repository:
        git = ["git", "-c", "core.compression=1", "--git-dir", repository]
        subprocess.run([*git, "init", "--quiet", "--bare", "--initial-branch=main"], check=True)
        subprocess.run([*git, "fast-import", "--quiet"], input=stream.getvalue(), check=True)
        subprocess.run([*git, "bundle", "create", "--quiet", path.resolve(), "HEAD", "main"], check=True)


def _release_rows(world: SimulatedWorld, origin: date, target: str) -> pd.DataFrame:
    values = world.release(origin)[:, [t.name for t in world.problem.targets].index(target)]
    weeks = np.repeat(np.array(world.weeks[: len(values)], "datetime64[D]"), values.shape[1])
    locations = np.tile(world.problem.locations, len(values))
    return pd.DataFrame({"date": weeks, "location": locations, "value": values.ravel()})


def _target_data(hub: HubSource, world: SimulatedWorld, origins: Sequence[date]) -> Iterator[Commit]:
    """One commit for each release, or one file that stacks them all, as the real hub has it."""
    for layout in hub.target_files:
        targets = [target.name for target in world.problem.targets if target.name in layout.signals]
        releases = [(release_time(o), target, _release_rows(world, o, target)) for o in origins for target in targets]
        if not layout.release_day:
            for released_at, _, rows in releases:
                yield released_at, {layout.path: rows.to_csv(index=False, na_rep="NA").encode()}
        elif releases:
            stacked = pd.concat(rows.assign(as_of=at.date(), target=target) for at, target, rows in releases)
            stacked = stacked.rename(columns={"date": "target_end_date", "value": "observation"})
            yield releases[-1][0], {layout.path: stacked.to_parquet(index=False)}


def _reference_forecasts(world: SimulatedWorld, origin: date) -> tuple[Forecast, Forecast]:
    """The real flat baseline; and for an ensemble, the same carried along the nation's damped trend."""
    values = world.release(origin).astype(np.float32)
    baseline = baseline_forecast(Panel(world.problem, origin, world.population, values, values[..., None]))
    earlier, later = np.log(values[[-3, -2], :, world.problem.national_index or 0] + 1e-4)
    trend = np.exp((later - earlier)[:, None] * np.cumsum(0.7 ** np.arange(1, len(world.problem.horizons) + 1)))
    return baseline, replace(baseline, quantiles=baseline.quantiles * trend[:, None, :, None])


def _submissions(hub: HubSource, forecasts: Iterable[tuple[Forecast, Forecast]]) -> Iterator[Commit]:
    for pair in forecasts:
        files = {}
        for model, forecast in zip((hub.baseline, hub.ensemble), pair, strict=True):
            rows, text = quantile_rows(forecast), io.BytesIO()
            own = [target.name for target in forecast.problem.targets if target.hub == hub.name]
            arrow_csv.write_csv(rows.filter(pa.compute.is_in(rows["target"], pa.array(own))), text)
            files[f"model-output/{model}/{forecast.reference_date}-{model}.csv"] = text.getvalue()
        yield release_time(pair[0].reference_date - WEEK) + timedelta(hours=6), files
