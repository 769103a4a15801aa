"""The rehearsal of a Wednesday."""

from datetime import UTC, datetime

from chromantis_models.core.exceptions import ChromantisError


def drill() -> None:
    """Rehearse the coming Wednesday in a copy of the home: a clean run, then each fault. Sends no alert."""
    from chromantis_assets.production.alerts import webhook_address
    from chromantis_assets.production.drill import rehearsal
    from chromantis_assets.reports.drill_text import describe_outcome, describe_stage
    from chromantis_assets.storage.home import Home

    home, outcomes = Home.from_environment(), []
    with rehearsal.drill(home, datetime.now(UTC)) as rehearsed:
        print(*describe_stage(rehearsed), sep="\n", flush=True)
        for outcome in rehearsed.outcomes:
            outcomes.append(outcome)
            print(*describe_outcome(outcome, outcomes[0]), sep="\n", flush=True)
    print()
    if not webhook_address(home):
        print(f"Alerts would only be logged. To get them, set `webhook` under [production] in {home.settings_file}.")
    if not home.settings.production.automatic:
        print("The schedule and the sensors start switched off: `automatic` is not set under [production].")
    if outcomes[0].failures:
        raise ChromantisError("The clean run failed, so no fault was rehearsed. Mend what it says, and drill again.")
    if failed := sum(bool(outcome.failures) for outcome in outcomes):
        raise ChromantisError(f"{failed} of {len(outcomes)} runs went wrong. Watch for those faults yourself.")
    print(f"All {len(outcomes)} runs came out right.")


COMMANDS = (drill,)
