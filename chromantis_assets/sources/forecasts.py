"""Reading model output in the hubverse format."""

from pathlib import PurePath

import numpy as np
import pandas as pd

from chromantis_assets.sources.cells import parse_saturday
from chromantis_assets.sources.locations import location_code
from chromantis_assets.sources.tables import Table, UnreadableTable

COLUMNS = ("reference_date", "target", "horizon", "location", "output_type", "output_type_id", "value")
SUFFIXES = (".csv", ".parquet")
LONGEST_HORIZON = 1000


def read_forecast(content: bytes, path: PurePath) -> pd.DataFrame:
    """The file's rows without its sample paths, with one spelling for each key."""
    table = Table(content, {name: (name,) for name in COLUMNS}, is_parquet=path.suffix.lower() == ".parquet")
    table.keep(table.required("output_type", str.casefold) != "sample")
    values = table.numbers("value")
    if impossible := int((np.isinf(values) | (values < 0)).sum()):
        raise UnreadableTable(f"has {impossible} values that are negative or infinite")
    horizons = table.numbers("horizon")
    if not np.all(np.isnan(horizons) | ((np.abs(horizons) < LONGEST_HORIZON) & (horizons == np.round(horizons)))):
        raise UnreadableTable("has a horizon that is not a whole number of weeks")
    return pd.DataFrame(
        {
            "reference_date": table.dates("reference_date", parse_saturday, required=True),
            "target": table.required("target", str.casefold),
            "horizon": pd.array(horizons).astype("Int32"),
            "location": table.required("location", location_code),
            "output_type": table.required("output_type", str.casefold),
            "output_type_id": table.parsed("output_type_id", lambda text: text.replace(",", ".")),
            "value": values,
        }
    )
