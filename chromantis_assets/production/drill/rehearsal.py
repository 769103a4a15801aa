"""Running a round on a stage as the automation would, and judging what came of it."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from pathlib import Path

import pandas as pd

from chromantis_assets.formats.places import location_name
from chromantis_assets.hubs.validation.plausibility import SMALL_CHANGE
from chromantis_assets.hubs.validation.submission import validate
from chromantis_assets.production.alerts import Alert, alert, collected_alerts
from chromantis_assets.production.drill.faults import FAULTS, Fault
from chromantis_assets.production.drill.stage import Stage, set_stage
from chromantis_assets.production.releases import Releases
from chromantis_assets.production.roster import StaleData
from chromantis_assets.production.submissions import Record, Submission
from chromantis_assets.production.troubles import newest_masks, standing_troubles
from chromantis_assets.production.watch import default_round, guard_deadline, watching
from chromantis_assets.production.weekly import Week, outbox, publish
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError

LARGEST_SHIFT = 3  # of a median, against the clean run's
SERIES_COMPARED = 3  # the largest of each target: small ones swing by chance when a week is masked


@dataclass(frozen=True, eq=False)
class Outcome:
    """What one run left: the files in the outbox, and the alerts that would have gone out."""

    title: str
    records: dict[str, Record]  # by hub, of its file
    medians: "pd.Series[float]"  # by target, location and horizon, up to horizon 0
    alerts: list[Alert]
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Drill:
    """One rehearsal. `outcomes` runs the clean round and then each fault, as it is read."""

    coming_round: date
    coming_troubles: list[Alert]  # of the real home, now
    stage: Stage
    outcomes: Iterator[Outcome]


@contextmanager
def drill(home: Home, now: datetime) -> Iterator[Drill]:
    """A rehearsal of the coming round in a temporary copy. Nothing in the home changes, and no alert is sent."""
    workspace = Workspace.open(home)
    coming = default_round(workspace, now)
    with tempfile.TemporaryDirectory(prefix="chromantis-drill-") as scratch:
        stage = set_stage(workspace, Path(scratch, "stage"), now)
        yield Drill(coming, list(standing_troubles(workspace, coming, now)), stage, _outcomes(stage, Path(scratch)))


def _outcomes(stage: Stage, scratch: Path) -> Iterator[Outcome]:
    clean_stage = stage.copied_to(scratch / "clean")
    clean = _run(clean_stage, Fault("A clean run"))
    hubs = dict.fromkeys(target.hub for target in stage.feeds)
    lacking = [hub for hub in hubs if hub not in clean.records or clean.records[hub].is_fallback]
    clean.failures.extend(f"The model gave no file for {hub}." for hub in lacking)
    yield clean
    if clean.failures:
        return
    # Every fault meets the clean run's release, so that none of them fits another.
    releases, used = Releases(stage.home), next(iter(clean.records.values())).release
    shutil.copytree(
        Releases(clean_stage.home).folder, releases.folder, dirs_exist_ok=True, copy_function=_copy_if_absent
    )
    releases.promote(str(used))
    for number, spoil in enumerate(FAULTS):
        spoiled = stage.copied_to(scratch / f"fault-{number}")
        if fault := spoil(spoiled):
            outcome = _run(spoiled, fault)
            failures = [*_wrong_files(outcome, clean, fault), *_wrong_data(outcome, clean, fault, stage.home)]
            yield replace(outcome, failures=[*outcome.failures, *failures])
        shutil.rmtree(spoiled.home.path, ignore_errors=True)


def _copy_if_absent(source: str, destination: str) -> None:
    if not Path(destination).exists():
        shutil.copy(source, destination)


def _run(stage: Stage, fault: Fault) -> Outcome:
    day, now = stage.reference_date, stage.now
    with collected_alerts() as alerts, watching(stage.home, now) as home:
        stage.deliver()
        workspace = Workspace.open(home)
        if failure := fault.run_failure or _forecast_and_publish(workspace, day, now):
            guard_deadline(workspace, now, failure)
        standing, failures = Submission.by_hub(home, day), []
        for hub, submission in standing.items():
            verdict = validate(workspace.calendar, hub, outbox(home) / submission.record.files[hub].path, now)
            failures += [f"The file for {hub} is not valid: {finding}" for finding in verdict.failures]
    if failure and not (fault.run_failure or fault.may_lose_file):
        failures.append(f"The run failed: {failure}")
    records = {hub: submission.record for hub, submission in standing.items()}
    told = [Alert(kind, message.replace(str(home.path), str(stage.real_home))) for kind, message in alerts]
    failures = [failure.replace(str(home.path), str(stage.real_home)) for failure in failures]
    return Outcome(fault.title, records, _medians(set(standing.values())), told, failures)


def _forecast_and_publish(workspace: Workspace, day: date, now: datetime) -> str | None:
    """Returns why the run failed, if it did. Data that has not come is no failure."""
    try:
        publish(workspace, Week(workspace, day, now).forecast(), outbox(workspace.home))
    except StaleData as error:
        alert(workspace.home, error.alert_kind, day, str(error))
    except ChromantisError as error:
        return str(error)
    return None


def _medians(submissions: set[Submission]) -> "pd.Series[float]":
    tables = [submission.rows() for submission in submissions]
    if not tables:
        return pd.Series(dtype=float)
    rows = pd.concat(tables).query("output_type == 'quantile' and output_type_id == '0.5' and horizon <= 0")
    return rows.groupby(["target", "location", "horizon"], observed=True)["value"].first()


def _wrong_files(outcome: Outcome, clean: Outcome, fault: Fault) -> Iterator[str]:
    news = [one for one in outcome.alerts if one not in clean.alerts]
    if fault.alert_kind and not any(one.kind == fault.alert_kind for one in news):
        yield f"No alert of the kind `{fault.alert_kind}` would go out."
    for hub in clean.records:
        if hub not in outcome.records:
            if hub != fault.may_lose_file or not any(hub in one.message for one in news):
                yield f"{hub} has no file."
        elif outcome.records[hub].is_fallback and not fault.needs_baseline:
            yield f"{hub} has the baseline's file, not the model's."


def _wrong_data(outcome: Outcome, clean: Outcome, fault: Fault, home: Home) -> Iterator[str]:
    for target in (target for target in home.problem.targets if target.hub in outcome.records):
        record = outcome.records[target.hub]
        if target in (*fault.is_true, *fault.keeps_newest_week):
            masked = {cell.location for cell in newest_masks(record) if cell.target == target.name}
            masked -= {cell.location for cell in newest_masks(clean.records[target.hub]) if cell.target == target.name}
            if record.lost_a_release(target.name) or len(masked) > len(home.problem.locations) // 10:
                yield f"The newest week of {target.name} was not believed."
        if (
            fault.is_true
            or record.lost_a_release(target.name)
            or record.is_fallback
            or target.name not in clean.medians
            or target.name not in outcome.medians
        ):
            continue
        floor = SMALL_CHANGE * target.resolution
        before, after = (own.medians.xs(target.name) + floor for own in (clean, outcome))
        ratios = (after / before).dropna()
        for location in before.groupby("location", observed=True).max().nlargest(SERIES_COMPARED).index:
            own = ratios[ratios.index.get_level_values("location") == location]
            if own.empty or not own.between(1 / LARGEST_SHIFT, LARGEST_SHIFT).all():
                name = location_name(home.problem, location)
                yield f"The forecast of {target.name} for {name} is far from the clean one."
