"""Between a hub's dialect and ours: its configuration on the way in, and our rows on the way out."""

from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chromantis_assets.formats.dialects import Dialect, listed
from chromantis_assets.hubs.rows import DECIMALS
from chromantis_models.core.weeks import WEEK


def task_in_our_terms(spec: dict[str, Any], dialect: Dialect) -> dict[str, Any]:
    """A model task of a hub's configuration, with our columns, Saturdays and horizons in place of its own."""

    def moved(column: str | None, move: Callable[[Any], object]) -> dict[str, list[object]]:
        lists = ids.pop(column, None) or {}
        return {kind: [move(value) for value in own or [] if value not in (None, "NA")] for kind, own in lists.items()}

    def earlier(shift: timedelta) -> Callable[[str], str]:
        return lambda text: str(date.fromisoformat(text) - shift)

    ids = dict(spec["task_ids"])
    ids["reference_date"] = moved(dialect.round_column, earlier(dialect.round_shift))
    ids["horizon"] = moved("horizon", lambda horizon: int(horizon) - dialect.horizon_shift)
    ids["target_end_date"] = moved(dialect.end_column, earlier(dialect.end_shift))
    ours = spec | {"task_ids": ids}
    if dialect.end_column is None:
        days, horizons = listed(ours, "reference_date"), listed(ours, "horizon")
        ids["target_end_date"] = {"optional": [str(date.fromisoformat(d) + h * WEEK) for d in days for h in horizons]}
    if dialect.only_target:
        ids["target"] = {"required": [dialect.only_target]}
    return ours


def rows_in_hubs_terms(rows: pa.Table, dialect: Dialect) -> pa.Table:
    """Our rows with the columns, dates, horizons and units that the hub's files have."""

    def later(column: str, shift: timedelta) -> pa.Array:
        return pc.add(rows[column].cast(pa.int32()), pa.scalar(shift.days, pa.int32())).cast(pa.date32())

    changed = {
        "reference_date": (dialect.round_column, later("reference_date", dialect.round_shift)),
        "target": (None if dialect.only_target else "target", rows["target"]),
        "horizon": ("horizon", pc.add(rows["horizon"], dialect.horizon_shift)),
        "target_end_date": (dialect.end_column, later("target_end_date", dialect.end_shift)),
    }
    if dialect.percent_targets:
        values, is_percent = rows["value"].to_numpy(), pc.is_in(rows["target"], pa.array(dialect.percent_targets))
        changed["value"] = ("value", pa.array(np.where(is_percent, (100 * values).round(DECIMALS - 2), values)))
    columns = (changed.get(name, (name, rows[name])) for name in rows.column_names)
    return pa.table({name: cells for name, cells in columns if name})
