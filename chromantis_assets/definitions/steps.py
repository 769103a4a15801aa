"""What surrounds the work of every step: which settings it reads, and how its failure is shown."""

import inspect
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, date, datetime
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

import dagster as dg

from chromantis_assets.definitions.abandoned_runs import is_of_a_command
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.tags import ROUND_TAG
from chromantis_assets.production import watch
from chromantis_assets.production.alerts import alert
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.in_use import in_use
from chromantis_models.core.exceptions import ChromantisError, cause_of

log = logging.getLogger(__name__)
Work = TypeVar("Work", bound=Callable[..., Any])
ERROR_CLASS = "error_class"  # in a failure's metadata

# The command line's words, and what the web UI has in their place.
IN_THE_WEB_UI = {
    "`chromantis ingest`": "the job refresh_data",
    "pass --allow-stale": "set `allow_stale: true` in the launchpad",
    "Pass --mirror": "In the launchpad, give `mirror`",
    "pass --mirror": "in the launchpad, give `mirror`",
    "--public": "set `public: true`",
    "--release": "`release`",
    "--recipe": "`recipe`",
    "--inputs": "the key's `~inputs`",
    "--out": "`folder`",
    "leave out --round": "leave out `reference_date`",
    "--round": "round",
}
# Whole words only, so that a user's path stays as it is. So does any other command, which is quoted whole.
_WORDS = re.compile(rf"(?<!\S)(?:{'|'.join(map(re.escape, IN_THE_WEB_UI))})(?![\w/-])|`[^`]*`")


def for_the_web_ui(message: str) -> str:
    """An error's sentences, with the launchpad's fields in place of the command line's flags."""
    return _WORDS.sub(lambda found: IN_THE_WEB_UI.get(found[0], found[0]), message)


def step(work: Work) -> Work:
    """Decorates an asset's function, which must take `home`. A user's error becomes a failure that is one sentence.

    In a run that the automation started, a broken settings file gives way to its last good copy.
    """

    @wraps(work)
    def returning(*arguments: Any, home: HomeResource, **others: Any) -> Any:
        with _surroundings(home):
            return work(*arguments, home=home, **others)

    @wraps(work)
    def yielding(*arguments: Any, home: HomeResource, **others: Any) -> Iterator[Any]:
        with _surroundings(home):
            events = list(work(*arguments, home=home, **others))
        yield from events
        if reason := _blocking_failure(events):
            with _refusals():
                raise ChromantisError(reason)

    return cast(Work, yielding if inspect.isgeneratorfunction(work) else returning)


@contextmanager
def _surroundings(home: HomeResource) -> Iterator[None]:
    with _refusals(), in_use(home.locate()), ExitStack() as stack:
        if ROUND_TAG in dg.OpExecutionContext.get().run.tags:
            stack.enter_context(watch.watching(home.locate(), datetime.now(UTC)))
        yield


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except ChromantisError as error:
        if is_of_a_command(dg.OpExecutionContext.get().run):
            raise
        raise dg.Failure(for_the_web_ui(str(error)), {ERROR_CLASS: type(error).__name__}) from None


def _blocking_failure(events: Sequence[object]) -> str | None:
    """What a failed blocking check has to say. Dagster would fail the step with only the check's name."""
    blocking = {spec.name for spec in dg.OpExecutionContext.get().assets_def.check_specs if spec.blocking}
    for check in (event for event in events if isinstance(event, dg.AssetCheckResult)):
        if check.check_name in blocking and check.severity == dg.AssetCheckSeverity.ERROR and not check.passed:
            return check.description
    return None


class RunFailure(NamedTuple):
    """Why a run did not succeed."""

    outcome: str  # the end of a sentence about the run
    error_class: str | None = None  # of a user's error


def failure_of(instance: dg.DagsterInstance, run_id: str) -> RunFailure:
    """The failure of a finished run that did not succeed, from its first failed step."""
    for entry in instance.all_logs(run_id, of_type=dg.DagsterEventType.STEP_FAILURE):
        failure = entry.get_dagster_event().step_failure_data
        if refusal := failure.user_failure_data:
            error_class = refusal.metadata.get(ERROR_CLASS)
            return RunFailure(f"failed: {refusal.description}", str(error_class.value) if error_class else None)
        if failure.error:
            return RunFailure(f"failed: {(failure.error.cause or failure.error).message.strip()}")
    return RunFailure("was stopped, ran out of time or lost its worker.")


@contextmanager
def after_the_files(context: dg.AssetExecutionContext, home: Home) -> Iterator[None]:
    """In a run that has written the hubs' files, a failure within raises an alert and leaves the run a success."""
    try:
        yield
    except Exception as error:
        if not context.job_def.has_node("production_hub_files"):
            raise
        message = f"The hubs' files are out, but {context.asset_key.to_user_string()} failed: {cause_of(error)}"
        context.log.error(message, exc_info=not isinstance(error, ChromantisError))
        context.log_event(dg.AssetObservation(context.asset_key, metadata={"failed": message}))
        if ROUND_TAG in context.run.tags:
            alert(home, "report", date.fromisoformat(context.run.tags[ROUND_TAG]), message)
        elif is_of_a_command(context.run):
            log.warning("%s", message)
