"""The command that remakes the pretrained weights."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer


def pretrain(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write a file of weights for each cutoff.")],
    mirror: Annotated[Path | None, typer.Option(metavar="DIR", help="Read this folder, not the network.")] = None,
    cutoff: Annotated[
        list[datetime] | None,
        typer.Option(
            formats=["%Y-%m-%d"],
            metavar="DATE",
            help="Learn only what was published before this day. May be repeated. By default, the package's cutoffs.",
        ),
    ] = None,
) -> None:
    """Train the networks of the family `pretrained` on all public data. It uses no home."""
    from chromantis_assets.production.pretraining import remake_weights

    for file in remake_weights(mirror, [day.date() for day in cutoff or ()], out):
        print(f"Wrote {file}")


COMMANDS = (pretrain,)
