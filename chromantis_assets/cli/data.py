"""Commands that load and read data."""

import csv
import sys
from pathlib import Path
from typing import Annotated

import typer

from chromantis_assets.cli import options
from chromantis_models.core.exceptions import ChromantisError


def ingest(
    mirror: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Read from this folder, now and from now on.")
    ] = None,
    public: Annotated[bool, typer.Option("--public", help="Read the public sources again, not a mirror.")] = False,
    repair: Annotated[
        bool, typer.Option("--repair", help="Set damaged files aside, and read their sources again.")
    ] = False,
) -> None:
    """Load new releases."""
    from chromantis_assets.sources import ingest as sources
    from chromantis_assets.sources.planning import plan_ingest
    from chromantis_assets.storage.home import Home

    if mirror and public:
        raise ChromantisError("--mirror and --public name different sources. Give one of them.")
    home = Home.from_environment()
    remembered = None if public else home.settings.mirror
    plan = plan_ingest(home, mirror.expanduser().resolve() if mirror else remembered)
    if repair:
        sources.repair(home)
    sources.check_tables(plan)

    from chromantis_assets.definitions.runner import command_runner

    with command_runner(home) as runner:
        runner.ingest(plan.mirror)
    print(f"The warehouse is ready: {home.paths.catalog}")


def as_of(
    target: Annotated[str, typer.Argument(help='A hub\'s name for it, such as "wk inc flu hosp".')],
    round_: Annotated[str, typer.Option("--round", metavar="DATE", help="The round's reference date.")],
) -> None:
    """Print a target as published by a round's deadline."""
    from chromantis_assets.hubs.rounds import Calendar
    from chromantis_assets.storage.home import Home
    from chromantis_assets.warehouse.archive import Archive
    from chromantis_models.core.weeks import WEEK

    home, day = Home.from_environment(), options.reference_date(round_)
    known = home.problem.target_named(target)
    archive = Archive(home)
    calendar = Calendar(archive)
    hub = calendar.hubs[known.hub]
    deadline = hub.deadline(day)
    newest = calendar.require_release(known, day)
    if newest < (due := day - (1 + known.lag) * WEEK):
        print(f"Note: the newest week is {newest}, not {due}.", file=sys.stderr)
    if target in archive.assumed_signals([deadline]):
        print("Note: revisions are unknown. No release of then is stored, so these are later values.", file=sys.stderr)
    rows = (row for row in archive.as_of(target, deadline) if row[0] in home.problem.locations)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    scale = calendar.histories[hub.name].dialect.scale(target)
    writer.writerow(["location", *home.problem.strata.columns, "target_end_date", "value"])
    for code, week, value in rows:
        place, stratum = home.problem.strata.split(code)
        writer.writerow([place, *stratum, week, f"{value * scale:.12g}"])


def score(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Searched for hub files, CSV or Parquet.")],
    season: Annotated[str | None, typer.Option(help="Score this season only.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
) -> None:
    """Score any model's hub files."""
    import json

    from chromantis_assets.reports.score_text import describe_scores
    from chromantis_assets.scoring.folder_scores import score_folder
    from chromantis_assets.storage.home import Home
    from chromantis_assets.warehouse.archive import Archive

    scores = score_folder(Archive(Home.from_environment()), folder, season)
    if as_json:
        tables = {name: getattr(scores, name) for name in ("targets", "composites", "pairwise")}
        tables |= {name: getattr(scores, name) for name in ("steadiness", "worst_months", "paths")}
        if len(scores.strata):
            tables["strata"] = scores.strata
        texts = {name: table.to_json(orient="records", double_precision=15) for name, table in tables.items()}
        print(json.dumps({name: json.loads(text) for name, text in texts.items()}))
    else:
        print(describe_scores(scores))


COMMANDS = (ingest, as_of, score)
