"""Telling beforehand whether the replay of an earlier round would first have to fit a release."""

from datetime import datetime

from chromantis_assets.production.fitting import Blueprint, promoted_release
from chromantis_assets.production.releases import Releases
from chromantis_assets.production.submissions import Submission
from chromantis_assets.production.watch import is_replay
from chromantis_assets.production.weekly import Choices, Week


def replay_needs_an_unasked_fit(week: Week, now: datetime) -> bool:
    """Whether the round is from before the home's releases, and the choices say nothing of what to fit."""
    choices, first, releases = week.choices, week.order.rounds[0], Releases(week.home)
    if choices.release or choices.recipe or choices.seeds or not is_replay(week.workspace, week.reference_date, now):
        return False
    if all(release.cutoff <= first.deadline for release in releases.all()):
        return False
    versions = Submission.versions(week.home, week.reference_date)
    if choices == Choices() and versions and versions[-1].record.is_timely:
        return False  # it is replayed from its record
    return not (promoted_release(releases, first) or Blueprint(week.workspace).usable_release(first))
