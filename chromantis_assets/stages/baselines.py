"""Our own flat baseline as the reference for targets whose hub has no model to compare with."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pyarrow as pa

from chromantis_assets.hubs.export import rows_for
from chromantis_assets.hubs.rounds import Calendar, Round
from chromantis_assets.stages.forecast_store import StoredForecasts
from chromantis_assets.stages.names import model_code_digest
from chromantis_assets.stages.panels import Panels
from chromantis_assets.storage.files import digest
from chromantis_assets.storage.integrity import is_stored
from chromantis_assets.warehouse.store import sql
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.threads import in_threads
from chromantis_models.families.baseline import BaselineRecipe, baseline_forecast

BASELINE_WEEKS = BaselineRecipe.weeks_read
OWN_BASELINE = "flat-baseline"


def baseline_forecasts(calendar: Calendar, rounds: Sequence[Round]) -> list[Forecast]:
    """The flat baseline's forecast for each round."""
    problem = calendar.problem
    panels = Panels(calendar, problem.model_copy(update={"auxiliary": ()}), history_weeks=1)
    published = (panels.published(found.deadline, found.origin, BASELINE_WEEKS) for found in rounds)
    return [forecast.widened_to(problem) for forecast in in_threads(baseline_forecast, published)]


def stored_baseline(calendar: Calendar, round_: Round) -> Forecast:
    """One round's flat baseline without its paths. It is stored by the releases that it read, so an ingest keeps it."""
    archive = calendar.archive
    releases = archive.db.execute(sql("releases_by_deadline"), {"deadline": round_.deadline}).fetchall()
    of_later_exports = archive.fingerprint if archive.assumed_signals([round_.deadline]) else None
    data = (releases, of_later_exports, archive.accepted, round_.reference_date)
    name = digest(OWN_BASELINE, data, calendar.problem.model_dump_json(), model_code_digest())
    stored = StoredForecasts(archive.home.paths.forecasts / f"{name}.safetensors")
    if not is_stored(stored.path):
        stored.write([[replace(own, paths=None) for own in baseline_forecasts(calendar, [round_])]])
    return stored.forecast(0)


def own_reference_rows(calendar: Calendar, hubs: Collection[str], season: str) -> pa.Table | None:
    """The flat baseline's rows for those hubs' rounds of a season. None if they have no rounds."""
    rounds = [found for found in calendar.scored_rounds(season) if found.hub in hubs]
    if not rounds:
        return None
    rows = pa.concat_tables(map(rows_for, rounds, baseline_forecasts(calendar, rounds)))
    return rows.append_column("model", pa.repeat(OWN_BASELINE, len(rows)))
