"""The state of the home."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from chromantis_models.core.exceptions import ChromantisError


def status(verify: Annotated[bool, typer.Option("--verify", help="Also check every stored hash.")] = False) -> None:
    """Show the data's freshness and gaps, quarantined releases, the fits and the current release."""
    from chromantis_assets.production import verification
    from chromantis_assets.reports import status_text
    from chromantis_assets.reports.history_gaps import describe_history
    from chromantis_assets.storage.home import Home

    home, faults = Home.from_environment(), []
    print(f"Home: {home.path}{' (simulated)' if home.settings.simulated else ''}")
    for part in (
        status_text.describe_data(home, datetime.now(UTC)),
        describe_history(home),
        status_text.describe_fits(home),
        status_text.describe_production(home),
    ):
        try:
            print("", *part, sep="\n")
        except ChromantisError as error:  # the other parts may show what else is wrong
            faults.append(str(error))
    if verify:
        checks = list(verification.verify(home))
        print(f"\n{status_text.describe_checks(checks)}")
        faults += [fault for check in checks for fault in check.faults]
    if faults:
        raise ChromantisError(faults[0])


COMMANDS = (status,)
