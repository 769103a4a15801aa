"""The command that frees disk space."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from chromantis_models.core.exceptions import ChromantisError

if TYPE_CHECKING:
    from chromantis_assets.storage.home import Home

ALL = "Also the fits that backtests and studies would reuse, the copies of the hubs, and releases not in use."


def prune(
    everything: Annotated[bool, typer.Option("--all", help=ALL)] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Free it without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show it, and do not ask.")] = False,
) -> None:
    """Show what the home can do without, and free it. Releases in use, submissions and the warehouse stay."""
    from chromantis_assets.production import pruning
    from chromantis_assets.reports.prune_text import describe_survey, megabytes
    from chromantis_assets.storage.home import Home

    home = Home.from_environment()
    _ = home.settings  # refuses a home in a newer format
    found = pruning.survey(home, everything=everything)
    print(describe_survey(found, pruning.size_of(home.path)))
    if not found.spare:
        return
    if dry_run or not (yes or (sys.stdin.isatty() and typer.confirm("Free it?"))):
        print(f"Nothing was freed. `chromantis prune{' --all' if everything else ''} --yes` frees it.")
        return
    _require_no_web_run(home)
    print(f"Freed {megabytes(pruning.free(home, found))}.")


def _require_no_web_run(home: "Home") -> None:
    """Between two steps of such a run, no process holds the home, and the next step needs what the last one made."""
    if not home.paths.dagster.exists():
        return
    from chromantis_assets.definitions.abandoned_runs import unfinished_web_runs
    from chromantis_assets.definitions.runner import open_instance

    with open_instance(home) as instance:
        if runs := unfinished_web_runs(instance):
            raise ChromantisError(
                f"The web UI's run {runs[0][:8]} has not finished, so nothing was freed. Wait for it or cancel it. "
                "If it was killed, `chromantis ui` closes it."
            )


COMMANDS = (prune,)
