"""The command that drafts a home from a user's table."""

import shlex
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from chromantis_assets.storage.clock import DEFAULT_ZONE
from chromantis_models.core.exceptions import ChromantisError


class UnitName(StrEnum):
    """The units that --unit takes."""

    count_ = "count"
    proportion = "proportion"
    rate = "rate"


def init(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV, Excel or Parquet file.")],
    week: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of weeks or days.")] = None,
    location: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of locations.")] = None,
    value: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A column to forecast; repeatable.")] = None,
    by: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Forecast by this column too.")] = None,
    unit: Annotated[UnitName | None, typer.Option(help="The targets' unit.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The workbook's sheet.")] = None,
    locations: Annotated[Path | None, typer.Option(metavar="FILE", help="A table of codes and populations.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Write over the two files, if they exist.")] = False,
) -> None:
    """Draft a home's problem.toml and sources.toml from your table. What no option gives is worked out from it."""
    from chromantis_assets.reports.draft_text import describe_draft, describe_preview
    from chromantis_assets.sources.drafting.draft import draft_of, preview, write_draft
    from chromantis_assets.sources.drafting.guesses import Choices
    from chromantis_assets.storage.home import Home

    home = Home.from_environment()
    choices = Choices(week, location, tuple(value or ()), unit.value if unit else None, tuple(by or ()))
    draft = draft_of(home, table.expanduser(), choices, sheet, locations and locations.expanduser())
    write_draft(home, draft, replace=replace)
    print(f"Wrote problem.toml and sources.toml to {home.path}.\n\n{describe_draft(draft)}")
    try:
        found = preview(home, datetime.now(DEFAULT_ZONE).date())
    except ChromantisError as error:
        raise ChromantisError(f"The draft is written, but does not read the table yet. {error}") from None
    command = f"chromantis --home {shlex.quote(str(home.path))}"
    print(f"\n{describe_preview(found, draft)}\n\nNext:\n  {command} ingest\n  {command} forecast --out out")


COMMANDS = (init,)
