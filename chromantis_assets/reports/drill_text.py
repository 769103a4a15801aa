"""A drill in words."""

from collections.abc import Iterator

from chromantis_assets.production.drill.rehearsal import Drill, Outcome


def describe_stage(drill: Drill) -> Iterator[str]:
    """Which round is rehearsed and why, and what already threatens the coming one."""
    stage = drill.stage
    yield f"Rehearsing the round {stage.reference_date} in a copy of the home. No alert is sent."
    if stage.reference_date != drill.coming_round:
        yield f"The coming round, {drill.coming_round}, is not listed yet, or the data is weeks short of it."
    if stage.is_made_up:
        yield "Where its data is not out yet, the week before is repeated."
    yield from (f"Already amiss for {drill.coming_round}: {one.message}" for one in drill.coming_troubles)


def describe_outcome(outcome: Outcome, clean: Outcome) -> Iterator[str]:
    """The run's files, the alerts that the clean run did not have, and whatever went wrong."""
    yield f"\n{'FAILED' if outcome.failures else 'ok':<7}{outcome.title}"
    by_maker = {
        "the model's for": [hub for hub, record in outcome.records.items() if not record.is_fallback],
        "the baseline's for": [hub for hub, record in outcome.records.items() if record.is_fallback],
        "none for": [hub for hub in clean.records if hub not in outcome.records],
    }
    files = "; ".join(f"{maker} {', '.join(hubs)}" for maker, hubs in by_maker.items() if hubs)
    alerts = [one for one in outcome.alerts if outcome is clean or one not in clean.alerts]
    lines = [f"Files: {files or 'none'}."]
    lines += [f"Alert `{one.kind}`: {one.message}" for one in alerts] or ["No alert."]
    yield from (f"{'':<7}{line}" for line in (*lines, *(f"Wrong: {failure}" for failure in outcome.failures)))
