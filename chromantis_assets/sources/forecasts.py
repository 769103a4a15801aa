"""Reading model output in the hubverse format."""

from pathlib import PurePath

import numpy as np
import pandas as pd

from chromantis_assets.formats.cells import parse_day, parse_saturday
from chromantis_assets.formats.dialects import FORECAST_TYPES, Dialect
from chromantis_assets.formats.places import Places
from chromantis_assets.formats.series import series_in, stratum_columns
from chromantis_assets.formats.tables import Table, UnreadableTable
from chromantis_assets.sources.table_rows import as_timestamps
from chromantis_models.core.problem import Problem

COLUMNS = ("target", "horizon", "location", "output_type", "output_type_id", "value")
SUFFIXES = (".csv", ".parquet")
LONGEST_HORIZON = 1000


def read_forecast(
    content: bytes,
    path: PurePath,
    problem: Problem,
    places: Places,
    dialect: Dialect,
    *,
    checks_ends: bool = False,
    with_samples: bool = False,
) -> pd.DataFrame:
    """The file's rows, with our spelling for each key and our units. Sample paths are left out unless asked for.

    With `checks_ends`, a file whose end dates are not those of its horizons is refused.
    """
    columns = {name: (name,) for name in COLUMNS if name != "target" or not dialect.only_target}
    table = Table(
        content,
        {"reference_date": (dialect.round_column,)} | columns | stratum_columns(problem.strata),
        is_parquet=path.suffix.lower() == ".parquet",
        optional={"end date": (dialect.end_column,)} if checks_ends and dialect.end_column else {},
    )
    if not with_samples:
        table.keep(table.required("output_type", str.casefold) != "sample")
    values = table.numbers("value")
    if impossible := int((np.isinf(values) | (values < 0)).sum()):
        raise UnreadableTable(f"has {impossible} values that are negative or infinite")
    horizons = table.numbers("horizon") - dialect.horizon_shift
    if not np.all(np.isnan(horizons) | ((np.abs(horizons) < LONGEST_HORIZON) & (horizons == np.round(horizons)))):
        raise UnreadableTable("has a horizon that is not a whole number of weeks")
    # A stratum that the problem lacks is kept, like such a place, and is no scored task.
    locations = table.required("location", places.code, missing=places.missing)
    series = series_in(table, locations, problem.strata, takes_any=True)
    names, shift = {target.name.casefold(): target.name for target in problem.targets}, -dialect.round_shift.days
    rows = pd.DataFrame(
        {
            "reference_date": table.dates(
                "reference_date", lambda text, formats: parse_saturday(text, formats, shift), required=True
            ),
            "target": pd.Categorical([dialect.only_target]).repeat(len(table))
            if dialect.only_target
            else table.required("target", lambda text: names.get(text.casefold(), text.casefold())),
            "horizon": pd.array(horizons).astype("Int32"),
            "location": series,
            "output_type": table.required("output_type", str.casefold),
            "output_type_id": table.parsed("output_type_id", lambda text: text.replace(",", ".")),
            "value": values,
        }
    )
    rows.loc[rows["target"].isin(dialect.percent_targets) & rows["output_type"].isin(FORECAST_TYPES), "value"] /= 100
    if "end date" in table.headers:
        _require_right_ends(table, rows, dialect)
    return rows


def _require_right_ends(table: Table, rows: pd.DataFrame, dialect: Dialect) -> None:
    """Tasks go by their horizons, so a row that meant another week would be scored against the wrong one."""
    stated = pd.Series(as_timestamps(table.dates("end date", parse_day)))
    weeks = pd.to_timedelta(7 * rows["horizon"].astype(float), unit="D")
    implied = pd.Series(as_timestamps(pd.Categorical(rows["reference_date"]))) + weeks + dialect.end_shift
    if len(wrong := rows[(stated != implied) & stated.notna() & implied.notna()]):
        at, first = wrong.index[0], wrong.iloc[0]
        raise UnreadableTable(
            f"has {len(wrong):,} rows whose {dialect.end_column} disagrees with their horizon: "
            f"horizon {first['horizon'] + dialect.horizon_shift} of {first['reference_date'] + dialect.round_shift} "
            f"ends on {implied[at]:%Y-%m-%d}, and the row says {stated[at]:%Y-%m-%d}"
        )
