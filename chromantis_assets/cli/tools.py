"""The web UI."""

import os
import sys
from typing import Annotated

import typer


def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 3000) -> None:
    """Start the Dagster web UI on 127.0.0.1. Stopping it stops the runs that it started."""
    from chromantis_assets.definitions import partitions
    from chromantis_assets.definitions.abandoned_runs import close_abandoned_runs
    from chromantis_assets.definitions.lanes import assign_lanes
    from chromantis_assets.definitions.runner import dagster_home, open_instance
    from chromantis_assets.production.last_good import last_good_files
    from chromantis_assets.storage.home import Home
    from chromantis_assets.storage.processes import supervise
    from chromantis_assets.warehouse.archive import Archive
    from chromantis_assets.warehouse.store import Store

    home = Home.from_environment()
    with last_good_files(home) as broken:
        for file in broken:
            print(f"Warning: {file.describe()}", file=sys.stderr)
        keys = partitions.named_recipes_keys(home)
        with open_instance(home) as instance:
            close_abandoned_runs(instance)
            assign_lanes(instance)
            partitions.register(instance, keys)
            partitions.register_rounds(instance, home)
            if Store(home).files("inputs_read"):
                partitions.register_seasons(instance, Archive(home))
    environment = os.environ | {"CHROMANTIS_HOME": str(home.path), "DAGSTER_HOME": str(dagster_home(home))}
    command = ["-m", "dagster", "dev", "--host=127.0.0.1", f"--port={port}", "-m", "chromantis_assets.definitions"]
    print(f"Starting the web UI at http://127.0.0.1:{port}", flush=True)
    status = supervise([sys.executable, *command], environment)
    with open_instance(home) as instance:
        close_abandoned_runs(instance)
    raise typer.Exit(status)


COMMANDS = (ui,)
