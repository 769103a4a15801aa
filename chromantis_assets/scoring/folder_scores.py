"""Scoring anyone's forecasts, in a folder of hub files or in a frame."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv

from chromantis_assets.formats.dialects import Dialect
from chromantis_assets.formats.places import Places
from chromantis_assets.formats.row_keys import row_keys
from chromantis_assets.formats.tables import UnreadableTable
from chromantis_assets.hubs.reading import FILE_NAME, HubFileReader
from chromantis_assets.hubs.rounds import Calendar
from chromantis_assets.scoring.path_scores import Paths
from chromantis_assets.scoring.sample_rows import paths_in
from chromantis_assets.scoring.scorer import Scorer, Scores
from chromantis_assets.scoring.unscored import TASK, describe_unscored, task_name
from chromantis_assets.sources.forecasts import SUFFIXES, read_forecast
from chromantis_assets.sources.wording import listed
from chromantis_assets.warehouse.archive import Archive
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import season_of

log = logging.getLogger(__name__)


def score_folder(archive: Archive, folder: Path, season: str | None = None) -> Scores:
    """The scores of the hub files in a folder or below it, in every season or in one.

    Files with different model names count as one model unless their tasks overlap, as a team's names differ from hub to
    hub.
    """
    seen: dict[tuple[object, ...], Path] = {}
    paths: dict[str, list[Paths]] = {}
    parts = []
    for file, rows in hub_files_in(Calendar(archive), folder, with_samples=True):
        stem = _unzipped_name(file).stem
        model = named[2] if (named := re.fullmatch(FILE_NAME, stem)) else stem
        for target, day in rows.loc[rows["output_type"] == "quantile", TASK[:2]].drop_duplicates().to_numpy():
            if (other := seen.setdefault((model, target, day), file)) != file:
                raise ChromantisError(f"{other} and {file} both forecast {target} for {day}. Keep one of them.")
        parts.append(_quantiles(model, rows, str(file)))
        paths.setdefault(model, []).extend(paths_in(rows, archive.home.problem))
    return _score(archive, parts, paths, str(folder), season)


def score_frame(archive: Archive, frame: pd.DataFrame) -> Scores:
    """The scores of a frame of hubverse rows. It is read as a file is, so its keys may be spelled as a file's."""
    problem, parts, paths = archive.home.problem, [], {}
    for model, own in frame.groupby("model") if "model" in frame else [("forecast", frame)]:
        try:
            rows = read_forecast(
                _as_csv(own),
                Path("frame.csv"),
                problem,
                Places(problem, takes_any=True),
                Dialect(),
                checks_ends=True,
                with_samples=True,
            )
        except UnreadableTable as error:
            raise ChromantisError(f"The frame {error}. Give it the columns of a hubverse file.") from None
        parts.append(_quantiles(str(model), rows, "The frame"))
        paths[str(model)] = list(paths_in(rows, problem))
    if not parts:
        raise ChromantisError("The frame has no rows. Give it some forecasts.")
    return _score(archive, parts, paths, "the frame")


def _as_csv(frame: pd.DataFrame) -> bytes:
    """Arrow writes it ten times as fast as pandas, but takes no column of mixed types."""
    try:
        table = pa.Table.from_pandas(frame, preserve_index=False)
        for at, (name, column) in enumerate(frame.items()):
            if pd.api.types.is_datetime64_dtype(column) and (column.dt.normalize() == column)[column.notna()].all():
                table = table.set_column(at, str(name), table.column(at).cast(pa.date32()))
        arrow_csv.write_csv(table, written := pa.BufferOutputStream())
    except (pa.ArrowException, ValueError):
        return frame.to_csv(index=False).encode()
    return written.getvalue().to_pybytes()


def _score(
    archive: Archive, parts: list[pa.Table], paths: dict[str, list[Paths]], origin: str, season: str | None = None
) -> Scores:
    rows = pa.concat_tables(parts, promote_options="permissive")
    seasons = sorted({season_of(day) for day in rows["reference_date"].unique().to_pylist()})
    seasons = [name for name in seasons if season in (None, name)]
    scorer = Scorer(archive)
    tasks = scorer.task_scores(rows, seasons) if seasons else pd.DataFrame()
    for sentence in describe_unscored(archive, rows, tasks, season):
        log.warning("%s", sentence)
    if tasks.empty:
        raise ChromantisError(
            f"Not comparable: nothing in {origin} is a scored task{f' of {season}' if season else ''} with every "
            "quantile level and an observation. Check its targets and dates, or run `chromantis ingest` for newer data."
        )
    models = tasks["model"].unique()
    as_one_model = " + ".join(models) if len(models) > 1 and not tasks.duplicated(TASK).any() else None
    scores = scorer.compare(tasks, as_one_model=as_one_model)
    if as_one_model:
        paths = {as_one_model: [one for own in paths.values() for one in own]}
    if not (by_model := {model: scorer.path_scores(own, seasons) for model, own in paths.items() if own}):
        return scores
    return replace(scores, paths=pd.concat(by_model, names=["model"]).reset_index(0).reset_index(drop=True))


def hub_files_in(
    calendar: Calendar, folder: Path, *, with_samples: bool = False
) -> Iterator[tuple[Path, pd.DataFrame]]:
    """Each hub file in a folder or below it, with its rows. A path to one file is read whatever its name."""
    if not folder.exists():
        raise ChromantisError(f"{folder} does not exist. Give the folder that holds the hub files.")
    found = sorted(folder.rglob("*")) if folder.is_dir() else [folder]
    tables = [file for file in found if _unzipped_name(file).suffix.lower() in SUFFIXES]
    files = [file for file in tables if file == folder or re.fullmatch(FILE_NAME, file.stem)]
    if not files:
        raise ChromantisError(f"{folder} holds no hub files. They are named like 2026-01-10-team-model.csv.")
    if others := [file.name for file in sorted(set(tables) - set(files))]:
        log.warning("Not read, as hub files are named like 2026-01-10-team-model.csv: %s.", listed(others))
    reader = HubFileReader(calendar)
    for file in files:
        yield file, reader.read(file, with_samples=with_samples)


def _unzipped_name(file: Path) -> Path:
    return file.with_suffix("") if file.name.lower().endswith(".csv.gz") else file


def _quantiles(model: str, rows: pd.DataFrame, origin: str) -> pa.Table:
    rows = rows[rows["output_type"] == "quantile"]
    if repeats := len(rows) - len(pd.unique(row_keys(rows, [*TASK, "output_type_id"]))):
        raise ChromantisError(f"{origin} gives {repeats} quantiles twice. Keep one row for each.")
    if len(blank := rows[rows["value"].isna() & rows["horizon"].notna()]):  # without its worst task, a score improves
        first = blank.iloc[0]
        raise ChromantisError(
            f"{origin} has no value (NA or empty) in {len(blank):,} of its quantiles, such as the level "
            f"{first['output_type_id']} of {task_name(*first[TASK])}. Fill them in, or remove the whole task."
        )
    table = pa.Table.from_pandas(rows.assign(model=pd.Categorical([model]).repeat(len(rows))), preserve_index=False)
    return table.replace_schema_metadata() if len(rows) else pa.table({"reference_date": pa.nulls(0)})
