"""Commands for the pinned fits that production uses. They materialize the asset `release`, as the web UI does."""

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chromantis_assets.cli import options
from chromantis_assets.cli.options import SeedCount

if TYPE_CHECKING:
    from chromantis_assets.storage.home import Home

release_commands = typer.Typer(
    name="release", help="Manage the pinned fits that production uses.", no_args_is_help=True
)

OwnRecipe = Annotated[
    str | None, typer.Option("--recipe", metavar="NAME_OR_FILE", help="[default: the settings' production recipe]")
]
RoundOrNewest = Annotated[
    str | None, typer.Option("--round", metavar="DATE", help="[default: the newest round with data]")
]
Name = Annotated[str, typer.Argument(help="As `chromantis release list` shows it.")]


def materialize(home: "Home", assets: Sequence[str], day: date | None, **configs: dict[str, Any]) -> dict[str, Any]:
    """Run the named assets, for one round or for none. Returns the metadata that they recorded."""
    from chromantis_assets.definitions.partitions import register_rounds
    from chromantis_assets.definitions.runner import command_runner
    from chromantis_assets.definitions.tags import partition_range

    with command_runner(home) as runner:
        if day:
            register_rounds(runner.instance, home, day)
        result = runner.materialize(assets, partition_range(str(day)) if day else None, **configs)
        made = (event.materialization for event in result.get_asset_materialization_events())
        return {name: entry.value for one in made for name, entry in one.metadata.items()}


def _act(**config: object) -> dict[str, Any]:
    from chromantis_assets.storage.home import Home

    return materialize(Home.from_environment(), ["release"], None, release=config)


@release_commands.command()
def create(
    round_: RoundOrNewest = None,
    recipe: OwnRecipe = None,
    seeds: SeedCount = None,
    view: Annotated[str | None, typer.Option(help="Refuse unless every recipe is ranked in this view.")] = None,
    promote: Annotated[bool, typer.Option("--promote", help="Make it current. The first always is.")] = False,
) -> None:
    """Fit on what was published by a round's deadline, and pin the result."""
    from chromantis_assets.production.fitting import Blueprint
    from chromantis_assets.stages.workspace import Workspace
    from chromantis_assets.storage.home import Home

    day, workspace = round_ and str(options.reference_date(round_)), Workspace.open(Home.from_environment())
    name = recipe and workspace.recipes.resolve(recipe)
    Blueprint(workspace, name, seeds).require_view(view)
    workspace.recipes.save()
    shown = _act(action="create", recipe=name, seeds=seeds, view=view, reference_date=day, promote=promote)
    print(f"Created {shown['created']}\nThe current release is {shown['current']}")


@release_commands.command("list")
def list_() -> None:
    """Show every release, and which is current."""
    from chromantis_assets.reports.submission_text import describe_releases
    from chromantis_assets.storage.home import Home

    print(describe_releases(Home.from_environment()))


@release_commands.command()
def compare(first: Name, second: Name, round_: RoundOrNewest = None) -> None:
    """Forecast one round with two releases, and show how they differ at the last horizon."""
    day = round_ and str(options.reference_date(round_))
    print(_act(action="compare", against=first, name=second, reference_date=day)["comparison"])


@release_commands.command()
def promote(name: Name) -> None:
    """Make a release the current one."""
    print(f"The current release is {_act(action='promote', name=name)['current']}")


@release_commands.command()
def rollback() -> None:
    """Go back to the release that was current before this one."""
    print(f"The current release is {_act(action='rollback')['current']}")
