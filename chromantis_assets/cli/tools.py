"""The web UI."""

import os
import sys
from typing import Annotated

import typer


def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 3000) -> None:
    """Start the Dagster web UI on 127.0.0.1."""
    from chromantis_assets.definitions import partitions
    from chromantis_assets.definitions.runner import dagster_home, open_instance
    from chromantis_assets.home import Home

    home = Home.from_environment()
    keys = partitions.named_recipes_keys(home)
    with open_instance(home) as instance:
        partitions.register(instance, keys)
    environment = os.environ | {"CHROMANTIS_HOME": str(home.path), "DAGSTER_HOME": str(dagster_home(home))}
    command = [
        "-m",
        "dagster",
        "dev",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "-m",
        "chromantis_assets.definitions",
    ]
    print(f"Starting the web UI at http://127.0.0.1:{port}", flush=True)
    os.execve(sys.executable, [sys.executable, *command], environment)


COMMANDS = (ui,)
