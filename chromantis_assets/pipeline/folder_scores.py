"""Scoring a folder of anyone's hub files."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa

from chromantis_assets.pipeline.scoring import Scorer, Scores
from chromantis_assets.sources.forecasts import SUFFIXES, read_forecast
from chromantis_assets.sources.tables import UnreadableTable
from chromantis_assets.warehouse.archive import Archive
from chromantis_models.exceptions import ChromantisError
from chromantis_models.weeks import season_of

FILE_NAME = r"\d{4}-\d\d-\d\d-(.+)"
TASK = ["target", "reference_date", "horizon", "location"]


def score_folder(archive: Archive, folder: Path, season: str | None = None) -> Scores:
    """Files with different model names count as one model unless their tasks overlap, as a team's names
    differ from hub to hub."""
    if not folder.exists():
        raise ChromantisError(f"{folder} does not exist. Give the folder that holds the hub files.")
    found = sorted(folder.rglob("*")) if folder.is_dir() else [folder]
    files = [f for f in found if f.suffix.lower() in SUFFIXES and (f == folder or re.fullmatch(FILE_NAME, f.stem))]
    if not files:
        raise ChromantisError(f"{folder} holds no hub files. They are named like 2026-01-10-team-model.csv.")
    seen: dict[tuple[object, ...], Path] = {}
    rows = pa.concat_tables([_quantiles(file, seen) for file in files], promote_options="permissive")
    seasons = sorted({season_of(day) for day in rows["reference_date"].unique().to_pylist()})
    seasons = [name for name in seasons if season in (None, name)]
    scorer = Scorer(archive)
    tasks = scorer.task_scores(rows, seasons) if seasons else pd.DataFrame()
    if tasks.empty:
        raise ChromantisError(
            f"Not comparable: nothing in {folder} is a scored task{f' of {season}' if season else ''} with every "
            "quantile level and an observation. Check its targets and dates, or run `chromantis ingest` for newer data."
        )
    models = tasks["model"].unique()
    is_one_model = len(models) > 1 and not tasks.duplicated(TASK).any()
    return scorer.compare(tasks, as_one_model=" + ".join(models) if is_one_model else None)


def _quantiles(file: Path, seen: dict[tuple[object, ...], Path]) -> pa.Table:
    try:
        rows = read_forecast(file.read_bytes(), file)
    except UnreadableTable as error:
        raise ChromantisError(f"{file} {error}. Correct the file, or move it out of the folder.") from None
    rows = rows[rows["output_type"] == "quantile"]
    if repeats := rows.duplicated([*TASK, "output_type_id"]).sum():
        raise ChromantisError(f"{file} gives {repeats} quantiles twice. Keep one row for each.")
    named = re.fullmatch(FILE_NAME, file.stem)
    model = named[1] if named else file.stem
    for target, day in rows[TASK[:2]].drop_duplicates().itertuples(index=False):
        if (other := seen.setdefault((model, target, day), file)) != file:
            raise ChromantisError(f"{other} and {file} both forecast {target} for {day}. Keep one of them.")
    table = pa.Table.from_pandas(rows.assign(model=pd.Categorical([model]).repeat(len(rows))), preserve_index=False)
    return table.replace_schema_metadata() if len(rows) else pa.table({"reference_date": pa.nulls(0)})
