"""Writing forecasts as the files that a hub takes."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from chromantis_assets.files import atomic
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.rows import quantile_rows
from chromantis_models.forecast import Forecast

LONGEST_ABBREVIATION = 16  # FluSight's limit; the other hubs allow more


def model_id(team: str, model: str) -> str:
    return f"{team}-{re.sub(r'[^A-Za-z0-9]+', '_', model)[:LONGEST_ABBREVIATION]}"


def rows_for(round_: Round, forecast: Forecast) -> pa.Table:
    """The part of the forecast that the hub asked for in that round."""
    rows = quantile_rows(forecast)
    own = [target.name for target in forecast.problem.targets if target.hub == round_.hub]
    asked = pa.repeat(False, len(rows))
    for task in round_.tasks:
        if "quantile" in task.output_types:
            wanted = pc.is_in(rows["target"], pa.array(own, pa.string()))
            for column in ("target", "location", "horizon", "target_end_date"):
                allowed = pa.array(task.allowed(column), pa.string())
                wanted = pc.and_(wanted, pc.is_in(rows[column].cast(pa.string()), allowed))
            asked = pc.or_(asked, wanted)
    return rows.filter(asked)


def write_hub_file(rows: pa.Table, round_: Round, model: str, folder: Path) -> Path:
    """`folder`/<hub> then copies straight into a fork of the hub."""
    path = folder / round_.hub / "model-output" / model / f"{round_.reference_date}-{model}.csv"
    with atomic(path) as temporary:
        arrow_csv.write_csv(rows, temporary, arrow_csv.WriteOptions(quoting_style="none", quoting_header="none"))
    return path
