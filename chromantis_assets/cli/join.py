"""The command that sets a home up for a hub."""

from typing import Annotated

import typer


def join(
    hub: Annotated[
        str, typer.Argument(help="metrocast, respicast, nssp (local areas), or your name for the hub at --url.")
    ],
    url: Annotated[str | None, typer.Option(metavar="PATH_OR_URL", help="A git URL, a folder or a bundle.")] = None,
    county: Annotated[str | None, typer.Option(help='With nssp: a name such as "Travis, TX", or a FIPS code.')] = None,
) -> None:
    """Set a new home up for a hub, and say what was concluded about it."""
    from chromantis_assets.hubs.joining.joining import join_hub
    from chromantis_assets.storage.home import Home

    print(join_hub(Home.from_environment(), hub, url, county))


COMMANDS = (join,)
