"""Reading model output in the hubverse format."""

from pathlib import PurePath

import numpy as np
import pandas as pd

from chromantis_assets.sources.locations import location_code
from chromantis_assets.sources.tables import Table, UnreadableTable, parse_saturday

COLUMNS = ("reference_date", "target", "horizon", "location", "output_type", "output_type_id", "value")
SUFFIXES = (".csv", ".parquet")


def read_forecast(content: bytes, path: PurePath) -> pd.DataFrame:
    """The file's rows without its sample paths, with one spelling for each key."""
    table = Table(content, {name: (name,) for name in COLUMNS}, is_parquet=path.suffix.lower() == ".parquet")
    table.keep(table.required("output_type", str.casefold) != "sample")
    values = table.numbers("value")
    if impossible := int((np.isinf(values) | (values < 0)).sum()):
        raise UnreadableTable(f"has {impossible} values that are negative or infinite")
    return pd.DataFrame(
        {
            "reference_date": table.required("reference_date", parse_saturday),
            "target": table.required("target", str.casefold),
            "horizon": pd.array(table.numbers("horizon")).round().astype("Int32"),
            "location": table.required("location", location_code),
            "output_type": table.required("output_type", str.casefold),
            "output_type_id": table.parsed("output_type_id", lambda text: text.replace(",", ".")),
            "value": values,
        }
    )
