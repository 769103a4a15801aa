"""Commands for the weekly submission."""

from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chromantis_assets.cli import options
from chromantis_assets.cli.options import Out, SeedCount
from chromantis_assets.cli.releases import OwnRecipe, materialize, release_commands
from chromantis_assets.storage.paths import TEAM_FILE
from chromantis_models.core.exceptions import ChromantisError

if TYPE_CHECKING:
    from chromantis_assets.storage.home import Home

RoundOrNext = Annotated[
    str | None, typer.Option("--round", metavar="DATE", help="The reference date. [default: the next to close]")
]


def _round(home: "Home", text: str | None) -> date:
    from chromantis_assets.production.watch import default_round
    from chromantis_assets.stages.workspace import Workspace

    return options.reference_date(text) if text else default_round(Workspace.open(home), datetime.now(UTC))


def forecast(
    out: Out,
    round_: RoundOrNext = None,
    release: Annotated[str | None, typer.Option(metavar="NAME", help="Use this one, not the current release.")] = None,
    recipe: OwnRecipe = None,
    seeds: SeedCount = None,
    file_format: Annotated[str | None, typer.Option("--format", help="csv or parquet. [default: csv]")] = None,
    allow_stale: Annotated[bool, typer.Option("--allow-stale", help="Forecast without the newest week.")] = False,
) -> None:
    """Write one round's files for each hub that lists it, with the current release or one fitted for it."""
    from dataclasses import asdict

    from chromantis_assets.hubs.team import is_team_described
    from chromantis_assets.production import weekly
    from chromantis_assets.production.troubles import no_file
    from chromantis_assets.production.watch import last_round_in_reach
    from chromantis_assets.reports.focus_text import describe_focus
    from chromantis_assets.reports.submission_text import describe_record
    from chromantis_assets.stages.workspace import Workspace
    from chromantis_assets.storage.home import Home

    home = Home.from_environment()
    day, folder, workspace = _round(home, round_), options.writable_folder(out), Workspace.open(home)
    choices = weekly.Choices(release, recipe and workspace.recipes.resolve(recipe), seeds, file_format, allow_stale)
    weekly.Week(workspace, day, datetime.now(UTC), choices)

    if day > (last := last_round_in_reach(home, datetime.now(UTC))):
        raise ChromantisError(f"Rounds up to {last} can be forecast today, and {day} is not among them.")
    workspace.recipes.save()
    steps = ["production_forecast", "production_hub_files", "submission_scores"]
    config = asdict(choices) | {"allow_fit": True}
    shown = materialize(home, steps, day, production_forecast=config, production_hub_files={"folder": str(folder)})
    submission = weekly.last_run(home, day)
    record = submission.record
    print(*describe_record(record, workspace.home), sep="\n")
    if workspace.problem.focus and record.files:
        print(f"\n{describe_focus(submission.rows(), workspace.problem)}")
    if shown.get("by_target"):
        print(f"\nThe season's earlier submissions:\n{shown['by_target']}")
    print(f"\nHub files for {day}:", *shown["files"], sep="\n  ")
    has_real_hub = any(found.metadata_schema for found in workspace.calendar.listed(day))
    if has_real_hub and not is_team_described(home):
        print(f"For the hubs' metadata files, describe the team in {home.paths.own(TEAM_FILE)}.")
    if record.is_fallback:
        raise ChromantisError(
            f"The model failed, so hubs without an earlier file got the baseline's: {record.fallback_because}"
        )
    if record.failed_hubs:
        reasons = (no_file(hub, record.skipped_hubs[hub]) for hub in record.failed_hubs)
        raise ChromantisError(f"{' '.join(reasons)} The other hubs' files are written.")


def validate(
    file: Annotated[Path, typer.Argument(help="Any team's forecasts, as CSV or Parquet, or its metadata.")],
    hub: Annotated[str, typer.Option(help="flusight, covid or rsv; or a hub of your problem.")],
) -> None:
    """Check a file as the hub would, by its configuration at that round."""
    from chromantis_assets.hubs.rounds import Calendar
    from chromantis_assets.hubs.validation import submission
    from chromantis_assets.storage.home import Home
    from chromantis_assets.warehouse.archive import Archive

    calendar = Calendar(Archive(Home.from_environment()))
    verdict = submission.validate(
        calendar, hub if hub in calendar.problem.hubs else hub.lower(), file.expanduser(), datetime.now(UTC)
    )
    for note in verdict.notes:
        print(f"Note: {note}")
    verdict.require_valid(file, f"The {hub} hub would reject it.")
    print(f"{file} is valid for {hub}.")


def submit(
    round_: RoundOrNext = None,
    fork: Annotated[
        list[str] | None, typer.Option(metavar="HUB=DIR", help="Your clone of a hub. [default: the settings' forks]")
    ] = None,
) -> None:
    """Commit a round's files on a branch of your clone of each hub. Pushing is left to you."""
    from chromantis_assets.production import submitting
    from chromantis_assets.stages.workspace import Workspace
    from chromantis_assets.storage.home import Home

    home = Home.from_environment()
    if any("=" not in text for text in fork or []):
        raise ChromantisError("--fork takes a hub and a folder, such as --fork flusight=~/FluSight-forecast-hub.")
    given = {hub: Path(folder).expanduser().resolve() for hub, folder in (text.split("=", 1) for text in fork or [])}
    forks = given or {hub: home.paths.given(folder) for hub, folder in home.settings.production.forks.items()}
    for line in submitting.submit(Workspace.open(home), _round(home, round_), forks, datetime.now(UTC)):
        print(line)


def reproduce(round_: Annotated[str, typer.Option("--round", metavar="DATE", help="The reference date.")]) -> None:
    """Make a round's files again from its record, and check that they are the same byte for byte."""
    from chromantis_assets.production import reproduction
    from chromantis_assets.production.submissions import Submission
    from chromantis_assets.storage.home import Home

    home = Home.from_environment()
    submission = Submission.of(home, options.reference_date(round_))
    reproduction.reproduce(home, submission)
    print(f"The files for {', '.join(submission.record.files)} came out the same as those in {submission.folder}.")


def score_targets(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Searched for one model's hub files.")],
) -> None:
    """Score the rate-change and peak forecasts of any model's hub files against the ensemble's."""
    from chromantis_assets.hubs.rounds import Calendar
    from chromantis_assets.reports.submission_text import plain_table
    from chromantis_assets.scoring.target_scores import compare_with_ensemble, rows_in_folder
    from chromantis_assets.storage.home import Home
    from chromantis_assets.warehouse.archive import Archive

    calendar = Calendar(Archive(Home.from_environment()))
    scores = compare_with_ensemble(calendar, rows_in_folder(calendar, folder))
    if scores.empty:
        raise ChromantisError(
            f"Not comparable: {folder} has no rate change or peak that the ensemble forecast too and whose outcome "
            "is published. Check its targets and dates, or run `chromantis ingest` for newer data."
        )
    print(plain_table(scores))


COMMANDS = (forecast, validate, submit, reproduce, score_targets, release_commands)
