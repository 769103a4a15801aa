"""Options that several commands share."""

import os
from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from chromantis_models.core.exceptions import ChromantisError

MOST_SEEDS = 1000

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")]
Season = Annotated[str, typer.Option(help="Such as 2025-26.")]
RecipeName = Annotated[str, typer.Option("--recipe", metavar="NAME_OR_FILE", help="A named recipe, or a TOML file.")]
SeedCount = Annotated[
    int | None, typer.Option("--seeds", min=1, max=MOST_SEEDS, help="How many. [default: the recipe's]")
]
FirstSeed = Annotated[int, typer.Option(min=0, max=MOST_SEEDS, help="The number of the first seed.")]


def reference_date(text: str) -> date:
    """The round that a --round names."""
    from chromantis_models.core.weeks import round_named

    try:
        return round_named(text)
    except ChromantisError:  # it may be a hub's own date for the round
        from chromantis_assets.hubs.rounds import Calendar
        from chromantis_assets.storage.home import Home
        from chromantis_assets.warehouse.archive import Archive
        from chromantis_assets.warehouse.store import Store

        if not Store(home := Home.from_environment()).files("inputs_read"):
            raise
        return Calendar(Archive(home)).round_named(text)


def writable_folder(path: Path) -> Path:
    """The absolute path of an --out, checked before the work starts. It is not created here."""
    path = path.expanduser().resolve()
    nearest = next(folder for folder in (path, *path.parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ChromantisError(f"Cannot write to {path}: {nearest} is not a writable folder. Choose another --out.")
    return path
