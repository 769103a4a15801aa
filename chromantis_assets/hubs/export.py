"""Writing forecasts as the files that a hub takes."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as parquet

from chromantis_assets.formats.dialects import FORECAST_TYPES
from chromantis_assets.hubs.config import ModelTask
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.rows import Axes, Ids, axes_of, hub_rows, levels_of, published_precision
from chromantis_assets.hubs.strata import has_required_strata, rows_by_stratum, takes_series
from chromantis_assets.hubs.translation import rows_in_hubs_terms
from chromantis_assets.hubs.validation.cells import read_table
from chromantis_assets.hubs.validation.columns import column_kinds
from chromantis_assets.hubs.validation.contents import check_contents
from chromantis_assets.hubs.validation.findings import Finding, Rejected, Verdict
from chromantis_assets.hubs.validation.plausibility import Expectations, check_distance, check_written_rules
from chromantis_assets.hubs.validation.submission import FILE_NAME, OUTPUT_FOLDER, check_format
from chromantis_assets.storage.files import atomic
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Array
from chromantis_models.core.weeks import WEEK

LONGEST_ABBREVIATION = 16  # a model has one name in all hubs, and the strictest takes no more


def model_id(team: str, model: str) -> str:
    """The name `team-model` under which a hub files forecasts, with the model cut to what all hubs accept."""
    return f"{team}-{re.sub(r'[^A-Za-z0-9]+', '_', model)[:LONGEST_ABBREVIATION]}"


def rows_for(round_: Round, forecast: Forecast) -> pa.Table:
    """The `scored_quantiles` as rows."""
    values = scored_quantiles(round_, forecast)
    return hub_rows(round_.reference_date, values, axes_of(forecast), "quantile", levels_of(forecast))


def scored_quantiles(round_: Round, forecast: Forecast) -> Array:
    """The quantiles of all that the hub asked for in that round, in whatever form, and NaN for the rest."""
    tasks = [task for task in round_.tasks if set(task.output_types) & set(FORECAST_TYPES)]
    return _only_of_tasks(round_, tasks, own_values(round_, forecast, forecast.quantiles), axes_of(forecast))


def own_values(round_: Round, forecast: Forecast, values: Array) -> Array:
    """Values by (target, location, horizon, output) as the hub's file gives them; NaN for other hubs' targets."""
    published = published_precision(forecast, values, ceilings(round_, forecast))
    published[[target.hub != round_.hub for target in forecast.problem.targets]] = np.nan
    return published


def ceilings(round_: Round, forecast: Forecast) -> Array:
    """The most that we send, (target, location). Nobody admits everybody, and the hub may have bounds too."""
    problem = forecast.problem
    populations = np.array(
        [round_.populations.get(problem.strata.place_of(code), np.inf) for code in problem.locations]
    )
    largest = np.full((len(problem.targets), len(populations)), np.inf)
    for index, target in enumerate(problem.targets):
        for bound in round_.host.bounds:
            if bound.target == target.name:
                largest[index] = np.minimum(largest[index], bound.limits(populations))
        if target.unit == "count":
            largest[index] = np.floor(np.minimum(largest[index], populations - 1))
    return largest


def asked_rows(round_: Round, values: Array, axes: Axes, output_type: str, ids: Ids) -> pa.Table:
    """The rows of `hub_rows` for the targets, places and weeks of which the hub takes this type of output."""
    tasks = [task for task in round_.tasks if output_type in task.output_types]
    return rows_of_tasks(round_, tasks, values, axes, output_type, ids)


def rows_of_tasks(
    round_: Round, tasks: Sequence[ModelTask], values: Array, axes: Axes, output_type: str, ids: Ids
) -> pa.Table:
    """The rows of `hub_rows` for the targets, places and weeks that one of these tasks lists."""
    return hub_rows(round_.reference_date, _only_of_tasks(round_, tasks, values, axes), axes, output_type, ids)


def _only_of_tasks(round_: Round, tasks: Sequence[ModelTask], values: Array, axes: Axes) -> Array:
    targets, locations, horizons = axes
    weeks = [None if ahead is None else round_.reference_date + ahead * WEEK for ahead in horizons]
    asked, is_given = np.zeros(values.shape[:3], bool), np.asarray(~np.isnan(values).all(axis=3))
    for task in tasks:
        in_time = np.logical_and(task.takes("horizon", horizons), task.takes("target_end_date", weeks))
        taken = np.outer(task.takes("target", targets), takes_series(task, round_.strata, locations))
        asked |= taken[..., None] & in_time & has_required_strata(task, round_.strata, locations, is_given)
    return np.where(asked[..., None], values, np.nan)


def hub_file_path(round_: Round, model: str, file_format: str = "csv") -> Path:
    """Where a model's file of the round goes, relative to a folder that holds one folder for each hub."""
    return Path(round_.hub, OUTPUT_FOLDER, model, f"{round_.as_listed.reference_date}-{model}.{file_format}")


def write_hub_file(
    rows: pa.Table,
    round_: Round,
    model: str,
    folder: Path,
    file_format: str = "csv",
    expectations: Expectations | None = None,
    notes: list[Finding] | None = None,
) -> Path:
    """Write the rows as the hub's file, so that `folder`/<hub> copies straight into a fork of the hub.

    The file is read back and validated before it gets its name. With `expectations`, its units are checked too,
    and single locations that lie far from them are added to `notes`.
    """
    path = folder / hub_file_path(round_, model, file_format)
    names = {name for column in ("target", "location") for name in rows[column].unique().to_pylist()}
    quoting = "needed" if any(re.search('[,"]', name) for name in names) else "none"
    rows = rows_in_hubs_terms(rows_by_stratum(rows, round_.strata, round_.tasks), round_.dialect)
    with atomic(path) as temporary:
        if file_format == "parquet":
            parquet.write_table(_with_hub_types(rows, round_.as_listed), temporary)
        else:
            options = arrow_csv.WriteOptions(quoting_style=quoting, quoting_header="none")
            arrow_csv.write_csv(rows, temporary, options)
        verdict = _check_own(temporary, path, round_, expectations or {})
    if notes is not None:
        notes += verdict.notes
    _remove_twins(path, round_)
    return path


def copy_hub_file(content: bytes, round_: Round, path: Path) -> None:
    """Copy one of our files to `path`, unless it no longer passes the round's checks."""
    with atomic(path) as temporary:
        temporary.write_bytes(content)
        _check_own(temporary, path, round_, {})
    _remove_twins(path, round_)


def _with_hub_types(rows: pa.Table, round_: Round) -> pa.Table:
    types = {"date": pa.date32(), "integer": pa.int32(), "double": pa.float64(), "text": pa.string()}
    kinds = column_kinds(round_)
    return rows.cast(pa.schema([(name, types[kinds.get(name, "text")]) for name in rows.column_names]))


def _check_own(written: Path, path: Path, round_: Round, expectations: Expectations) -> Verdict:
    file_format, verdict = path.suffix[1:], Verdict()
    try:
        if not re.fullmatch(FILE_NAME, path.name):
            raise Rejected("file_name", "A team and a model are named in letters, digits and underscores.")
        check_format(file_format, round_)
        cells, verdict.failures = check_contents(
            read_table(written, file_format, round_), round_.as_listed, is_typed=file_format != "csv"
        )
        if cells:
            wrong_units, verdict.notes = check_distance(cells, expectations, round_)
            verdict.failures += [*check_written_rules(cells, round_, tuple(expectations)), *wrong_units]
    except Rejected as stop:
        verdict.failures.append(stop.finding)
    verdict.require_valid(f"The forecast for {round_.hub}, {path.name},", "It was not written.")
    return verdict


def _remove_twins(path: Path, round_: Round) -> None:
    """The hub takes one file for a round, so one in another format is out of date."""
    for file_format in set(round_.file_formats) - {path.suffix[1:]}:
        path.with_suffix(f".{file_format}").unlink(missing_ok=True)
